"""The tests that a rule can apply to a workload: sizes, their products, ratios and divisors, and categories."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuitune.analysis.dispatch.rule import Argument
from tuitune.model.candidate import Workload
from tuitune.model.columns import Floats, Mask, Rows

DIVISORS = (2, 4, 8, 16, 32, 64, 128, 256)
MAX_LIMITS = 96
MAX_CATEGORIES = 24
# Products and ratios are made of the sizes that vary most.
MAX_SIZES_COMBINED = 5
# This limit applies separately to the plain tests and to the products, ratios and divisors.
MAX_TESTS = 1000
MAX_TEXT_CHARS = 200
RATIOS = (1, 2, 4, 8, 16, 64, 256)
# Below this a double holds every integer, so numpy, Python and C agree on a test.
EXACT_BELOW = 2.0**52
# How far a synthetic workload's size moves from its parent's, as a fraction of the workloads sorted by size.
SIZE_SPREAD = 0.1
# The probability that a synthetic workload takes its category from a random workload, and not from its parent.
CATEGORY_SWAPS = 0.3


@dataclass(frozen=True)
class Axis:
    """One feature of the workloads: a key, or one item of a key whose value is a list."""

    term: str
    # One number for each workload. For a category, it is the value's index in `categories`.
    values: Floats
    is_whole: bool = False
    categories: Sequence[Any] = ()

    @property
    def is_size(self) -> bool:
        return not self.categories and self.values.min() > 0 and len(np.unique(self.values)) > 1


@dataclass(frozen=True)
class Test:
    text: str
    # Takes a matrix with a row for each point and a column for each axis, and returns where the test is true.
    holds: Callable[[Floats], Mask]
    is_plain: bool = True


def axes_of(arguments: Sequence[Argument], workloads: Sequence[Workload]) -> list[Axis]:
    axes = []
    for argument in (each for each in arguments if each.kind != "other"):
        values: list[Any] = [workload[argument.key] for workload in workloads]
        columns = {argument.name: values}
        if argument.is_list:
            items = range(min(map(len, values)))
            columns = {f"{argument.name}[{item}]": [value[item] for value in values] for item in items}
        for term, column in columns.items():
            if len(distinct := sorted(set(column))) < 2:
                continue
            if argument.kind in ("bool", "text"):
                places = {value: float(place) for place, value in enumerate(distinct)}
                axes.append(Axis(term, np.array([places[value] for value in column]), categories=distinct))
            elif np.isfinite(numbers := np.array(column, np.float64)).all():
                axes.append(Axis(term, numbers, argument.kind == "int"))
    return axes


def points_of(axes: Sequence[Axis], count: int) -> Floats:
    return np.array([axis.values for axis in axes]).reshape(len(axes), count).T


def points_near(axes: Sequence[Axis], points: Floats, rng: np.random.Generator, parents: Rows) -> Floats:
    """Returns synthetic workloads, each near its parent in `points`, using only values that real workloads have."""
    made: Floats = points[parents]
    for column, axis in enumerate(axes):
        values = points[:, column]
        if axis.categories or len(np.unique(values)) <= 2:
            swapped = rng.random(len(made)) < CATEGORY_SWAPS
            made[swapped, column] = rng.choice(values, swapped.sum())
        else:
            ordered = np.sort(values)
            first, last = (np.searchsorted(ordered, made[:, column], side) for side in ("left", "right"))
            places = np.abs(rng.uniform(first, last) + rng.normal(0, SIZE_SPREAD * len(values), len(made)))
            places = len(values) - np.abs(len(values) - places)
            made[:, column] = ordered[np.clip(places.astype(np.intp), 0, len(values) - 1)]
    return made


def coordinates_of(axes: Sequence[Axis], points: Floats) -> Floats:
    """Returns coordinates for the points, such that similar workloads are close together."""
    columns = [np.zeros(len(points))]
    for column, axis in enumerate(axes):
        values = points[:, column]
        if axis.categories:
            columns += [values == place for place in _commonest(axis.values)]
            continue
        scale = np.log if axis.is_size else np.arcsinh
        columns.append((scale(values) - scale(axis.values).mean()) / (scale(axis.values).std() or 1.0))
        columns += [values % divisor == 0 for divisor in (8, 16, 64) if axis.is_whole and axis.is_size]
    for first, second in itertools.combinations(_combined(axes), 2):
        known = np.log(axes[first].values) + np.log(axes[second].values)
        columns.append((np.log(points[:, first]) + np.log(points[:, second]) - known.mean()) / (known.std() or 1.0))
    return np.array(columns, np.float64).T


def tests_of(axes: Sequence[Axis], points: Floats) -> list[Test]:
    """Returns the tests that split `points`. Of several that give the same split, only the simplest is kept."""
    found: dict[bytes, Test] = {}
    for test in _all_tests(axes, points):
        holds = test.holds(points)
        if 0 < holds.sum() < len(points):
            found.setdefault(np.packbits(holds ^ holds[0]).tobytes(), test)
    plain, others = ([test for test in found.values() if test.is_plain is each] for each in (True, False))
    return [test for tests in (plain, others) for test in tests[:: math.ceil(len(tests) / MAX_TESTS) or 1]]


def answers_of(tests: Sequence[Test], points: Floats) -> Mask:
    """Returns the tests' outcomes, with a row for each point and a column for each test."""
    by_axis = np.asfortranarray(points)
    return np.ascontiguousarray(np.array([test.holds(by_axis) for test in tests], np.bool_).reshape(-1, len(points)).T)


