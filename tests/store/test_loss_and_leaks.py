"""Nothing of the user's is overwritten, lost in a power cut, or shown to others."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from tests.formats.result_files import metaschedule_record, write
from tests.kernels import command_study, reports
from tests.support import NO_FINALS, TUITUNE
from tests.tables import sweep_events, write_run
from tuitune.cli.results import export_run
from tuitune.engine import launch
from tuitune.formats.reader import ReadOptions
from tuitune.model import commands
from tuitune.model.errors import InputError
from tuitune.report.exporting import FORMATS
from tuitune.store.journal import upgrade
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import load_study, study_from_dict
from tuitune.study.plan import Plan

EVENTS = sweep_events({"X": [1, 2]}, lambda X: float(X))


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def export(path, output, format_name="json"):
    export_run(path, format_name, None, output, ReadOptions())


def refused(path, output):
    before = output.exists() and output.read_bytes()
    with pytest.raises(InputError, match="not overwritten"):
        export(path, output)
    assert (output.exists() and output.read_bytes()) == before


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_export_replaces_no_file_of_a_run_or_a_study(project, tmp_path):
    unnamed = project.write("table.json", "1")
    files = [project.write(name, "1") for name in ("data/a b.csv", "../elsewhere/n.txt", "inc/tile.h", "Makefile")]
    compile = "cat {study_dir}/$(echo table).json > {artifact}"
    command_study(
        project, reports("time_s", "$(cat {study_dir}/../elsewhere/n.txt)"), "X = [1]", compile, inputs=["data"]
    )
    project.run()
    run, other = project.out, write_run(tmp_path / "other", EVENTS).path
    (tmp_path / "link.json").symlink_to(run / "run.json")
    (tmp_path / "folder").symlink_to(run)
    os.link(run / "events.jsonl", tmp_path / "hard.json")
    os.link(files[0], tmp_path / "hard.csv")
    own = [path for path in run.rglob("*") if path.is_file()]
    for output in [*own, run / "inbox/new.json", run / "columns.npz", project.study, files[0], *files[2:]]:
        refused(run, output)
        refused(other, output)
    for output in (
        unnamed,
        files[1],
        *(tmp_path / name for name in ("link.json", "folder/run.json", "hard.json", "hard.csv")),
    ):
        refused(run, output)
    for output in (run / "report.json", project.write("results.csv", "old"), project.write("notes.md", "old")):
        export(run, output)
        export(other, output)
        assert '"made"' in output.read_text()


def test_an_export_replaces_nothing_that_it_reads_but_an_earlier_export(tmp_path):
    folder, table = tmp_path / "tvm", write(tmp_path / "table.csv", "X,time_ms\n1,2\n")
    records = write(folder / "database_tuning_record.json", metaschedule_record(0, [4, 8], [0.5]))
    for output in (
        records,
        write(folder / "database_workload.json", '["1", "a"]\n'),
        write(folder / "logs/a.log", "a"),
    ):
        refused(folder, output)
        refused(records, output)
    (tmp_path / "link.csv").symlink_to(table)
    refused(table, table)
    refused(tmp_path / "link.csv", table)
    for name, suffix in FORMATS.items():
        export(folder, output := folder / f"out{suffix}", name)
        first = output.read_bytes()
        export(folder, output, name)
        assert output.read_bytes() == first
        if name == "csv":
            refused(output, output)
        output.unlink()


def test_an_export_keeps_the_mode_and_the_link_and_adds_to_a_redirected_stdout(tmp_path):
    run, output, link = write_run(tmp_path / "run", EVENTS).path, tmp_path / "out.json", tmp_path / "latest.json"
    export(run, output)
    assert mode_of(output) == 0o644
    link.symlink_to(output)
    for mode in (0o600, 0o664):
        output.write_text("old")
        output.chmod(mode)
        export(run, link)
        assert (mode_of(output), link.is_symlink(), '"made"' in output.read_text()) == (mode, True, True)
    with write(tmp_path / "log", "earlier\n").open("a") as log:
        subprocess.run([*TUITUNE, "export", run, "--output", "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text().startswith("earlier\n{")


@pytest.mark.parametrize(
    ("study_mode", "script_mode", "env", "copy_mode", "run_mode"),
    [
        (0o644, 0o755, {}, 0o644, 0o755),
        (0o640, 0o755, {}, 0o640, 0o750),
        (0o644, 0o700, {}, 0o644, 0o700),
        (0o644, 0o755, {"THREADS": 1}, 0o600, 0o755),
        (0o644, 0o755, {"SERVER": "me:word@host"}, 0o600, 0o700),
        (None, 0o755, {"SERVER": "me:word@host"}, 0o600, 0o700),
        (None, 0o755, {}, 0o644, 0o755),
    ],
)
def test_a_run_is_no_more_readable_than_its_study(project, study_mode, script_mode, env, copy_mode, run_mode):
    project.write("bench", "").chmod(script_mode)
    command_study(
        project, "true", inputs=["bench"], extra="[compile.env]\n" + "".join(f"{k} = {v!r}" for k, v in env.items())
    )
    project.study.chmod(study_mode or 0o644)
    keys = {"backend": "command", "space": {"X": [1]}, "command": {"benchmark": "true", "inputs": ["bench"]}}
    study = (
        load_study(project.study) if study_mode else study_from_dict(keys | {"compile": {"env": env}}, project.folder)
    )
    run = launch.create_run(Plan(study), RunSettings(), project.out).path
    assert mode_of(run) == run_mode
    assert [mode_of(path) for path in run.rglob("study*.toml")] == [copy_mode] * 2
    assert [mode_of(path) for path in run.rglob("bench*")] == [script_mode] * 2


def test_a_key_that_a_tool_prints_is_in_no_log_result_export_or_repro(project):
    project.env |= {
        "TRITON_CLOUD_TOKEN": "inherited-word",
        "OMP_PASSWORD": "unprinted-word",
        "TMPDIR": str(project.root),
    }
    compile = 'echo "with $TRITON_CLOUD_TOKEN" >&2; echo {X} > {artifact}'
    extra = NO_FINALS + '[benchmark.env]\nLICENSE_KEY = "given-word"\nSITE = "unprinted-word 2"\n'
    command_study(
        project, 'echo "error: $LICENSE_KEY has expired" >&2; exit 3', "X = [1]", compile, extra, inputs=["n"]
    )
    project.write("n", "")
    said = project.run(status=1)
    assert "error: $LICENSE_KEY has expired" in project.candidates()[0]["error"]["summary"]
    assert "with $TRITON_CLOUD_TOKEN" in (project.out / "candidates/0-1/compile.log").read_text()
    printed = project.tuitune("repro", project.out, 0, status=1).stdout
    assert "-word" not in printed + said.stdout + said.stderr
    cache = Path(os.environ["XDG_CACHE_HOME"], "tuitune/builds")
    files = [path for folder in (project.out, cache) for path in folder.rglob("*") if path.is_file()]
    assert {path.name for path in files if b"-word" in path.read_bytes()} == {"study.toml", "study.1.toml"}
    assert mode_of(cache) == 0o700
    launcher = printed.splitlines()[-2].partition(" gdb ")[0]
    assert subprocess.getoutput(f"{launcher} printenv SITE") == "unprinted-word 2"


def test_each_rename_that_must_last_is_between_a_sync_of_its_file_and_one_of_its_folder(project, monkeypatch):
    steps, fsync, replace = [], os.fsync, Path.replace
    monkeypatch.setattr(os, "fsync", lambda fd: (steps.append(os.fstat(fd).st_ino), fsync(fd)))
    monkeypatch.setattr(
        Path, "replace", lambda old, new: (steps.append((old.stat().st_ino, new)), replace(old, new))[1]
    )
    project.write("data/n", "1")
    command_study(project, "true", inputs=["data"])
    run = launch.create_run(Plan(load_study(project.study)), RunSettings(), project.root / "runs/new")
    run.send(commands.Stop())
    shutil.copy(Path(__file__).parents[1] / "promises/format_1/run/events.jsonl", run.journal)
    upgrade(run.journal)
    export(run.path, project.root / "out.json")
    renames = {place: step for place, step in enumerate(steps) if isinstance(step, tuple)}
    assert {"events.jsonl", "run.json", "study.toml", "n", "out.json"} <= {new.name for _, new in renames.values()}
    for place, (inode, new) in renames.items():
        assert inode in steps[:place], new
        assert steps[place + 1] == new.parent.stat().st_ino, new
        assert all(folder.stat().st_ino in steps for folder in new.parents if folder.is_relative_to(project.root)), new


def test_a_variable_given_with_set_is_in_no_file_that_others_could_read(project):
    command_study(project, reports("time_s", "{X}"), "X = [1]")
    project.run("--set", "benchmark.env.SERVER=me:word@host")
    holders = [path for path in project.out.rglob("*") if path.is_file() and b"me:word" in path.read_bytes()]
    assert {mode_of(path) for path in holders} == {0o600}
