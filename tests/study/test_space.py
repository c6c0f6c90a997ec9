import itertools
import math
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression
from tuitune.study.space import groups, parts
from tuitune.study.space.points import Size, Space

OPERATORS = "+ - * / // % < <= > >= == != and or &"
DIGITS = {f"p{index}": range(10) for index in range(12)}
DIGIT_SUM = " + ".join(DIGITS)


def space_of(parameters, *constraints, **workload):
    return Space(parameters, [Expression(text, "constraint") for text in constraints], workload)


def by_brute_force(space):
    points = (dict(zip(space.parameters, row, strict=True)) for row in itertools.product(*space.parameters.values()))
    return [point for point in points if space.allows(point)]


def points_at(space, rows):
    return [space.params_at(row) for row in rows.tolist()]


terms = st.recursive(
    st.sampled_from(["a", "b", "c", "big", "flag", "N", "0", "2", "-3", "0.1", "true", "(mode == 'x')"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [f"({{}} {op} {{}})" for op in OPERATORS.split()]
            + [
                "min({}, {})",
                "max({}, {})",
                "cdiv({}, {})",
                "(not {})",
                "(-{})",
                "abs({})",
                "({} in (1, {}))",
            ]
            + ["({} if {} else {})", "({} < {} <= {})", "({} ** 2)", "is_pow2(int({}))", "(a in (0, 2, 7))"]
        ),
        inner,
        inner,
        inner,
    ),
    max_leaves=12,
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(terms, min_size=1, max_size=2))
def test_pruning_agrees_with_interpreting_every_point(constraints):
    parameters = {
        "a": range(-4, 30, 2),
        "mode": ["x", "y"],
        "b": [3, 0, -1],
        "flag": [False, True],
        "big": [2**53 + 1, 2**53],
        "c": [0.3, 2.5],
    }
    space = space_of(parameters, *constraints, N=6)
    try:
        expected = by_brute_force(space)
    except StudyError:
        with pytest.raises(StudyError):
            list(space)
        return
    try:
        assert (list(space), space.size) == (expected, Size(len(expected)))
    except StudyError:
        # One constraint always fails, and another, on other parameters, has a mistake.
        assert not expected


SMALL = {"a": range(1, 19), "free": "pq", "b": [4, 1, 2], "x": range(3), "c": range(4, 0, -1), "y": [2, 0]}
TIES = [
    "a % b == 0",
    "a * b * c == N",
    "a + c <= N // 2",
    "a & c == b",
    "is_pow2(a * c)",
    "b != c",
    "x > y",
    "x + y == 3",
    "a % 4 == x",
    "N > 12",
]


@pytest.mark.parametrize("listed", [True, False], ids=["listed", "too large to list"])
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(TIES), min_size=1, max_size=3, unique=True), st.sampled_from([12, 24]))
def test_every_way_into_a_space_agrees_with_brute_force(listed, constraints, size):
    limits = {"MAX_SURVEY_ROWS": groups.MAX_SURVEY_ROWS} if listed else {"MAX_SURVEY_ROWS": 20, "CHUNK_ROWS": 16}
    with mock.patch.multiple(groups, **limits), mock.patch.object(parts, "_surveys", {}):
        space, rng = space_of(SMALL, *constraints, N=size), np.random.default_rng(0)
        expected = by_brute_force(space)
        assert (list(space), space.size) == (expected, Size(len(expected)))
        allowed = {tuple(space.positions_of(point)) for point in expected}
        every = np.indices(space.lengths).reshape(len(SMALL), -1).T
        assert set(map(tuple, every[space.admits(every)].tolist())) == allowed
        rows = space.sample(rng, 20 * len(allowed) + 1)
        sampled = set(map(tuple, rows.tolist()))
        assert sampled == allowed if listed or not allowed else sampled and sampled <= allowed
        for row in rows[:2]:
            one_change_away = allowed.intersection(map(tuple, every[(every != row).sum(axis=1) == 1].tolist()))
            assert one_change_away <= set(map(tuple, space.neighbours(rng, row).tolist())) <= allowed - {tuple(row)}


def test_a_count_is_shared_only_by_spaces_with_the_same_inputs():
    first = space_of({"a": range(9), "b": [1]}, "a * b < N", N=4, M=1)
    assert first.size == Size(4)
    with mock.patch.object(groups.Group, "survey", side_effect=AssertionError("counted again")):
        assert space_of({"a": range(9), "b": [1], "c": "xy"}, "a * b < N", N=4, M=2).size == Size(8)
    assert space_of({"a": range(9), "b": [1]}, "a * b < N", N=5, M=1).size == Size(5)
    assert space_of({"a": range(9), "b": [2]}, "a * b < N", N=4, M=1).size == Size(2)
    assert space_of({"a": range(9), "b": [1]}, "a * b <= N", N=4, M=1).size == Size(5)


