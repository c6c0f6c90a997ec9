import collections
import math
import statistics

import numpy as np
import pytest

from tuitune.model import plugins
from tuitune.model.candidate import point_key
from tuitune.search.grid import Grid
from tuitune.search.listed import Listed
from tuitune.search.model import Model
from tuitune.search.prior import Prior
from tuitune.store.run_directory import ListedPoint
from tuitune.study.expressions import Expression
from tuitune.study.space.points import Space

MIXED = {
    "tile": [128, 1, 2, 4, 8, 16, 32, 64],
    "depth": range(1, 21),
    "order": ["ijk", "ikj", "jik", "jki", "kij"],
    "fused": [False, True],
    "share": [0.1, 0.2, 0.4, 0.5, 0.9],
    "fixed": [7],
}
OPTIMUM = {"tile": 16, "depth": 13, "order": "jik", "fused": True, "share": 0.4, "fixed": 7}


def space_of(parameters, *constraints):
    return Space(parameters, [Expression(text, "constraint") for text in constraints], {})


def bowl(params):
    ordered = abs(math.log2(params["tile"]) - 4) + abs(params["depth"] - 13) / 4 + abs(params["share"] - 0.4)
    return ordered + (params["order"] != "jik") + (not params["fused"])


def search(strategy, loss_of, budget, outstanding=1):
    proposed, waiting = [], collections.deque()
    while len(proposed) < budget and (params := strategy.ask()) is not None:
        proposed.append(params)
        waiting.append(params)
        if len(waiting) == outstanding:
            strategy.tell(waiting[0], loss_of(waiting.popleft()))
    return proposed


def prior_of(space, loss_of, count):
    rows = np.unique(space.sample(np.random.default_rng(9), count), axis=0)
    losses = np.array([loss_of(space.params_at(row)) for row in rows.tolist()])
    return Prior(list(range(rows.shape[1])), rows, losses)


@pytest.mark.parametrize("name", ["grid", "random", "model"])
@pytest.mark.parametrize("outstanding", [1, 16])
def test_every_point_is_proposed_once_and_then_none(name, outstanding):
    space = space_of({"a": range(9), "b": range(9), "c": ["x", "y"]}, "a > b")
    strategy = plugins.load("strategies", name)(space, 0)
    strategy.take(baseline := {"c": "x", "b": 0, "a": 5})
    strategy.take({"a": 99, "b": 0, "c": "x"})
    proposed = search(strategy, lambda params: params["a"] - params["b"] / 2, 1000, outstanding)
    assert sorted(map(point_key, [baseline, *proposed])) == sorted(map(point_key, space))


def test_a_grid_goes_on_at_random_where_its_next_point_is_out_of_reach(monkeypatch):
    monkeypatch.setattr("tuitune.study.space.groups.CHUNK_ROWS", 16)
    monkeypatch.setattr("tuitune.study.space.groups.WORK_PER_STEP", 100_000)
    monkeypatch.setattr("tuitune.study.space.points.WORK_TO_FIND", 1_000_000)
    # No rule prunes a shift, and half of 10¹² points lie between the first few and the rest.
    space = space_of(dict.fromkeys("ab", range(2**20)), "(a + b) >> 1 == 0 or (a + 0 * b) >> 19 == 1")
    proposed = [tuple(params.values()) for params in search(Grid(space, 0), lambda _: 1, 8)]
    assert proposed[:2] == [(0, 0), (0, 1)]
    assert len(set(proposed)) == 8
    assert all(a + b < 2 or a >= 2**19 for a, b in proposed)


def test_listed_points_match_however_another_tool_spells_them():
    space = space_of({"tile": [16, 32], "depth": range(4), "order": ["ijk", "ikj"], "fused": [False, True]}, "tile > 8")
    theirs = [
        {"TILE": "16", "depth": 2.0, "order": "IKJ", "fused": "True"},
        {"tile": "48", "depth": 9.0, "order": "kij", "fused": 0},
    ]
    points = Listed(space, [ListedPoint(params) for params in theirs]).points
    assert [repr(list(each.values())) for each in points] == ["[16, 2, 'ikj', True]", "[48, 9, 'kij', False]"]


@pytest.mark.parametrize("name", ["random", "model"])
def test_a_seed_repeats_its_proposals(name):
    first, again, other = (
        search(plugins.load("strategies", name)(space_of(MIXED), seed), bowl, 30, 4) for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("outstanding", [1, 8])
def test_the_model_finds_one_point_in_eight_thousand(outstanding):
    runs = [search(Model(space_of(MIXED), seed), bowl, 90, outstanding) for seed in range(3)]
    assert sum(OPTIMUM in run for run in runs) >= 2


def test_only_the_order_of_the_losses_counts():
    plain = search(Model(space_of(MIXED), 0), lambda params: round(bowl(params), 3), 30)
    warped = search(Model(space_of(MIXED), 0), lambda params: -1e30 / 2 ** round(bowl(params), 3), 30)
    assert plain == warped


def test_the_model_steers_away_from_failures():
    def fails(params):
        return params["depth"] > 13 or params["order"] in ("ijk", "kij")

    assert statistics.mean(map(fails, space_of(MIXED))) > 0.6
    runs = [
        search(Model(space_of(MIXED), seed), lambda params: None if fails(params) else bowl(params), 60)
        for seed in range(3)
    ]
    assert statistics.mean(fails(params) for run in runs for params in run[20:]) < 0.25


@pytest.mark.parametrize("loss", [None, 1.0, math.nan])
def test_results_that_say_nothing_do_not_stop_the_model(loss):
    assert len(set(map(point_key, search(Model(space_of(MIXED), 0), lambda _: loss, 40)))) == 40


@pytest.mark.parametrize(
    ("parameters", "constraints"),
    [
        ({f"p{index}": range(10) for index in range(12)}, [" + ".join(f"p{i}" for i in range(12)) + " == 30"]),
        ({"p0": range(10**6), "p1": range(10**6)}, ["p0 == p1"]),
        ({"p0": range(2**61), "p1": [index / 8 for index in range(5000)]}, []),
    ],
)
def test_the_model_beats_chance_in_huge_spaces(parameters, constraints):
    def loss_of(params):
        return sum(abs(params[name] / values[-1] - 1 / 3) for name, values in parameters.items())

    space = space_of(parameters, *constraints)
    model, chance = (search(plugins.load("strategies", name)(space, 0), loss_of, 70) for name in ("model", "random"))
    assert all(params in space for params in model + chance)
    assert min(map(loss_of, model)) < min(map(loss_of, chance))


def test_thousands_of_results_still_lead_to_the_optimum():
    model = Model(space_of(MIXED), 0)
    for params in [params for params in model.space if bowl(params) > 1][::2]:
        model.tell(params, bowl(params))
    assert OPTIMUM in search(model, bowl, 30)


def test_a_prior_guides_even_where_it_has_no_results():
    def best_after_ten(priors, seed):
        model = Model(space_of(MIXED), seed)
        model.learn(priors)
        return min(map(bowl, search(model, bowl, 10)))

    prior = prior_of(space_of(MIXED), lambda params: 50 + 3 * bowl(params), 150)
    guided, alone = (statistics.mean(best_after_ten(each, seed) for seed in range(4)) for each in ([prior], []))
    assert guided < alone / 2


def test_a_misleading_prior_is_outgrown():
    model = Model(space_of(MIXED), 0)
    model.learn([prior_of(model.space, lambda params: -bowl(params), 2000)])
    assert OPTIMUM in search(model, bowl, 90)
