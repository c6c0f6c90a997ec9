"""Studies with no reference, in any order of events."""

import random

import numpy as np
import pytest

from tests.engine.simulated.virtual_time import in_virtual_time
from tests.engine.simulated.world import FASTER, FIRST, World
from tuitune.analysis import leaders
from tuitune.engine.sweep.dispatcher import AHEAD_PER_SLOT
from tuitune.engine.sweep.referee import MAX_KEPT
from tuitune.model.candidate import Purpose
from tuitune.model.errors import InputError
from tuitune.workers.jobs import Task

RIGHT = np.arange(1.0, 9)


def world_of(root, answers, baseline=None, finalists=32, **options):
    """`answers` has what each value of X adds to the right outputs. The higher X, the faster."""
    world = World(root, **options)
    world.values = list(answers)
    world.keys = {"select": {"finalize": "ship", "rounds": 5, "finalists": finalists}}
    world.keys |= {"baseline": {"X": baseline}} if baseline else {}
    world.time_s = lambda seen: 1000 / seen.binary.x
    world.outputs = lambda seen: RIGHT + answers[seen.job.params["X"]]
    world.save_study()
    return world


def best_x(world):
    return None if (best := world.verdict().best) is None else world.table.params_of(best)["X"]


def wrong_xs(world):
    return sorted(world.table.params_of(row)["X"] for row, each in enumerate(world.statuses()) if each == "wrong")


def kept_files(world):
    return [path for path in world.run.outputs.rglob("*") if path.is_file()]


@pytest.mark.parametrize("finalists", [0, 32])
@pytest.mark.parametrize(
    ("answers", "baseline", "best", "wrong", "held_against"),
    [
        ({10: 0, 11: 1e-12, 12: 1}, None, 11, [12], "majority"),
        ({10: 0, 11: 1, 12: 1}, 10, 10, [11, 12], "baseline"),
        ({10: 0, 11: 1}, None, None, [], None),
        ({10: 0, 11: 0, 12: 0, 13: 1, 14: 1}, None, None, [], None),
        # 3 and 4 are one binary, with one vote.
        ({1: 0, 3: 1, 4: 1}, None, None, [], None),
        ({10: 0}, None, 10, [], None),
    ],
)
@in_virtual_time
async def test_who_is_held_against_whom(tmp_path, answers, baseline, best, wrong, held_against, finalists):
    world = world_of(tmp_path, answers, baseline, finalists)
    await world.resume()
    assert (best_x(world), wrong_xs(world), world.verdict().held_against) == (best, wrong, held_against)
    assert (world.verdict().kind == "disputed") == (best is None)
    assert [seen.job.params["X"] for seen in world.shipped] == [best] * (best is not None)


@pytest.mark.parametrize("seed", range(12))
@in_virtual_time
async def test_many_odd_ones_and_an_interruption_neither_hide_the_majority_nor_fill_the_disk(tmp_path, seed):
    chance = random.Random(seed)
    odd = set(range(10, 23)) if seed % 2 else set(chance.sample(range(10, 50), 13))
    answers = {x: x if x in odd else x * 1e-13 for x in range(10, 50)}
    baseline = min(set(answers) - odd) if seed % 3 == 0 else None
    world = world_of(tmp_path, answers, baseline, seed=seed, devices=2)
    stop_at, most_kept = chance.randrange(10, 80), []

    def on_start(seen):
        most_kept.append(len(kept_files(world)))
        if len(world.jobs) == stop_at:
            world.interrupt()

    world.on_start = on_start
    world.duration_s = lambda seen: 1 if seen.job.params["X"] == baseline and seen.job.task is Task.BUILD else 0.01
    await world.resume()
    await world.resume()
    assert wrong_xs(world) == sorted(odd)
    assert best_x(world) in set(answers) - odd
    # With those of the candidates in hand on the four slots.
    assert max(most_kept) <= MAX_KEPT + 4 * AHEAD_PER_SLOT
    assert len(kept_files(world)) == 1


