"""A command that is timed by the wall clock, beside others that report their time."""

import pytest

from tests.engine.simulated.test_choice import best_x, world_of
from tests.engine.simulated.virtual_time import in_virtual_time
from tuitune.model.candidate import Purpose


def with_silent(root, values, silent, **keys):
    world = world_of(root, values, **keys)
    world.time_s = lambda seen: seen.binary.x
    world.is_silent = lambda seen: seen.binary.x in silent
    return world


def failed(world):
    return sorted(world.table.params_of(row)["X"] for row, status in enumerate(world.statuses()) if status != "ok")


@pytest.mark.parametrize("values", [[3, 4, 5, 6], [5, 6, 4, 3], [4, 5, 3, 6]])
@in_virtual_time
async def test_it_fails_in_any_order_and_so_does_its_duplicate(tmp_path, values):
    world = with_silent(tmp_path, values, {3})
    await world.resume()
    assert (failed(world), best_x(world)) == ([3, 4], 5)


@in_virtual_time
async def test_the_wall_clock_counts_exactly_while_no_current_row_reports(tmp_path):
    world = with_silent(tmp_path, [1, 2], silent := {1, 2})
    for values, failures, best in (([1, 2], [], 1), ([1, 2, 5], [1, 2], 5), ([1, 2], [5], 1), ([1, 2, 5], [1, 2], 5)):
        world.keys["space"]["X"] = values
        world.save_study()
        await world.resume()
        assert (failed(world), best_x(world)) == (failures, best)
    await world.rerun([0])
    assert failed(world) == [1, 2]
    silent.add(5)
    await world.rerun([2])
    assert (failed(world), best_x(world), world.table.time_s[1]) == ([], 1, 2)
    assert sum(seen.binary.x == 2 and not seen.job.purpose for seen in world.measurements()) == 1


@in_virtual_time
async def test_an_edit_that_silences_all_brings_the_wall_clock_back_until_it_is_undone(tmp_path):
    world = with_silent(tmp_path, [1, 2], ())
    world.is_silent = lambda seen: seen.binary.x == 1 or seen.bench == 1
    for version, failures in ((0, [1]), (1, []), (0, [1])):
        world.edit("bench", version)
        await world.resume()
        assert failed(world) == failures


@in_virtual_time
async def test_each_workload_is_judged_alone(tmp_path):
    world = with_silent(tmp_path, [1, 2], (), workloads=[{"N": 1}, {"N": 2}])
    world.is_silent = lambda seen: seen.binary.x == 1 or seen.job.workload["N"] == 2
    await world.resume()
    assert world.statuses() == ["run_error", "ok", "ok", "ok"]


@in_virtual_time
async def test_a_finalist_that_falls_silent_fails(tmp_path):
    world = with_silent(tmp_path, [1, 2], ())
    world.is_silent = lambda seen: seen.binary.x == 1 and seen.job.purpose is Purpose.FINALS
    await world.resume()
    assert (failed(world), best_x(world)) == ([1], 2)


@in_virtual_time
async def test_a_finalist_that_stops_reporting_the_objective_does_not_win_on_its_sweep_value(tmp_path):
    world = with_silent(tmp_path, [1, 2], (), select={"objective": "score", "direction": "max"})

    def reported(seen):
        if seen.binary.x == 2:
            return {"score": 10.0}
        return {} if seen.job.purpose is Purpose.FINALS else {"score": 99.0}

    world.reported = reported
    await world.resume()
    assert (failed(world), best_x(world)) == ([1], 2)
    assert world.table.errors[0].summary == "Gave no value for score this time"


@in_virtual_time
async def test_an_objective_from_the_build_need_not_be_reported_again(tmp_path):
    world = with_silent(tmp_path, [1, 2], (), select={"objective": "level", "direction": "max"})
    await world.resume()
    assert (failed(world), world.verdict().kind) == ([], "tie")
