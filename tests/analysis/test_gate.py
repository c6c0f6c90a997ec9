"""What `compare --fail-over` concludes, and what it leaves open."""

import asyncio
import json
import math

import numpy as np
import pytest
from markdown_it import MarkdownIt

from tests.tables import sweep_events, table_of
from tuitune.analysis.comparison import compare
from tuitune.engine.rematch.duel import duel
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.model.notices import NoticeKind
from tuitune.model.verdict import Outcome
from tuitune.report.gate import Gate, as_json, as_markdown

INTERRUPTED = events.StateChanged("interrupted", 0)
DAMAGED = events.Noticed("damage", "Lost a line", NoticeKind.DAMAGE)
CANCELLED = {"status": Status.CANCELLED}


def run(best=1.0, other=9.0, noise=0.0, code="a", reported=True, then=(), **about):
    """Two candidates, and finals in which the first won."""

    def result(X):
        given = (best, other)[X]
        made = {"made_from": events.MadeFrom((code,), ()), "reported_time": reported}
        return {"time_s": given, **made} if isinstance(given, float) else given

    made = [events.InputsUsed(code, "compile"), *sweep_events({"X": [0, 1]}, result, **about)]
    if isinstance(best, float):
        made.append(
            events.Decided(0, Outcome(kind="winner", best=0, value=best, noise=noise, rounds=5, measurements=10))
        )
    return table_of([*made, *then])


def clocked(best=1.0, **changes):
    return run(best, noise=0.005, reported=False, **changes)


def on(cpu):
    return [events.Environment({"cpu": cpu})]


CASES = {
    "equal": (run(), run(), "pass"),
    "within the percentage": (run(), run(1.04), "pass"),
    "worse": (run(), run(1.06), "regression"),
    "newly failing": (run(), run(other="a bug"), "regression"),
    "failing as before": (run(other="a bug"), run(other="a bug"), "pass"),
    "nothing valid now": (run(), run("a bug", "a bug"), "regression"),
    "nothing valid before": (run("a bug", "a bug"), run(), "pass"),
    "nothing valid in either": (run("a bug", "a bug"), run("a bug", "a bug"), "unknown"),
    "new unfinished": (run(), run(then=[INTERRUPTED]), "unknown"),
    "new unfinished and behind": (run(), run(2.0, then=[INTERRUPTED]), "unknown"),
    "new unfinished and failing": (run(), run(other="a bug", then=[INTERRUPTED]), "regression"),
    "old unfinished": (run(then=[INTERRUPTED]), run(), "unknown"),
    "damaged": (run(), run(then=[DAMAGED]), "unknown"),
    "the old best cancelled": (run(), run(CANCELLED), "unknown"),
    "all cancelled": (run(), run(CANCELLED, CANCELLED), "unknown"),
    "another workload": (run(workload={"N": 1}), run(workload={"N": 2}), "unknown"),
    "equal but noisy": (run(noise=0.1), run(noise=0.1), "unknown"),
    "far worse and noisy": (run(noise=0.03), run(2.0, noise=0.03), "regression"),
    "worse by what drift explains": (run(noise=0.03), run(1.25, noise=0.03), "unknown"),
    "worse on a steady device": (run(noise=0.002), run(1.1, noise=0.002), "regression"),
    "the same code": (clocked(), clocked(), "pass"),
    "the same code on a busy machine": (clocked(), clocked(1.8), "unknown"),
    "other code, which drift may flatter": (clocked(), clocked(code="b"), "unknown"),
    "other code, far better": (clocked(), clocked(0.8, code="b"), "pass"),
    "other code, far worse": (clocked(), clocked(1.4, code="b"), "regression"),
    "another timer": (clocked(), clocked(0.5, timer_version=2), "unknown"),
    "a wall clock and a report": (run(reported=False), run(0.5), "unknown"),
    "another tool": (run(), run(0.5, source="kernel_tuner"), "unknown"),
    "cold and warm": (
        run(study_keys={"benchmark.cache": "cold"}),
        run(study_keys={"benchmark.cache": "warm"}),
        "unknown",
    ),
    "another processor": (clocked(then=on("A")), clocked(0.5, then=on("B")), "unknown"),
    "an exact cost on another processor": (run(then=on("A")), run(then=on("B")), "pass"),
    "no direction": (run(), run(unranked="Give --objective"), "unknown"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_gate(name):
    old, new, expected = CASES[name]
    result = compare(old, new)
    gate = Gate.of(result, 5, True)
    assert gate.result == expected, gate.explanation
    assert json.loads(as_json(result, old, new, gate))["gate"]["result"] == expected
    assert f"**{gate.word}:**" in as_markdown(result, old, new, gate)


def test_the_race_is_offered_only_where_it_could_tell():
    offered = {
        name for name, (old, new, _) in CASES.items() if "--race" in Gate.of(compare(old, new), 5, True).explanation
    }
    assert {"equal but noisy", "another timer", "another processor", "the same code on a busy machine"} <= offered
    assert offered.isdisjoint({"new unfinished", "another workload", "cold and warm", "another tool", "worse"})


def test_a_cause_stays_text_in_the_report():
    cause = "<img src=x> *b* [l](u) | @someone"
    old, new = run(), run(other=cause)
    tokens = MarkdownIt().enable("table").parse(as_markdown(compare(old, new), old, new, None))
    assert any(cause in child.content for token in tokens for child in token.children or ())


class DriftingDevice:
    def __init__(self, seed):
        self.random, self.count = np.random.default_rng(seed), seed

    def side(self, value):
        device = self

        class Side:
            async def restart(self):
                pass

            async def measure(self, row):
                device.count += 1
                return value * (1 + 0.075 * math.sin(device.count / 13)) * math.exp(0.03 * device.random.normal())

        return Side()


@pytest.mark.parametrize(
    ("direction", "old_value", "new_value", "is_worse"),
    [
        ("min", 1, 1, False),
        ("min", 1, 1.1, True),
        ("max", 1, 0.9, True),
        ("max", 1, 1.1, False),
        ("min", -1, -0.9, True),
    ],
)
def test_a_race_sees_through_drift(direction, old_value, new_value, is_worse):
    tables = run(direction=direction), run(direction=direction)
    (stored,) = compare(*tables).bests
    for seed in range(10):
        device = DriftingDevice(seed)
        sides = device.side(old_value), device.side(new_value)
        best = asyncio.run(duel(stored, sides, tables[0].ranked_by, 5, 1, lambda: 0))
        assert (best.is_worse_than(5), best.is_within(5)) == (is_worse, not is_worse)