@in_virtual_time
async def test_outputs_that_all_differ_are_not_measured_again(tmp_path):
    world = world_of(tmp_path, {x: x for x in range(10, 40)})
    await world.resume()
    assert (world.verdict().kind, len(world.measurements())) == ("disputed", 30)


@in_virtual_time
async def test_an_outvoted_row_counts_again_when_the_vote_turns(tmp_path):
    answers = {10: 1, 11: 1, 20: 0, 12: 0, 13: 0, 14: 0}
    world = world_of(tmp_path, answers)
    for values, best, wrong in ([10, 11, 20], 11, [20]), ([10, 11, 20, 12], None, []), (list(answers), 20, [10, 11]):
        world.values = values
        world.save_study()
        await world.resume()
        assert (best_x(world), wrong_xs(world)) == (best, wrong)


@in_virtual_time
async def test_a_baseline_that_fails_in_the_finals_leaves_it_to_the_majority(tmp_path):
    world = world_of(tmp_path, {10: 1, 11: 0, 12: 1e-12, 13: 2e-12}, baseline=10)
    world.slips = lambda seen: seen.job.params["X"] == 10 and seen.job.purpose is Purpose.FINALS
    await world.resume()
    assert (best_x(world), wrong_xs(world), world.verdict().held_against) == (13, [10], "majority")


@in_virtual_time
async def test_a_row_that_differed_is_not_mended_by_luck_but_by_an_edit(tmp_path):
    world = world_of(tmp_path, answers := {10: 0, 11: 0, 12: 1})
    await world.resume()
    answers[12] = 0
    await world.rerun([2])
    assert (best_x(world), wrong_xs(world)) == (11, [12])
    world.edit("kernel", FASTER)
    await world.resume()
    assert (best_x(world), wrong_xs(world)) == (12, [])
    world.edit("kernel", FIRST)
    await world.resume()
    assert (best_x(world), wrong_xs(world)) == (11, [12])


@in_virtual_time
async def test_a_finalist_whose_outputs_change_is_wrong(tmp_path):
    world = world_of(tmp_path, dict.fromkeys([10, 11, 12], 0))
    world.outputs = lambda seen: RIGHT + (seen.job.params["X"] == 12 and seen.job.purpose is Purpose.FINALS)
    await world.resume()
    assert (best_x(world), wrong_xs(world)) == (11, [12])


@in_virtual_time
async def test_kept_outputs_that_are_lost_are_made_again(tmp_path):
    world = world_of(tmp_path, {10: 0, 11: 1e-12, 12: 2e-12, 13: 1}, baseline=10)
    world.values = [10, 11]
    world.save_study()
    await world.resume()
    kept_files(world)[0].write_bytes(b"")
    world.values += [12, 13]
    world.save_study()
    await world.resume()
    assert (best_x(world), wrong_xs(world)) == (12, [13])


@pytest.mark.parametrize(
    ("types", "baseline", "best"),
    [(["f4", "f4", "f2"], None, 11), (["f2", "f4", "f4"], None, 12), (["f4", "f4", "f8"], 10, 12)],
)
@in_virtual_time
async def test_a_narrower_type_gets_no_more_room(tmp_path, types, baseline, best):
    world = world_of(tmp_path, dict.fromkeys([10, 11, 12], 0), baseline)
    world.outputs = lambda seen: (RIGHT / 7).astype(types[seen.job.params["X"] - 10])
    await world.resume()
    assert (best_x(world), wrong_xs(world)) == (best, [10 + types.index("f2")] if "f2" in types else [])


@in_virtual_time
async def test_rows_in_dispute_are_no_leaders_and_on_no_front(tmp_path):
    table = await world_of(tmp_path, {1: 0, 2: 1}).resume()
    rows, time = np.arange(table.size), leaders.metric_with_direction(table, "time")
    assert table.ranked().all()
    assert leaders.leaders(table, rows, 2) == leaders.front_of(table, rows, time, time).tolist() == []
    with pytest.raises(InputError, match="max:X"):
        leaders.metric_with_direction(table, "X")
