"""Which run is a study's previous one, and what is said of the change from it."""

import concurrent.futures
import os
import random
import shutil

import pytest

from tests.kernels import command_study
from tests.tables import sweep_events, table_of
from tuitune.analysis.comparison import compare
from tuitune.analysis.history.run_change import change_between
from tuitune.analysis.history.run_history import RunHistory
from tuitune.engine import launch
from tuitune.engine.reloading.study_keys import study_keys
from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.report.run_list import remarks_on
from tuitune.sources.opening import open_sources
from tuitune.store import recent_runs
from tuitune.store.journal import JournalWriter
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.xdg import state_folder

SPACE = {"X": range(1, 9)}
CANCELLED = {"status": Status.CANCELLED}


def record(study, out, made=None):
    """A run that is made for a real study, with its events written here."""
    plan = Plan(load_study(study))
    run = launch.create_run(plan, RunSettings(), out)
    about, *rest = made or sweep_events(SPACE, lambda X: float(X))
    about.name, about.parameters, about.study_keys = plan.name, list(plan.parameters), study_keys(plan)
    files = events.InputsChanged({"kernel": (study / "kernel").read_text()})
    writer = JournalWriter(run.journal, run.journal.stat().st_size)
    writer.append([files, about, *rest])
    writer.close()


def write_study(folder, kernel, parameter="X", name=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel").write_text(kernel)
    top = f'name = "{name}"\n' * bool(name)
    (folder / "study.toml").write_text(
        f'{top}backend = "command"\n[space]\n{parameter} = [1]\n[command]\nbenchmark = "sh kernel"\n'
    )
    return folder


def test_the_previous_run_is_of_the_same_study_however_it_was_edited_or_moved(tmp_path):
    home = tmp_path / "project"
    ours, namesake = write_study(home / "cpu/gemm", "first"), write_study(home / "npu/gemm", "other")
    record(ours, home / "runs/first")
    record(namesake, home / "runs/namesake")
    record(write_study(ours, "edited"), home / "runs/edited")
    record(write_study(home / "cpu/conv", "edited"), home / "runs/another name")
    record(write_study(home / "copy/gemm", "edited"), home / "runs/copied")
    record(write_study(home / "cpu/conv", "new", parameter="Y"), home / "runs/replaced")
    record(write_study(home / "cpu/conv", "newer", "Y", name="scan"), home / "runs/written over")
    record(write_study(tmp_path / "job-1/sort", "one"), home / "runs/job 1")
    shutil.rmtree(tmp_path / "job-1")
    record(write_study(tmp_path / "job-2/sort", "two"), home / "runs/job 2")
    for night, board in enumerate("aba"):
        record(write_study(tmp_path / f"boards/{board}/fft", board), home / f"runs/board {board} {night}")
    shutil.rmtree(tmp_path / "boards")
    moved = shutil.copytree(home, tmp_path / "moved")
    shutil.rmtree(home)
    record(write_study(moved / "cpu/gemm", "edited again"), moved / "runs/moved")
    (moved / "npu/gemm").rename(moved / "npu/matmul")
    record(write_study(moved / "npu/matmul", "other"), moved / "runs/renamed after the move")
    (moved / "npu/matmul").rename(moved / "npu/mm")
    record(moved / "npu/mm", moved / "runs/renamed")
    history = RunHistory(open_sources([moved / "runs"])[0])
    previous = {source.path.name: history.previous_of(source) for source in history.newest_first}
    assert {name: source.path.name for name, source in previous.items() if source} == {
        "edited": "first",
        "copied": "edited",
        "job 2": "job 1",
        "board a 2": "board a 0",
        "moved": "edited",
        "renamed": "renamed after the move",
    }


def times(factor, space=SPACE, **about):
    return sweep_events(space, lambda X: factor * X, **about)


def with_same_code(factor, space=SPACE):
    made = {"made_from": events.MadeFrom(("a",), ()), "reported_time": False}
    about, *rest = sweep_events(space, lambda X: {"time_s": factor * X, **made})
    return [about, events.InputsUsed("a", "compile"), *rest]


def with_binaries(outcome):
    made = {"made_from": events.MadeFrom(("a",), ())}
    about, *rest = sweep_events(SPACE, lambda X: {"time_s": outcome(X), "key": X, **made} if outcome(X) else "crash")
    return [about, events.InputsUsed("a", "compile"), *rest]


def unfinished(made):
    return [*made[:-3], events.StateChanged("interrupted", 0)]


@pytest.mark.parametrize(
    ("runs", "said"),
    [
        ([times(1.0), times(1.42)], "42% slower"),
        ([times(1.0), times(0.5)], "50% faster"),
        ([times(1.0), times(1.01)], "within noise"),
        ([times(factor, workload={"shape": [2, 3]}) for factor in (1.0, 1.42)], "42% slower"),
        ([with_same_code(1.0, {"X": range(2, 9)}), with_same_code(1.0)], "50% faster"),
        ([with_same_code(1.0), with_same_code(0.5)], "machine drift"),
        ([with_same_code(1.0), with_same_code(2.0)], "machine drift"),
        ([with_binaries(float), with_binaries(lambda X: X / 5 * (X > 1))], "+1 failing, machine drift"),
        (
            [times(1.0, {"X": [2, 3]}), sweep_events({"X": [1, 4]}, lambda X: 1.0 if X == 1 else CANCELLED)],
            "50% faster",
        ),
        ([times(1.0), sweep_events(SPACE, lambda X: X * (1.42, 0.8, 1.1)[(X - 1) % 3])], "within noise"),
        ([times(1.0, {"X": [1]}), times(1.1, {"X": [1]})], "within noise"),
        ([times(1.0), unfinished(times(1.42))], "interrupted"),
        ([unfinished(times(1.0)), times(1.42)], "not comparable"),
        ([times(1.0), times(1.42, timer_version=7)], "not comparable"),
        ([times(1.0), times(1.42, objective="energy")], "not comparable"),
        ([times(1.0), times(1.0, {"X": range(2, 9)})], "not comparable"),
        ([times(1.0), unfinished(times(1.42)), sweep_events(SPACE, lambda X: "no tool"), times(1.42)], "42% slower"),
        ([sweep_events(SPACE, lambda X: "old" if X < 3 else X), times(1.0)], "2 fixed, 67% faster"),
        ([times(1.0), sweep_events({"X": range(1, 11)}, lambda X: "crash" if X > 7 else X)], "+3 failing"),
        ([sweep_events({"X": [1, n]}, lambda X: "too big" if X > 1 else X) for n in (2, 3)], "within noise"),
    ],
)
def test_what_is_said_of_the_last_run(tmp_path, runs, said):
    for number, made in enumerate(runs):
        record(write_study(tmp_path / "study", "kernel"), tmp_path / f"runs/{number}", made)
    history = RunHistory(open_sources([tmp_path / "runs"])[0])
    assert ", ".join(remark.text for remark in remarks_on(history.listed(history.newest_first[0]))) == said


def test_the_list_counts_the_rows_that_a_full_comparison_lists():
    def made(seed):
        chance = random.Random(seed)
        # So many parameters that their codes do not fit one number.
        points = [{f"P{n}": (point >> n % 7) % 3 or "none" for n in range(40)} for point in range(128)]
        workloads = chance.sample([{"N": 1}, {"N": 2}, {"N": 3}], 2)
        distinct = list({repr(point): point for point in points}.values())
        tried = chance.sample([(workload, point) for workload in (0, 1) for point in distinct], len(distinct) * 3 // 2)
        found = [events.Described(name="made", workloads=workloads)]
        for row, (workload, point) in enumerate(tried):
            status = chance.choice([Status.OK, Status.OK, Status.SKIPPED, Status.WRONG, Status.CANCELLED])
            error = Failure("benchmark", "no") if status is Status.WRONG else None
            found += [events.Proposed(row, workload, point), events.Ended(id=row, status=status, error=error)]
        return table_of(found)

    for old, new in ((made(1), made(2)), (made(3), made(4))):
        change, full = change_between(old, new), compare(old, new)
        assert change.new_failures[0].rows.tolist() == sorted(each.new_id for each in full.newly_failing)
        assert change.mended == len(full.mended) > 0


def test_recent_runs_are_private_bounded_and_lose_none_to_other_writers(tmp_path, monkeypatch):
    monkeypatch.setattr(recent_runs, "MAX_RUNS", 30)
    monkeypatch.setattr(recent_runs, "PATIENCE_S", 90)
    record(write_study(tmp_path / "study", "kernel"), first := tmp_path / "a line\nbreak")
    runs = [tmp_path / f"copy {number}" for number in range(20)]
    for run in runs:
        run.mkdir()
        shutil.copy(first / "events.jsonl", run)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(recent_runs.remember, [each for run in runs for each in (run, *[tmp_path / "gone"] * 20)]))
    shutil.rmtree(runs[0])
    assert set(recent_runs.recent_runs()) == {first, *runs[1:]}
    file = state_folder() / "recent-runs"
    assert file.stat().st_mode & 0o777 == 0o600
    assert file.read_bytes().count(b"\0") <= 60


def test_a_run_needs_no_state_folder_that_can_be_written(project, monkeypatch):
    command_study(project, "true")
    monkeypatch.setenv("XDG_STATE_HOME", os.devnull)
    assert launch.create_run(Plan(load_study(project.study)), RunSettings(), project.out).journal.exists()
    assert recent_runs.recent_runs() == []
