"""Devices of unlike speed, which are compared through a candidate that ran on each."""

import pytest

from tests.engine.simulated.test_choice import RATE, TIME, best_x, notice, world_of
from tests.engine.simulated.virtual_time import in_virtual_time
from tuitune.model.candidate import Purpose
from tuitune.report.wording import verdict_in_full

VALUES = list(range(10, 22))


def unlike(root, select, **keys):
    """The fastest candidate is the first that the slow device gets, other than X=10."""
    world = world_of(root, VALUES, select, **keys)
    world.devices, world.fastest = 2, None

    def time_s(seen):
        if world.fastest is None and seen.device == "d1" and seen.binary.x != 10 and not seen.job.purpose:
            world.fastest = seen.binary.x
        return (7 if seen.binary.x == world.fastest else seen.binary.x) * (3 if seen.device == "d1" else 1)

    world.time_s = time_s
    world.duration_s = lambda seen: 0.05 if seen.job.task == "measure" else 0.001
    return world


@pytest.mark.parametrize("select", [TIME, RATE])
@pytest.mark.parametrize("finalists", [0, 4])
@pytest.mark.parametrize("baseline", [{}, {"baseline": {"X": 10}}])
@in_virtual_time
async def test_the_fastest_wins_though_it_ran_on_the_slow_device(tmp_path, select, finalists, baseline):
    world = unlike(tmp_path, select | {"finalists": finalists}, **baseline)
    await world.resume()
    assert best_x(world) == world.fastest
    assert world.verdict().speedup == (pytest.approx(10 / 7) if baseline else None)
    assert "3.00 times" in notice(world, "devices")


@in_virtual_time
async def test_a_device_that_is_gone_is_compared_through_its_own_best(tmp_path):
    world = unlike(tmp_path, {"finalists": 0})
    await world.resume()
    # An edit that is undone brings the rows back, but not the probes.
    world.devices = 1
    for version in (1, 0):
        world.edit("bench", version)
        await world.resume()
    assert {world.table.devices[row] for row in range(len(VALUES))} == {"d0", "d1"}
    assert best_x(world) == world.fastest


@pytest.mark.parametrize("finalists", [0, 4])
@in_virtual_time
async def test_devices_that_cannot_be_compared_admit_more_or_name_no_best(tmp_path, finalists):
    world = unlike(tmp_path, {"finalists": finalists, "finalize": "ship"})
    world.crashes = lambda seen: seen.job.purpose is Purpose.DRIFT
    table = await world.resume()
    if finalists:
        assert best_x(world) == world.fastest
    else:
        assert (world.verdict().kind, world.verdict().best, world.shipped) == ("incomplete", None, [])
        assert "devices that have not been compared" in " ".join(verdict_in_full(table, world.verdict()))
