"""Which candidate a verdict names, and what it says of ties, drift and the space."""

import pytest

from tests.engine.simulated.virtual_time import in_virtual_time
from tests.engine.simulated.world import World
from tuitune.model.candidate import Purpose
from tuitune.report.wording import verdict_in_full

TIME = {}
RATE = {"objective": "rate", "direction": "max"}


def world_of(root, values, select=TIME, seed=0, noise=0.0, **keys):
    keys = {"space": {"X": values}, "metrics": {"rate": "1 / time_s"}, "select": select, **keys}
    return World(root, seed=seed, noise=noise, keys=keys)


def best_x(world):
    return world.table.params_of(world.verdict().best)["X"]


def notice(world, topic):
    return getattr(world.table.facts.notices.get(topic), "text", "")


@pytest.mark.parametrize(("select", "strategy"), [(TIME, "grid"), (RATE, "random")])
@in_virtual_time
async def test_a_tie_names_the_studys_first_with_its_own_figures(tmp_path, select, strategy):
    for seed in range(4):
        search, rounds = {"strategy": strategy, "seed": seed}, select | {"rounds": 12}
        world = world_of(tmp_path / str(seed), [9, 7, 8, 5, 6], rounds, seed, 0.01, search=search, baseline={"X": 9})
        world.time_s = lambda seen: {9: 2.0, 7: 1.004}.get(seen.binary.x, 1.0)
        table = await world.resume()
        verdict, standings = world.verdict(), {each.id: each for each in table.facts.rounds[0].standings}
        assert (verdict.kind, best_x(world), len(verdict.tied)) == ("tie", 7, 3)
        assert verdict.value == standings[verdict.best].value
        to_leader = [1 + standings[row].behind for row in (table.baseline_of(0), verdict.best)]
        assert verdict.speedup == pytest.approx(to_leader[0] / to_leader[1])


@in_virtual_time
async def test_more_equals_than_places_still_give_the_studys_first(tmp_path):
    for seed in range(3):
        world = world_of(tmp_path / str(seed), list(range(10, 35)), {"finalists": 8, "rounds": 6}, seed, 0.005)
        world.time_s = lambda seen: 1.0
        await world.resume()
        assert (best_x(world), len(world.verdict().tied)) == (10, 7)


@pytest.mark.parametrize("finalists", [0, 32])
@pytest.mark.parametrize("slow_build", [3, 4])
@in_virtual_time
async def test_one_binary_has_one_name_whichever_row_was_built_first(tmp_path, finalists, slow_build):
    world = world_of(tmp_path, [4, 3, 5], {"finalists": finalists, "finalize": "ship"}, noise=0.001)
    world.duration_s = lambda seen: 1.0 if seen.job.params["X"] == slow_build else 0.01
    await world.resume()
    assert (best_x(world), world.shipped[-1].job.params["X"]) == (4, 4)


@pytest.mark.parametrize(("rival_s", "is_undecided"), [([0.2, 1.2], True), ([1.001, 0.999], False)])
@in_virtual_time
async def test_a_rival_too_noisy_to_rule_out_is_undecided(tmp_path, rival_s, is_undecided):
    world = world_of(tmp_path, [1, 2], {"rounds": 8}, baseline={"X": 1})
    world.time_s = lambda seen: rival_s[len(world.events("round_ended")) % 2] if seen.binary.x == 2 else 1.0
    table = await world.resume()
    said = " ".join(verdict_in_full(table, world.verdict()))
    assert (world.verdict().kind, world.verdict().undecided) == ("baseline", [1] * is_undecided)
    assert ("Undecided: #1" in said, "Nothing beat" in said) == (is_undecided, not is_undecided)
    assert not notice(world, "finals drift")


@pytest.mark.parametrize("select", [TIME, RATE])
@pytest.mark.parametrize("course", ["steady", "slope", "step"])
@in_virtual_time
async def test_drift_in_the_finals_is_reported_without_a_baseline(tmp_path, select, course):
    world = world_of(tmp_path, [1, 2, 3], select, noise=0.02)

    def time_s(seen):
        finals = sum(each.job.purpose is Purpose.FINALS for each in world.jobs)
        return seen.binary.x * {"steady": 1, "slope": 1 + finals / 20, "step": 1 + (finals > 0)}[course]

    world.time_s = time_s
    await world.resume()
    assert bool(notice(world, "finals drift")) == (course != "steady")


@in_virtual_time
async def test_drift_in_the_sweep_is_reported_for_an_objective_that_is_no_time(tmp_path):
    select = {"objective": "bench", "direction": "max", "finalists": 0}
    world = world_of(tmp_path, [1, 2], select, baseline={"X": 1})
    world.reported = lambda seen: {"bench": 100 - 10 * len(world.measurements())}
    await world.resume()
    assert "The baseline drifted between bench" in notice(world, "drift")


@pytest.mark.parametrize(
    ("values", "times_s", "edge"),
    [
        ([8, 16, 32], [3, 2, 1], "X=32"),
        ([32, 8, 16], [3, 1, 2], "X=8"),
        ([8, 16, 32], [2, 1, 3], ""),
        ([8, 16, 32], [1, 1, 3], ""),
        ([1, 2, 8], [1, 2, 3], ""),
        ([8, 16], [2, 1], ""),
    ],
)
@in_virtual_time
async def test_a_best_on_the_edge_of_its_range(tmp_path, values, times_s, edge):
    world = world_of(tmp_path, values)
    world.time_s = lambda seen: times_s[values.index(seen.binary.x)]
    await world.resume()
    assert notice(world, "edge").partition(": ")[2].partition(".")[0] == edge


@in_virtual_time
async def test_a_parameter_without_effect_is_named_until_it_is_gone(tmp_path):
    # X has an effect, though its values 3 and 4 build the same.
    world = world_of(tmp_path, [], space={"X": [2, 3, 4], "UNUSED": [8, 16, 32], "FIXED": [1]})
    await world.resume()
    assert notice(world, "no effect").startswith("UNUSED had no effect on any binary")
    assert "UNUSED" not in notice(world, "edge")
    world.keys["space"]["UNUSED"] = [8]
    world.save_study()
    await world.resume()
    assert not notice(world, "no effect")


@pytest.mark.parametrize("rounds", [2, 3])
@in_virtual_time
async def test_too_few_rounds_keep_no_slow_baseline(tmp_path, rounds):
    world = world_of(tmp_path, [5, 1], {"rounds": rounds}, noise=0.01, baseline={"X": 5})
    world.time_s = lambda seen: seen.binary.x * 1e-4
    await world.resume()
    assert (world.verdict().kind, best_x(world)) == ("winner", 1)


@in_virtual_time
async def test_a_resume_with_higher_limits_holds_tied_finals_again(tmp_path):
    world = world_of(tmp_path, [106, 100], {"rounds": 4}, noise=0.03)
    world.time_s = lambda seen: seen.binary.x * 1e-6
    for rounds, kind in ((4, "tie"), (200, "winner")):
        world.keys["select"]["rounds"] = rounds
        world.save_study()
        await world.resume()
        assert world.verdict().kind == kind
    decided = world.table.facts.outcomes[0]
    world.keys["select"]["rounds"] = 300
    world.save_study()
    await world.resume()
    assert (best_x(world), world.table.facts.outcomes[0]) == (100, decided)
