"""A run stored by a release opens, whole, in every later one. The folders `format_*` are never changed."""

import csv
import io
import json
import shutil
import typing
from pathlib import Path

import pytest

import tuitune
from tuitune.model import events
from tuitune.sources.opening import open_source
from tuitune.store.journal import JournalReader

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, events.FORMAT_VERSION + 1))
def frozen(request, project):
    """The stored folder. A copy of its run is the project's."""
    folder = HERE / f"format_{request.param}"
    shutil.copytree(folder / "run", project.out)
    return folder


def narrowed(found, like):
    """A later release may add fields."""
    if isinstance(like, dict) and isinstance(found, dict):
        return {key: narrowed(found[key], value) for key, value in like.items() if key in found}
    if isinstance(like, list) and isinstance(found, list) and len(like) == len(found):
        return [narrowed(*pair) for pair in zip(found, like, strict=True)]
    return found


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_stored_runs_have_every_kind_of_event():
    journals = [HERE / f"format_{version}/run/events.jsonl" for version in range(1, events.FORMAT_VERSION + 1)]
    kinds = {
        type(event) for journal in journals for chunk in JournalReader(journal).chunks() for event, _ in chunk.entries()
    }
    assert kinds == set(typing.get_args(events.Event))


@pytest.mark.parametrize("snapshot", ["kept", "deleted"])
def test_it_exports_what_it_did(project, frozen, snapshot):
    if snapshot == "deleted":
        (project.out / "columns.npz").unlink()
    run, stored = tuitune.open_run(project.out), json.loads((frozen / "export.json").read_text())
    assert narrowed(json.loads(run.export()), stored) == stored
    stored = list(csv.DictReader((frozen / "export.csv").read_text().splitlines(keepends=True)))
    assert narrowed(list(csv.DictReader(io.StringIO(run.export("csv")))), stored) == stored


def test_its_samples_attempts_and_logs_are_there(project, frozen):
    run, source = tuitune.open_run(project.out), open_source(project.out)
    assert all(len(run.samples(each.id)) == 3 for each in run.candidates("status:ok"))
    details = source.details(run.candidates("status:compile_error")[0].id)
    assert [each.attempt for each in details.attempts] == [1, 2]
    assert "no such tile" in details.files[0].read_text()


def test_it_resumes_to_the_same_verdict(project, frozen):
    before = project.verdict()
    project.tuitune("resume", project.out)
    assert [project.verdict()[key] for key in ("kind", "best")] == [before["kind"], before["best"]]
    assert not any(row["stale"] for row in project.candidates())


@pytest.mark.parametrize("frozen", [1], indirect=True)
def test_a_commands_old_rows_count_as_they_are_and_a_waiting_command_is_obeyed(project, frozen):
    before = project.candidates()
    (project.out / "inbox").mkdir(exist_ok=True)
    (project.out / "inbox/1.json").write_text('{"command": "rerun", "ids": [5]}')
    project.tuitune("resume", project.out)
    before[5]["attempt"] += 1
    after = project.candidates()
    assert after[5].pop("cached") is False
    del before[5]["cached"]
    assert after == before
    assert project.verdict()["kind"] == "winner"


@pytest.mark.parametrize("frozen", [1], indirect=True)
@pytest.mark.parametrize(("name", "old", "new"), [("time.sh", "e-3", "e-6"), ("study.toml", "{N}", "{N}0")])
def test_an_edit_outdates_a_commands_old_rows_and_keeps_their_source(project, frozen, name, old, new):
    before, text = project.candidates()[1], (project.out / "study" / name).read_text()
    project.tuitune("resume", project.out)
    (project.out / "study" / name).write_text(text.replace(old, new))
    project.tuitune("resume", project.out)
    after = project.candidates()[1]
    assert (after["time_s"] < 1e-4 or after["metrics"]["bytes"] == 10) and after["attempt"] == before["attempt"] + 1
    assert text in [path.read_text() for path in (project.out / "versions").iterdir()]


@pytest.mark.parametrize("backend", ["c", "command"])
def test_a_run_that_format_1_left_interrupted_resumes_to_a_verdict(project, backend):
    shutil.copytree(HERE / "format_1_interrupted" / backend, project.out)
    stored = json.loads((HERE / f"format_1_interrupted/{backend}.json").read_text())
    assert narrowed(project.export(), stored) == stored
    project.tuitune("resume", project.out)
    assert (project.verdict()["kind"], project.verdict()["best"]) == ("winner", 3)
    # Our own timer has changed since, and a command's has not.
    was_measured = [row["id"] for row in stored["candidates"] if row["status"] == "ok"]
    assert {project.candidates()[row]["attempt"] for row in was_measured} == {2 if backend == "c" else 1}


def test_a_newer_format_is_refused_by_every_command_and_left_untouched(project, frozen):
    journal = project.out / "events.jsonl"
    newer = {"event": "created", "tuitune_format": events.FORMAT_VERSION + 1}
    journal.write_text(json.dumps(newer) + "\n" + journal.read_text().partition("\n")[2])
    before, out = contents(project.out), project.out
    commands = [[name, out] for name in ("show", "export", "resume", "rerun", "stop")]
    for command in [*commands, ["repro", out, 1], ["compare", out, out]]:
        assert "Upgrade tuitune" in project.tuitune(*command, status=2).stderr
    assert contents(project.out) == before
