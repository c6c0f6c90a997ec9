"""A threaded candidate whose cores were taken is not counted out."""

import pytest

from tests.engine.simulated.virtual_time import in_virtual_time
from tests.engine.simulated.world import World
from tuitune.model.candidate import Purpose

THREADED = 8


def world_with(root, share, stays_busy, **keys):
    """The threaded one takes half the time of the best serial one, but ten times as long while it is starved."""
    world = World(root, keys={"space": {"X": list(range(1, THREADED + 1))}, **keys})

    def is_starved(seen):
        return seen.binary.x == THREADED and (stays_busy or seen.job.purpose is Purpose.ATTEMPT)

    world.time_s = lambda seen: 10 if is_starved(seen) else 0.5 if seen.binary.x == THREADED else seen.binary.x
    world.reported = lambda seen: {"starved_share": share} if is_starved(seen) else {}
    world.save_study()
    return world


def xs(world, rows):
    return [world.table.params_of(row)["X"] for row in rows]


@pytest.mark.parametrize(
    ("share", "stays_busy", "kind", "chosen"),
    [(0.95, False, "winner", [THREADED]), (0.95, True, "tie", [1, THREADED]), (0.5, True, "winner", [1])],
)
@in_virtual_time
async def test_it_races_if_it_might_have_won_and_ties_if_still_starved(tmp_path, share, stays_busy, kind, chosen):
    world = world_with(tmp_path, share, stays_busy)
    await world.resume()
    verdict = world.verdict()
    assert (verdict.kind, xs(world, [verdict.best, *verdict.tied])) == (kind, chosen)
    assert any("waited for cores" in each.text for each in world.table.facts.notices.values()) == (kind == "tie")


@in_virtual_time
async def test_it_leaves_the_baseline_undecided(tmp_path):
    world = world_with(tmp_path, 0.95, stays_busy=True, baseline={"X": 1})
    await world.resume()
    assert (world.verdict().kind, xs(world, world.verdict().undecided)) == ("baseline", [THREADED])
