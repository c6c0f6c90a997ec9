"""Failure groups and their rules, and the insight view's figures."""

import random

import numpy as np
import pytest

from tests.tables import sweep_events, table_of
from tuitune.analysis import insight
from tuitune.analysis.failures import failure_groups
from tuitune.analysis.rules import NoRule, seek_rule
from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.model.conclusions import pareto_front
from tuitune.model.fold import apply_event
from tuitune.query.fields import fields_of
from tuitune.query.ordering import ordered
from tuitune.study.expressions import Expression

SPACE = {"A": [8, 16, 24, 40, 56, 64], "B": [1, 2, 3, 4, 8], "MODE": ["x", "y", "z"], "FLAG": [False, True]}


def test_numbers_paths_and_addresses_are_set_aside():
    def outcome(A, B, MODE, FLAG):
        return {"x": f"/tmp/run{A}/k.c:{B}: fault at 0x{A}f0, size {A * B:,}", "y": "out of memory", "z": 1.0}[MODE]

    assert [len(group.rows) for group in failure_groups(table_of(sweep_events(SPACE, outcome)))] == [60, 60]


@pytest.mark.parametrize(
    "rule", ["A * B > 128", "N % A != 0", "MODE == 'y'", "A < 16", "A * B > 64 and MODE == 'z'", "A % B != 0"]
)
def test_a_planted_rule_is_found_and_its_negation_is_a_constraint(rule):
    fails = Expression(rule, "rule")
    table = table_of(sweep_events(SPACE, lambda **params: "no" if fails({"N": 192, **params}) else 1.0, {"N": 192}))
    (group,) = failure_groups(table, with_rules=1)
    assert sorted(group.rule.text.split(" and ")) == sorted(rule.split(" and "))
    assert (group.rule.covered, group.rule.excluded) == (len(group.rows), 0)
    allows = Expression(group.rule.constraint, "constraint")
    assert [row for row in range(len(table)) if not allows({"N": 192, **table.params_of(row)})] == group.rows.tolist()


def test_a_workload_is_named_by_a_value_and_not_by_a_remainder_of_its_own_sizes():
    table = table_of([events.Described(name="made", workloads=[{"ROWS": 1000, "PER_ROW": each} for each in (8, 64)])])
    for row in range(40):
        error = Failure("benchmark", "no") if row % 2 else None
        apply_event(table, events.Proposed(row, row % 2, {"A": row // 2}))
        apply_event(table, events.Ended(id=row, status=Status.WRONG if error else Status.OK, error=error))
    assert "%" not in failure_groups(table, with_rules=1)[0].rule.text


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5, 0.95])
@pytest.mark.parametrize("space", [SPACE, {"A": [8, 16, 32], "B": [1, 2, 4, 8], "C": [0, 1]}])
def test_failures_scattered_at_random_get_no_rule(space, share):
    for seed in range(15):
        chance = random.Random(seed)
        table = table_of(sweep_events(space, lambda chance=chance, **_: "no" if chance.random() < share else 1.0))
        assert all(group.rule is None for group in failure_groups(table, with_rules=1))


@pytest.mark.parametrize(
    ("size", "fails", "why"),
    [
        (8, lambda A: A > 4, NoRule.TOO_FEW_ROWS),
        (8, lambda A: True, NoRule.TOO_FEW_ROWS),
        (200, lambda A: A > 197, NoRule.TOO_FEW_ROWS),
        (200, lambda A: random.Random(A).random() < 0.3, NoRule.NONE_FITS),
    ],
)
def test_too_few_rows_are_told_from_there_being_no_rule(size, fails, why):
    table = table_of(sweep_events({"A": range(size)}, lambda A: "no" if fails(A) else 1.0))
    assert seek_rule(table, failure_groups(table)[0].rows) is why


def test_the_parameter_that_matters_ranks_first():
    table = table_of(sweep_events(SPACE, lambda A, B, MODE, FLAG: "no" if A == 64 else 10 ** (MODE == "y") / B))
    rows = np.arange(len(table))
    effects = insight.effects(table, rows)
    assert [effect.name for effect in effects[:2]] == ["MODE", "B"]
    assert effects[2].importance == 0
    heat = insight.heat_map(table, rows, fields_of(table)["A"], fields_of(table)["B"], (9, 9))
    assert (heat.best[0].tolist(), heat.failed[5].tolist()) == ([1, 1 / 2, 1 / 3, 1 / 4, 1 / 8], [6] * 5)
    assert [each.tolist() for each in insight.best_so_far(table, rows)] == [[1, 7, 13, 19, 25], heat.best[0].tolist()]


def test_the_pareto_front_is_what_nothing_dominates():
    points = np.random.default_rng(0).integers(0, 12, (80, 2)).astype(float)
    expected = [
        row for row, point in enumerate(points) if not ((points <= point).all(1) & (points < point).any(1)).any()
    ]
    assert sorted(pareto_front(*points.T)) == expected


@pytest.mark.parametrize("descending", [False, True])
def test_the_quick_order_is_a_stable_sort_with_missing_values_last(descending):
    values = [*np.random.default_rng(0).choice([-3.5, -1e-9, 1e-9, 2.0, 7e12], 200).tolist(), None]
    table = table_of(sweep_events({"I": range(201)}, lambda I: {"metrics": {"m": values[I]} if values[I] else {}}))  # noqa: E741
    order = ordered(table, np.arange(201), fields_of(table)["m"], descending, False, [])
    assert order.tolist() == [*sorted(range(200), key=values.__getitem__, reverse=descending), 200]
