"""Re-running only some rows after an edit: what is left, what is concluded meanwhile, and the tally."""

import asyncio
from dataclasses import astuple

import pytest

from tests.engine.simulated.test_edits import once
from tests.engine.simulated.virtual_time import in_virtual_time
from tests.engine.simulated.world import BUGGY, FASTER, FIRST, TYPO, World
from tuitune.model import commands
from tuitune.model.candidate import Purpose
from tuitune.model.tally import tally_of
from tuitune.report.wording import verdict_in_full
from tuitune.workers.jobs import Task


def stale(world):
    return world.table.column("stale").nonzero()[0].tolist()


def tally(world):
    return astuple(tally_of(world.table))


async def try_only(world, rows):
    world.jobs.clear()
    await world.rerun(rows, only=True)
    return {(seen.job.id, seen.job.purpose) for seen in world.jobs}


@in_virtual_time
async def test_two_edits_are_tried_one_at_a_time_and_a_resume_measures_the_rest(tmp_path):
    world = World(tmp_path)
    world.crashes = lambda seen: seen.binary.x in {FIRST: (1, 3), FASTER: (3,), BUGGY: ()}[seen.binary.code]
    await world.resume()
    assert (world.statuses(), tally_of(world.table)) == (["run_error", "ok", "run_error", "run_error"], None)

    world.edit("kernel", FASTER)
    # Row 3 has row 2's binary, and must not take its new result without a build of its own.
    assert await try_only(world, [0, 2]) == {(0, Purpose.ATTEMPT), (2, Purpose.ATTEMPT)}
    assert (world.statuses(), stale(world)) == (["ok", "ok", "run_error", "run_error"], [1, 3])
    assert (tally(world), world.table.facts.state) == ((1, 1, 0, 0), "finished")

    world.edit("kernel", BUGGY)
    await try_only(world, [2])
    assert (stale(world), world.table.errors[3].summary, tally(world)) == ([0, 1, 3], "Killed by SIGSEGV", (1, 0, 0, 0))
    assert (world.verdict().kind, world.verdict().best, len(world.shipped)) == ("incomplete", None, 1)
    said = "\n".join(verdict_in_full(world.table, world.verdict()))
    assert (
        "left 3 stale candidates" in said and "tuitune resume" in said and "Before the edit, #1 won, at 3.00 s" in said
    )

    await world.resume()
    assert (world.statuses(), tally(world)) == (["ok", "wrong", "ok", "ok"], (3, 0, 1, 0))
    assert (world.verdict().best, world.shipped[-1].binary.code) == (0, BUGGY)
    assert "Before the edit" not in "\n".join(verdict_in_full(world.table, world.verdict()))
    await try_only(world, [1])
    assert tally(world) == (0, 1, 0, 0)


@in_virtual_time
async def test_an_undone_edit_brings_back_the_verdict_with_todays_metrics(tmp_path):
    world = World(tmp_path, keys={"metrics": {"cost": "time_s * 2"}})
    await world.resume()
    best = world.verdict().best
    world.edit("kernel", TYPO)
    world.keys = {"metrics": {"cost": "time_s * 3"}}
    world.save_study()
    await try_only(world, [0])
    assert (stale(world), tally(world)) == ([1, 2, 3], (0, 0, 1, 0))
    world.edit("kernel", FIRST)
    assert {purpose for _, purpose in await try_only(world, [0])} <= {Purpose.FINALS, Purpose.RECHECK}
    assert (stale(world), world.verdict().kind, world.verdict().best) == ([], "winner", best)
    assert world.table.numbers("cost").tolist() == (world.table.column("time_s") * 3).tolist()


@in_virtual_time
async def test_a_duplicate_follows_its_original_after_an_edit_that_leaves_their_binary(tmp_path):
    world = World(tmp_path)
    world.crashes = lambda seen: seen.binary.x == 3 and seen.bench == 0
    await world.resume()
    world.edit("bench", 1)
    await try_only(world, [world.table.original_of(3)])
    assert (world.statuses(), stale(world), tally(world)) == (["ok"] * 4, [0, 1], (2, 0, 0, 0))


@pytest.mark.parametrize("search", [{}, {"strategy": "model", "budget": 16}], ids=["grid", "guided"])
@in_virtual_time
async def test_mid_sweep_a_grid_goes_on_and_a_guided_search_waits_for_the_rest(tmp_path, search):
    world = World(tmp_path, keys={"search": search})
    world.values = list(range(5, 25))
    world.save_study()

    def mend():
        world.edit("kernel", FASTER)
        world.send(commands.Rerun([0], only=True))

    # Builds are slow, so that the command is taken with most of the sweep to come.
    world.duration_s = lambda seen: 1.0 if seen.job.task is Task.BUILD else 0.01
    once(world, lambda seen: seen.job.id == 6, mend)
    await world.resume()
    left = stale(world)
    assert 0 not in left and 1 in left and world.verdict().best is None and not world.shipped
    assert set(world.statuses()) == {"ok"} and (world.table.size < 16 if search else world.table.size == 20)
    await try_only(world, left)
    # A search that had more to try is not concluded just because nothing is stale.
    assert (world.table.facts.state, len(world.shipped)) == (("interrupted", 0) if search else ("finished", 1))
    await world.resume()
    assert (world.table.size, stale(world), len(world.shipped)) == (16 if search else 20, [], 1)


@in_virtual_time
async def test_rows_that_were_never_measured_wait_too_until_a_plain_rerun_reaches_the_live_runner(tmp_path):
    world = World(tmp_path)
    await world.resume()
    world.values = [*world.values, 5]
    world.save_study()
    assert await try_only(world, [0]) == {(0, Purpose.ATTEMPT)}
    assert (world.statuses()[4], world.table.facts.state) == ("queued", "interrupted")
    world.edit("kernel", FASTER)
    world.duration_s = lambda seen: 1.0
    world.send(commands.Rerun([0], only=True))
    await asyncio.sleep(0.5)
    await world.rerun([])
    assert (world.statuses(), stale(world), world.shipped[-1].binary.code) == (["ok"] * 5, [], FASTER)


@in_virtual_time
async def test_a_row_that_was_outvoted_is_not_called_fixed_with_no_other_to_compare(tmp_path):
    world = World(tmp_path)
    world.values = [1, 2, 3, 5]
    world.save_study()
    world.outputs = lambda seen: float(seen.binary.x == 1)
    await world.resume()
    world.edit("kernel", FASTER)
    await try_only(world, [0])
    assert (world.statuses()[0], tally(world)) == ("ok", (0, 0, 0, 1))
    await world.resume()
    assert (world.statuses()[0], tally(world)) == ("wrong", (0, 1, 0, 0))
