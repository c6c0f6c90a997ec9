"""Limits and budgets, on a clock that the test moves."""

import asyncio

import pytest

from tests.engine.simulated.virtual_time import in_virtual_time
from tests.engine.simulated.world import World
from tuitune.model import commands
from tuitune.model.candidate import Purpose
from tuitune.workers.jobs import Task


def measuring_takes(world, seconds_of):
    world.duration_s = lambda seen: seconds_of(seen.job.params["X"]) if seen.job.task is Task.MEASURE else 0.01


@pytest.mark.parametrize("time_limit_s", [None, 20])
@pytest.mark.parametrize("break_kind", [None, "pause", "suspension"])
@in_virtual_time
async def test_a_pause_or_a_suspended_runner_costs_the_finals_no_time(tmp_path, break_kind, time_limit_s):
    search = {"search": {"time_limit_s": time_limit_s, "strategy": "grid"}} if time_limit_s else {}
    world = World(tmp_path, keys={"select": {"finals_time_s": 9.25}, "space": {"X": [1, 2]}, **search})
    measuring_takes(world, lambda x: 0.5)
    # The two take turns to lead, so only the time ends their finals.
    world.time_s = lambda seen: 1 + (len(world.events("round_ended")) + seen.binary.x) % 2 + seen.at_s / 1e3
    loop, breaks = asyncio.get_running_loop(), [break_kind]

    def take_a_break(seen):
        kind = breaks.pop() if breaks and seen.job.purpose is Purpose.FINALS else None
        if kind == "suspension":
            loop.suspend(60)
        elif kind == "pause":
            world.send(commands.Pause())
            loop.call_later(60, world.send, commands.Resume())

    world.on_start = take_a_break
    await world.resume()
    assert world.verdict().rounds == 10
    assert world.now_s > 60 * bool(break_kind) and world.table.facts.ran_s < 12


@in_virtual_time
async def test_a_time_limit_ends_a_search_that_has_no_budget_and_its_workloads_take_turns(tmp_path):
    keys = {"search": {"time_limit_s": 10.2, "strategy": "random"}, "select": {"finalists": 0}}
    keys |= {"workloads": [{"N": 1}, {"N": 2}], "space": {"X": {"min": 10, "max": 10_000}}}
    world = World(tmp_path, keys=keys)
    measuring_takes(world, lambda x: 1.0)
    table = await world.resume()
    # Ten have ended by then, and three more are in hand: one a slot.
    assert (table.facts.state, table.column("workload").tolist()) == ("finished", [0, 1] * 6 + [0])


@in_virtual_time
async def test_a_longer_timeout_by_flag_or_in_the_study(tmp_path):
    world = World(tmp_path, keys={"benchmark": {"timeout_s": 2}, "space": {"X": [1, 2, 3]}, "select": {"finalists": 0}})
    measuring_takes(world, lambda x: 1 if x == 1 else 3)
    await world.resume()
    assert world.statuses() == ["ok", "timeout", "timeout"]
    await world.rerun([1], timeout_s=4)
    assert world.statuses() == ["ok", "ok", "timeout"]
    world.keys["benchmark"]["timeout_s"] = 4
    world.save_study()
    table = await world.resume()
    assert (world.statuses(), table.column("attempt").tolist()) == (["ok"] * 3, [1, 2, 2])


@in_virtual_time
async def test_a_timeout_given_for_one_rerun_does_not_stick(tmp_path):
    world = World(tmp_path, keys={"space": {"X": [1]}})
    measuring_takes(world, lambda x: 1)
    await world.resume()
    await world.rerun([0], timeout_s=0.5)
    assert world.statuses() == ["timeout"]
    await world.rerun([0])
    assert world.statuses() == ["ok"]


@pytest.mark.parametrize(
    ("times_s", "kind", "best", "tied"),
    [([2, 1, 1.3], "winner", {1}, 0), ([2, 1, 1], "tie", {1, 2}, 1), ([1, 0.995, 1.3], "baseline", {0}, 0)],
)
@in_virtual_time
async def test_each_kind_of_verdict_and_an_interval_that_holds_the_truth(tmp_path, times_s, kind, best, tied):
    world = World(tmp_path, noise=0.01, keys={"baseline": {"X": 1}, "space": {"X": [1, 2, 3]}, "select": {}})
    world.time_s = lambda seen: times_s[seen.binary.x - 1]
    await world.resume()
    verdict = world.verdict()
    assert (verdict.kind, len(verdict.tied)) == (kind, tied)
    assert verdict.best in best
    if kind != "baseline":
        low, high = verdict.speedup_interval
        assert 1.8 < low < 2 < high < 2.2
    assert sum(seen.job.purpose is Purpose.DRIFT for seen in world.jobs) >= 2
