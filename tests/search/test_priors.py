import numpy as np
import pytest

from tuitune.engine.sweep.priors import nearest_prior, read_prior
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.model.errors import InputError
from tuitune.model.fold import apply_event
from tuitune.model.table import Table
from tuitune.study.document import study_from_dict
from tuitune.study.plan import Plan


def plan_of(space, **more):
    return Plan(study_from_dict({"backend": "command", "command": {"benchmark": "true"}, "space": space, **more}))


def table_of(results, workloads=({},)):
    """Each result is a workload's index, a point, and a time or None."""
    table = Table()
    apply_event(table, events.Described(name="prior", workloads=list(workloads)))
    for row, (workload, params, time_s) in enumerate(results):
        apply_event(table, events.Proposed(row, workload, params))
        status = Status.OK if time_s else Status.RUN_ERROR
        apply_event(table, events.Ended(id=row, status=status, time_s=time_s, metrics={"rate": time_s or 0.0}))
    return table


def laid_over(plan, table):
    prior = nearest_prior(table, plan, plan.spaces[0])
    return dict(zip(map(tuple, prior.rows.tolist()), prior.losses.tolist(), strict=True))


def test_names_and_values_match_however_another_tool_spells_them():
    plan = plan_of({"TILE": {"min": 8, "max": 32, "step": 8}, "FUSE": [False, True], "ORDER": ["ij", "ji"]})
    table = table_of(
        [
            (0, {"tile": "16", "fuse": "True", "order": "JI", "other": 1}, 1.0),
            (0, {"tile": 8.0, "fuse": 0, "order": "ij", "other": 2}, None),
            (0, {"tile": 8, "fuse": 1, "order": "unheard of", "other": 2}, 3.0),
        ]
    )
    assert laid_over(plan, table) == {(1, 1, 1): 1.0, (0, 0, 0): np.inf}


def test_a_near_value_stands_in_only_where_the_value_itself_is_missing():
    table = table_of([(0, {"T": 8}, 5.0), (0, {"T": 9}, 1.0), (0, {"T": 60}, 2.0), (0, {"T": 999}, 3.0)])
    assert laid_over(plan_of({"T": [8, 16, 64]}), table) == {(0,): 5.0, (2,): 2.0}


def test_the_nearest_workload_is_used():
    results = [(index, {"T": value}, 10.0 * index + value) for index in range(3) for value in (1, 2)]
    table = table_of(results, [{"N": 100}, {"N": 1000}, {"N": 3000}])
    assert laid_over(plan_of({"T": [1, 2]}, workloads=[{"N": 400}]), table) == {(0,): 11.0, (1,): 12.0}


@pytest.mark.parametrize(("objective", "losses"), [("rate", [-1.0, -2.0]), ("not_there", [1.0, 2.0])])
def test_a_prior_is_ranked_by_our_objective_if_it_has_it(objective, losses):
    plan = plan_of({"T": [1, 2]}, select={"objective": objective, "direction": "max"})
    ranked = laid_over(plan, table_of([(0, {"T": 1}, 1.0), (0, {"T": 2}, 2.0)]))
    assert [ranked[0,], ranked[1,]] == losses


@pytest.mark.parametrize(
    ("text", "problem"),
    [("U,time_s\n1,1\n2,2\n", "It has: U. The study has: T"), ("T,time_s\n1,1\n1,2\n", "no two")],
)
def test_a_prior_that_cannot_guide_is_refused(tmp_path, text, problem):
    (path := tmp_path / "prior.csv").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_prior(str(path), plan_of({"T": [1, 2]}))
