import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.kernels import c_study, command_study, reports
from tests.support import REPOSITORY
from tuitune.examples import copy_example


@pytest.mark.parametrize("backend", ["c", "command", "python"])
def test_init_check_and_run(project, backend):
    project.tuitune("init", backend, project.folder)
    assert ", checked" in project.tuitune("check", project.study).stdout
    project.write("study.toml", project.study.read_text() + "\n[select]\nrounds = 2\n")
    project.run("--budget", 3, "--strategy", "grid")
    assert [(row["status"], row["checked"]) for row in project.candidates()] == [("ok", True)] * 3
    assert "not overwritten" in project.tuitune("init", backend, project.folder, status=2).stderr


def test_without_a_compiler_the_demo_says_so_and_tunes_numpy(project):
    project.env["PATH"] = str(project.folder)
    assert "No C compiler" in project.tuitune("demo", "--budget", 1).stderr
    (run,) = (project.root / "tuitune-runs").iterdir()
    assert project.candidates(run)[0]["status"] == "ok"
    assert "nearest" in project.tuitune().stdout


def test_the_demo_has_failures_that_its_comment_says_how_to_mend(project):
    project.tuitune("demo", "--out", project.out, "--compile-only", "--budget", 1, "--strategy", "grid")
    project.folder = project.out / "study"
    project.edit("study.toml", "[space]", 'constraints = ["ROWS in [1, 8] and COLUMNS >= 8 and UNROLL == 1"]\n[space]')
    project.edit("study.toml", "[c]", "[benchmark]\niterations = 1\n[select]\nfinalists = 0\n[c]")
    project.tuitune("resume", project.out, "--budget", 6)
    assert project.statuses().keys() == {"ok", "compile_error", "wrong"}
    project.edit("kernel.c", "SCRATCH_FLOATS 256", "SCRATCH_FLOATS 1024")
    project.edit("kernel.c", "COVER_EDGE 0", "COVER_EDGE 1")
    project.tuitune("rerun", project.out)
    assert project.statuses().keys() == {"ok"}


def test_an_out_that_holds_anything_is_left_alone(project):
    command_study(project, "true")
    kept = project.write("../run/.notes", "mine")
    for out in (project.out, kept):
        project.tuitune("run", project.study, "--out", out, status=2)
    assert [path.read_text() for path in project.out.iterdir()] == ["mine"]


def test_a_mistake_in_the_study_exits_2_before_anything_is_made(project):
    command_study(project, "true", top='constraints = ["X % Y == 0"]')
    assert f"{project.study}: constraint 'X % Y == 0': unknown name 'Y'" in project.run(status=2).stderr
    assert not project.out.exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rnu"], "Did you mean 'run'"),
        (["init", "pyton"], "Did you mean 'python'"),
        (["run", "study", "--out", ""], "the path is empty"),
        (["--verison"], "Did you mean '--version'"),
        (["resume", "study"], "Tune it with: tuitune run study"),
        (["study"], "Tune it with: tuitune run study"),
        (["study/study.toml"], "Tune it with: tuitune run study/study.toml"),
        (["rerun", "study", "--timeout", "nan"], "'nan' is not a number"),
        (["show", "nowhere"], "nowhere"),
        (["run", "study", "--budget", "0"], "--budget"),
        (["run", "study", "--top", "3"], "--from"),
        (["run", "study", "--strategy", "gird"], "Did you mean 'grid'"),
        (["run", "study", "--headless", "--detach"], "exclude each other"),
    ],
)
def test_bad_usage(project, arguments, words):
    command_study(project, "true")
    assert words in project.tuitune(*arguments, status=2).stderr
    assert not (project.root / "tuitune-runs").exists()


def test_a_bare_tuitune_says_how_to_make_a_run(project):
    assert "tuitune demo" in project.tuitune().stdout


def test_show_and_export_filter_and_keep_outside_text_as_text(project):
    command_study(
        project, "test {X} != 2 || { printf 'error: [/] \\033[2J\\377 bad' >&2; exit 1; }; " + reports("time_s", "{X}")
    )
    assert "\x1b" not in project.run().stdout
    project.env["LC_ALL"] = "C"
    shown = project.tuitune("show", project.out, "--filter", "failed").stdout
    assert "error: [/] \ufffd bad" in shown
    assert "1 of 3 match" in shown
    exported = json.loads(project.tuitune("export", project.out, "--filter", "time>1500ms").stdout)
    assert [row["id"] for row in exported["candidates"]] == [2]
    assert (exported["schema"], exported["verdicts"][0]["best"]) == (1, 0)
    project.tuitune("export", project.out, "--output", "out.csv")
    assert (project.root / "out.csv").read_text().startswith("id,status,")
    assert "read-only" in project.tuitune("rerun", "out.csv", status=2).stderr
    assert "Did you mean 'X'" in project.tuitune("show", project.out, "--filter", "XX>1", status=2).stderr