def test_a_neighbourhood_stays_small_among_many_constraints():
    names = [f"p{index}" for index in range(128)]
    space = space_of(
        dict.fromkeys(names, range(10)), *(f"{a} == {b}" for a, b in zip(names[::2], names[1::2], strict=True))
    )
    assert 16 <= len(space.neighbours(np.random.default_rng(0), np.zeros(128, np.int64))) <= 100


def test_interleaved_groups_keep_the_study_order():
    space = space_of({"a": [3, 1, 2], "x": range(3), "free": "pq", "b": range(40), "y": [2, 0]}, "b % 9 == a", "x != y")
    assert list(space) == by_brute_force(space)


@pytest.mark.parametrize("order", [1, -1])
def test_one_constraint_guards_another_in_any_order(order):
    space = space_of({"a": [4, 6], "b": [0, 3], "c": [1]}, *["b * c != 0", "a % b == 0"][::order])
    assert list(space) == [{"a": 6, "b": 3, "c": 1}]
    assert {"a": 4, "b": 0, "c": 1} not in space


def test_an_unguarded_error_names_the_constraint_and_the_values():
    with pytest.raises(StudyError, match=r"'a % b == 0'.*a=4, b=0"):
        _ = space_of({"a": [4, 6], "b": [0, 3]}, "a % b == 0").size


@pytest.mark.parametrize(
    ("parameters", "constraints", "count"),
    [
        (DIGITS, [], 10**12),
        (DIGITS, ["p0 == p11", "p1 < p2"], 10 * 45 * 10**8),
        (DIGITS, [f"{DIGIT_SUM} <= 3"], math.comb(15, 3)),
        (DIGITS, [f"{DIGIT_SUM} >= 105"], math.comb(15, 3)),
        (DIGITS, [f"{DIGIT_SUM} > 108"], 0),
        (DIGITS, ["N < 0"], 0),
        (DIGITS, [f"p{index} <= p{index + 1}" for index in range(11)], math.comb(21, 9)),
        (dict.fromkeys("abc", range(1, 10_001)), ["a * b * c == N"], math.comb(14, 2)),
        ({"a": range(2**61), "b": [1, 2]}, ["a * b < 100"], 150),
    ],
)
def test_huge_spaces_are_counted_exactly_where_that_is_cheap(parameters, constraints, count):
    space = space_of(parameters, *constraints, N=4096)
    assert space.size == Size(count)
    first = list(itertools.islice(space, 100))
    assert len(first) == min(count, 100)
    assert all(point in space for point in first)


def test_an_estimate_is_marked_and_close():
    ways = np.ones(1)
    for _ in DIGITS:
        ways = np.convolve(ways, np.ones(10))
    size = space_of(DIGITS, f"{DIGIT_SUM} == 30").size
    assert not size.exact
    assert size.points == pytest.approx(ways[30], rel=0.15)


@pytest.mark.parametrize(
    ("parameters", "constraint"),
    [
        (DIGITS, f"{DIGIT_SUM} == 30"),
        (DIGITS, " == ".join(DIGITS)),
        (dict.fromkeys("ab", range(10**6)), "a == b"),
        (dict.fromkeys("abcd", range(1, 1001)), "is_pow2(a * b * c * d)"),
        (dict.fromkeys("abcd", range(1, 1001)), "a * b * c * d == 5040"),
        (dict.fromkeys("abcd", range(1, 1001)), "is_pow2(a) and a * b <= 1024 and c % b == 0 and d % c == 0"),
    ],
)
def test_samples_and_neighbours_keep_to_tight_constraints(parameters, constraint):
    space, rng = space_of(parameters, constraint), np.random.default_rng(0)
    rows = space.sample(rng, 200)
    neighbours = space.neighbours(rng, rows[0])
    assert len(np.unique(rows, axis=0)) >= min(space.size.points // 2, 100)
    assert len(neighbours) >= 4
    assert rows[0].tolist() not in neighbours.tolist()
    assert all(point in space for point in points_at(space, np.concatenate([rows, neighbours])))


def test_samples_are_uniform_over_points_and_not_over_the_first_parameter():
    space = space_of({**DIGITS, "q": range(10)}, "p1 <= p0", f"{DIGIT_SUM} + q > 0")
    counts = Counter(space.sample(np.random.default_rng(0), 11_000)[:, 0].tolist())
    assert [counts[digit] for digit in (0, 4, 9)] == pytest.approx([200, 1000, 2000], rel=0.35)


def test_recorded_rows_are_the_only_points():
    rows = np.array([[1, 1], [0, 2], [1, 0], [1, 1]])
    space = Space({"a": [8, 16], "b": "xyz"}, [Expression("b != 'x'", "constraint")], {}, rows)
    assert list(space) == [{"a": 16, "b": "y"}, {"a": 8, "b": "z"}]
    assert {"a": 8, "b": "y"} not in space
    assert {"a": 8, "b": "z"} in space
