"""Whole commands, mostly on the replay back end."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tuitune.model.commands import Try
from tuitune.store.run_directory import RunDirectory

RECORDED = Path(__file__).parents[3] / "shared" / "spaces" / "convolution-A4000.json.gz"
REPLAY = 'backend = "replay"\n{top}\n[replay]\nresults = "{results}"\n{tables}'
# The shell's arithmetic makes each result exact. The optimum is A=13, B=7, C=3 on every workload.
BOWL = """backend = "command"
{top}
[command]
benchmark = '''{before}
a={{A}} b={{B}} c={{C}}; t=$((1 + (a-13)*(a-13) + (b-7)*(b-7) + (c-3)*(c-3))); echo "time $t"'''
patterns = {{ time_ms = 'time (\\d+)' }}
[space]
A = {{ min = 1, max = {most} }}
B = {{ min = 1, max = {most} }}
C = {{ min = 1, max = {most} }}
{tables}
"""
NO_FINALS = "[select]\nfinalists = 0\n"


class Folder:
    def __init__(self, path):
        self.path = path

    def tuitune(self, *arguments, status=0):
        command = [sys.executable, "-m", "tuitune", *map(str, arguments)]
        env = os.environ | {"XDG_CACHE_HOME": str(self.path / "cache")}
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    def run(self, study, *arguments, out="run", status=0):
        (self.path / "study.toml").write_text(study)
        return self.tuitune("run", "study.toml", "--out", out, *arguments, status=status)

    def exported(self, run="run"):
        return json.loads(self.tuitune("export", run).stdout)

    def points(self, run="run"):
        return [tuple(each["params"].values()) for each in self.exported(run)["candidates"]]


@pytest.fixture
def folder(tmp_path):
    rows = [f"{a},{b},{1 + (a - 13) ** 2 + (b - 7) ** 2}" for a in range(1, 21) for b in range(1, a)]
    (tmp_path / "bowl.csv").write_text("\n".join(["A,B,time_ms", *rows]))
    return Folder(tmp_path)


def replay(results="bowl.csv", top="", tables=""):
    return REPLAY.format(results=results, top=top, tables=tables)


def bowl(top="", before="", most=30, tables=NO_FINALS):
    return BOWL.format(top=top, before=before, most=most, tables=tables)


def test_a_search_starts_with_the_baseline_repeats_and_resumes(folder):
    study = replay(top="baseline = { A = 2, B = 1 }")
    assert "Tried 12 of 190 points" in folder.run(study, "--budget", 12).stdout
    folder.run(study, "--budget", 12, out="again")
    first = folder.points()
    assert first[0] == (2, 1)
    assert folder.points("again") == first
    folder.tuitune("resume", "run", "--budget", 30)
    points = folder.points()
    assert points[:12] == first
    assert len(set(points)) == len(points) == 30
    assert (13, 7) in points


def test_points_that_the_user_tries_are_not_proposed_again(folder):
    folder.run(replay(top='constraints = ["A < 6"]', tables=NO_FINALS), "--budget", 2)
    every = {(a, b) for a in range(1, 6) for b in range(1, a)}
    for a, b in sorted(every.difference(folder.points()))[:5]:
        RunDirectory(folder.path / "run").inbox.put(Try(0, {"A": a, "B": b}))
    folder.tuitune("resume", "run", "--budget", 9)
    assert sorted(folder.points()) == sorted(every)


def test_a_budget_that_covers_the_space_sweeps_the_recorded_rows_in_order(folder):
    folder.run(replay(top='constraints = ["A < 5"]'), "--budget", 6)
    assert folder.points() == [(2, 1), (3, 1), (3, 2), (4, 1), (4, 2), (4, 3)]


def test_our_own_run_replays_with_its_failures_workloads_and_objective(folder):
    folder.run(
        """backend = "command"
        workloads = [{ N = 1 }, { N = 2 }]
        space = { A = [1, 2, 3, 4, 5] }
        select = { objective = "rate", direction = "max" }
        [command]
        compile = "test {A} != 4"
        benchmark = '''case {A} in 3) echo broke >&2; exit 1;; 5) exit 77;; esac; echo rate={A} time={A}'''
        patterns = { rate = 'rate=(\\d+)', time_ms = 'time=(\\d+)' }""",
        out="original",
    )
    folder.run(replay("original"))
    original, replayed = folder.exported("original"), folder.exported()
    for key in ("workload", "params", "status", "time_s", "metrics", "error"):
        assert [each[key] for each in replayed["candidates"]] == [each[key] for each in original["candidates"]]
    assert {each["status"] for each in replayed["candidates"]} == {"ok", "run_error", "compile_error", "skipped"}
    assert [verdict["best"] for verdict in replayed["verdicts"]] == [1, 6]
    folder.run(replay("original", "workloads = [{ N = 2 }]", '[select]\nobjective = "time_s"'), out="by_time")
    assert [verdict["best"] for verdict in folder.exported("by_time")["verdicts"]] == [0]


@pytest.mark.parametrize(
    ("study", "arguments", "problem"),
    [
        (replay("absent.csv"), [], "absent.csv"),
        (replay(tables="[space]\nA = [1]"), [], "Remove [space]"),
        (replay(top="workloads = [{ N = 3 }]"), [], "N=3 is not recorded"),
        (replay(), ["--budget", 5, "--prior", "absent.csv"], "--prior: "),
        (bowl(most=10_000), [], "1,000,000,000,000 candidates would not finish"),
        (bowl(most=10_000), ["--budget", 10**9], "Give a smaller budget"),
    ],
    ids=["no results", "a space", "another workload", "no prior", "no budget", "too large a budget"],
)
def test_a_search_that_cannot_be_made_is_refused_before_there_is_a_run(folder, study, arguments, problem):
    assert problem in folder.run(study, *arguments, status=2).stderr
    assert not (folder.path / "run").exists()


def test_a_prior_guides_is_no_measurement_and_may_go_missing(folder):
    folder.run(bowl(), "--budget", 4, "--prior", "bowl.csv")
    points = folder.points()
    assert len(points) == 4
    assert (13, 7) in [point[:2] for point in points]
    (folder.path / "bowl.csv").unlink()
    done = folder.tuitune("resume", "run", "--budget", 6)
    assert "goes on without a prior" in done.stdout + done.stderr
    assert len(folder.points()) == 6


def test_a_workload_starts_from_what_another_found(folder):
    folder.run(bowl("workloads = [{ N = 1 }, { N = 2 }]"), "--budget", 25)
    times_s = [each["time_s"] for each in folder.exported()["candidates"]]
    assert min(times_s[25:27]) <= min(times_s[:25]) < min(times_s[:2])


@pytest.mark.skipif(not RECORDED.exists(), reason="needs ../shared/spaces")
def test_a_recorded_gpu_space_replays(folder):
    assert "Tried 120 of 4,362 points" in folder.run(replay(RECORDED), "--budget", 120).stdout
    assert {each["status"] for each in folder.exported()["candidates"]} > {"ok"}


def test_the_example_runs_as_written(folder):
    folder.tuitune("init", "replay", "example")
    assert "Tried 30 of" in folder.tuitune("run", "example", "--out", "run").stdout