def test_a_run_or_a_folder_of_runs_in_the_wrong_place_leads_on(project):
    shutil.copytree(REPOSITORY / "sample_runs", project.root / "runs")
    assert "tuitune resume runs/demo" in project.tuitune("run", "runs/demo", status=2).stderr
    assert "the latest is runs/" in project.tuitune("resume", "runs", status=2).stderr
    assert "runs/gemm-night-2" in project.tuitune("show", "runs", "--filter", "failed", status=2).stderr


def test_check_counts_and_tries_each_workload_and_estimates_the_run(project):
    top = 'workloads = [{ N = 4 }, { N = 6 }]\nconstraints = ["N % X == 0", "X != 2"]\nbaseline = { X = 1 }'
    command_study(project, reports("time_s", "{N}"), top=top, extra="[select]\nfinals_time_s = 45")
    printed = project.tuitune("check", project.study).stdout
    assert "N=4: 1 candidate of 3 points\n  N % X == 0: by itself removes 1\n  X != 2: by itself removes 1\n" in printed
    assert "The baseline: X=1\n  ok: 6.00 s, unchecked" in printed
    assert "a wrong candidate could win" in printed
    assert re.search(r"3 candidates \(grid\) takes about \d+:\d\d. The finals may take 1:30 more", printed)
    command_study(project, "test {N} = 4 || { echo 'error: too large' >&2; exit 1; }; " + reports("time_s", 1), top=top)
    assert "run_error: error: too large" in project.tuitune("check", project.study, status=1).stdout


def test_check_asks_for_no_check_of_recorded_results(project):
    copy_example("replay", project.folder)
    printed = project.tuitune("check", project.study).stdout
    assert "a sweep of 30 candidates" in printed
    assert "could win" not in printed


def test_repro_shows_the_failure_and_a_command_that_a_debugger_can_run(project):
    c_study(project, ["", "*(volatile int *)8 = 1;"])
    project.run()
    project.env["TMPDIR"] = str(project.root)
    journal = (project.out / "events.jsonl").read_bytes()
    assert "ok: " in project.tuitune("repro", project.out, 0).stdout
    printed = project.tuitune("repro", project.out, 1, status=1).stdout
    assert "SIGSEGV" in printed
    assert "-DCASE=1" in printed
    command = next(line for line in printed.splitlines() if "gdb" in line).partition("--args ")[2]
    assert subprocess.run(shlex.split(command)).returncode == -11
    assert (project.out / "events.jsonl").read_bytes() == journal
    project.tuitune("repro", project.out, 2, status=2)


def test_compare_lists_what_changed_and_fails_on_a_regression(project):
    def run(name, measure):
        command_study(project, measure, "X = [1, 2, 3, 4, 5, 6, 7, 8]")
        project.tuitune("run", project.study, "--out", name)

    run("old", "test {X} != 8 && " + reports("time_s", "{X}0"))
    run("same", "test {X} != 8 && " + reports("time_s", "{X}0.1"))
    run("slower", reports("time_s", "$(( {X} * 12 ))"))
    run("broken", "test {X} != 7 || { echo 'error: new bug' >&2; exit 1; }; " + reports("time_s", "{X}0"))
    project.tuitune("compare", "old", "same", "--fail-over", 10)
    assert "20.0% worse" in project.tuitune("compare", "old", "slower", "--fail-over", 10, status=1).stdout
    project.tuitune("compare", "old", "slower", "--fail-over", 25)
    listed = project.tuitune("compare", "old", "broken").stdout
    assert "Newly failing: 1\n  X=7  run_error: error: new bug\nMended: 1\n  X=8" in listed
    project.tuitune("compare", "old", "broken", "--fail-over", 10, status=1)


def test_only_the_dashboard_imports_textual_and_it_starts_without_the_heavy_libraries():
    def imported(code):
        script = f"import sys\n{code}\nprint(*sys.modules)"
        return set(
            subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
        )

    assert not imported("import tuitune, tuitune.cli.main; tuitune.run") & {"textual", "pandas", "scipy", "dask"}
    dashboard = imported("import tuitune.cli.dashboard, tuitune.ui.app, tuitune.ui.pages.table")
    assert not dashboard & {"pandas", "scipy", "textual_plot", "tuitune.engine"}
    headless = imported("import tuitune.cli.main, tuitune.cli.starting")
    assert not headless & {"tuitune.report.summary", "tuitune.query", "tuitune.formats", "tuitune.examples", "rich"}