def _all_tests(axes: Sequence[Axis], points: Floats) -> Iterator[Test]:
    for column, axis in enumerate(axes):
        if axis.categories:
            yield from _category_tests(axis, column, points)
        else:
            yield from _limit_tests(axes, [column], points)
    for column, axis in enumerate(axes):
        if axis.is_whole and np.abs(axis.values).max() < EXACT_BELOW:
            yield from (_divisor_test(axis, column, divisor) for divisor in DIVISORS)
    sizes = _combined(axes)
    for columns in [*itertools.combinations(sizes, 2), *[sizes] * (len(sizes) > 2)]:
        yield from _limit_tests(axes, list(columns), points)
    for ratio in RATIOS:
        yield from (_ratio_test(axes, *pair, ratio) for pair in itertools.permutations(sizes, 2))


def _combined(axes: Sequence[Axis]) -> list[int]:
    sizes = [column for column, axis in enumerate(axes) if axis.is_size and axis.values.max() < 2**40]
    return sorted(sorted(sizes, key=lambda column: -np.log(axes[column].values).std())[:MAX_SIZES_COMBINED])


def _commonest(places: Floats) -> list[int]:
    distinct, counts = np.unique(places, return_counts=True)
    return [int(place) for place in distinct[np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]]]


def _category_tests(axis: Axis, column: int, points: Floats) -> Iterator[Test]:
    def test_for(place: int, text: str) -> Test:
        return Test(text, lambda points: points[:, column] == place)

    if isinstance(axis.categories[0], bool):
        yield test_for(1, axis.term)
        return
    for place in _commonest(points[:, column]):
        if len(literal := ascii(axis.categories[place])) <= MAX_TEXT_CHARS:
            yield test_for(place, f"{axis.term} == {literal}")


def _divisor_test(axis: Axis, column: int, divisor: int) -> Test:
    return Test(f"{axis.term} % {divisor} == 0", lambda points: points[:, column] % divisor == 0, False)


def _ratio_test(axes: Sequence[Axis], first: int, second: int, ratio: int) -> Test:
    text = f"{axes[first].term} <= {f'{ratio} * ' * (ratio > 1)}{axes[second].term}"
    return Test(text, lambda points: points[:, first] <= ratio * points[:, second], False)


def _limit_tests(axes: Sequence[Axis], columns: list[int], points: Floats) -> Iterator[Test]:
    def measure(points: Floats) -> Floats:
        return math.prod((points[:, column] for column in columns[1:]), start=points[:, columns[0]])

    def test_for(limit: float) -> Test:
        term = " * ".join(axes[column].term for column in columns)
        return Test(f"{term} <= {limit!r}", lambda points: measure(points) <= limit, len(columns) == 1)

    values = np.sort(measure(points))
    distinct = np.unique(values)
    gaps = np.arange(len(distinct) - 1)
    if len(gaps) > MAX_LIMITS:
        evenly = values[np.linspace(0, len(values) - 1, MAX_LIMITS).astype(np.intp)]
        gaps = np.intersect1d(np.searchsorted(distinct, evenly), gaps)
    is_whole = all(axes[column].is_whole for column in columns)
    for low, high in zip(distinct[gaps].tolist(), distinct[gaps + 1].tolist(), strict=True):
        if max(abs(low), abs(high)) < EXACT_BELOW:
            yield test_for(round_number_between(low, high, is_whole))


def round_number_between(low: float, high: float, is_whole: bool) -> float:
    """Returns a round threshold in [`low`, `high`), near their geometric mean.

    For integers, round means divisible by a large power of 2.
    """
    quarters = (low * (high / low) ** share if low > 0 else low + (high - low) * share for share in (0.25, 0.75))
    least, most = quarters
    if not is_whole:
        shortest = (float(f"{(least + most) / 2:.{digits}g}") for digits in range(1, 18))
        return next((each for each in shortest if least <= each <= most and low <= each < high), low)
    first, last = math.ceil(least), min(math.floor(most), int(high) - 1)
    if first > last:
        return int(low)
    # Clear the bits of `last` below the highest bit in which the two bounds differ.
    bits = max(((first - 1) ^ last).bit_length() - 1, 0)
    return 0 if first <= 0 <= last else last >> bits << bits
