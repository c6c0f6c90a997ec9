"""How many calls a costly kernel gets. The kernels sleep and log their calls, so nothing here depends on a speed."""

import collections

from tests.support import NO_FINALS

HARNESS = """
def arguments(workload, rng):
    return {"x": rng.random(100)}

def reference(arguments):
    return {"return": 2 * arguments["x"]}
"""
KERNEL = """
import os, time
made = {}

def double(x, MS):
    made[MS] = count = made.get(MS, 0) + 1
    with open(os.environ["CALLS"], "a") as calls:
        print(MS, file=calls)
    time.sleep(%s / 1000)
    return %s
"""


def run(project, space, extra="", taken_ms="MS", returned="2 * x", top=""):
    """Returns each candidate's number of calls."""
    project.env["CALLS"] = str(calls := project.root / "calls")
    project.write("harness.py", HARNESS)
    project.write("kernel.py", KERNEL % (taken_ms, returned))
    project.write(
        "study.toml",
        f'backend = "python"\nharness = "harness.py"\n{top}\n[space]\nMS = {space}\n[compile]\njobs = 1\n'
        f'[python]\nsource = "kernel.py"\nfunction = "double"\n[profile]\nuse = []\n{extra}',
    )
    project.run()
    return collections.Counter(map(int, calls.read_text().split()))


def test_one_that_is_far_behind_is_called_twice_and_a_cheap_one_keeps_its_rounds(project):
    calls = run(project, [0, 150, 500, 501])
    assert project.statuses() == {"ok": 4}
    # The second best runs one round, so that the leader has someone to beat.
    assert [calls[each] for each in (150, 500, 501)] == [4, 2, 2]
    assert [event.get("shortened") for event in project.events("ended")][:4] == [None, *["behind"] * 3]
    assert project.verdict()["kind"] == "winner"
    assert len(project.events("round_ended")) == 5


def test_slow_kernels_that_are_far_apart_are_settled_in_one_round(project):
    calls = run(project, [150, 600], top="baseline = { MS = 600 }")
    verdict = project.verdict()
    assert (verdict["kind"], verdict["best"], verdict["speedup"] > 2) == ("winner", 1, True)
    assert len(project.events("round_ended")) == 1
    assert calls[150] <= 10 and calls[600] <= 8
    assert [event["id"] for event in project.events("ended") if event.get("rechecked")] == [1]


def test_a_best_whose_first_call_is_slow_wins(project):
    run(project, [60, 15], taken_ms="(1500 if MS == 15 and count == 1 else MS)")
    assert project.by("MS")[15]["time_s"] < 0.5
    assert project.verdict()["best"] == project.by("MS")[15]["id"]


def test_the_last_timed_call_is_checked(project):
    calls = run(project, [0, 200], NO_FINALS, returned="2 * x + (MS and count > 1)")
    assert project.by("MS")[200]["error"]["summary"].startswith("Right at first, but not on a later call")
    assert calls[200] % 2 == 0


def test_a_study_that_sets_iterations_gets_them(project):
    run(project, [0, 30], NO_FINALS + "[benchmark]\niterations = 7\n")
    assert {len(event["samples_s"]) for event in project.events("ended")} == {7}
