"""Encoding points as feature vectors, whose squared distance measures how different two points are.

Each parameter has several *aspects*, such as its value's rank or whether it is a power of two. The model learns how
much each parameter, each aspect and each single feature matters. Only values are used, never names.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Scalar, Value
from tuitune.model.columns import Floats, Mask
from tuitune.study.space.groups import numbers_of
from tuitune.study.space.permutations import Permutations
from tuitune.study.space.points import Positions, Space

Vectors: TypeAlias = NDArray[np.float32]

# The most features that one aspect may have. If a parameter has more values, several values share a feature.
MAX_LEVELS = 32
MAX_TABULATED_VALUES = 1024
# The share of a parameter's weight that each aspect starts with.
ORDER_SHARE = 0.75
IDENTITY_SHARE = 0.1
POWER_OF_TWO_SHARE = 0.15
# The same for a permutation. Its first or last item, such as the innermost loop, often matters by itself.
PRECEDENCE_SHARE = 0.7
END_SHARE = 0.15


@dataclass(frozen=True)
class _Aspect:
    column: int
    share: float
    encode: Callable[[Positions], NDArray[Any]]
    # The squared distance between its two most different values.
    span: int = 1


class Features:
    def __init__(self, space: Space) -> None:
        by_column = [_aspects_of(column, values) for column, values in enumerate(space.parameters.values())]
        self._columns = [(column, each) for column, each in enumerate(by_column) if each]
        self._tables = {
            column: _encode(aspects, np.arange(space.lengths[column]))
            for column, aspects in self._columns
            if space.lengths[column] <= MAX_TABULATED_VALUES
        }
        aspects = [aspect for each in by_column for aspect in each]
        widths = [aspect.encode(np.zeros(1, np.int64)).shape[1] for aspect in aspects]
        # For each feature: its parameter, its aspect, and its initial weight.
        self.parameter = np.repeat([aspect.column for aspect in aspects], widths).astype(np.intp)
        self.aspect = np.repeat(np.arange(len(aspects)), widths)
        shares = np.repeat([aspect.share / aspect.span for aspect in aspects], widths)
        self.weights = shares / max(len(self._columns), 1)

    def __call__(self, rows: Positions) -> Vectors:
        blocks = [
            self._tables[column][rows[:, column]] if column in self._tables else _encode(aspects, rows[:, column])
            for column, aspects in self._columns
        ]
        return np.hstack([np.empty((len(rows), 0), np.float32), *blocks])


def _encode(aspects: list[_Aspect], positions: Positions) -> Vectors:
    return np.hstack([aspect.encode(positions) for aspect in aspects], dtype=np.float32)


def _aspects_of(column: int, values: Sequence[Value]) -> list[_Aspect]:
    count = len(values)
    if count <= 2:
        return [_Aspect(column, 1.0, lambda at: at[:, None])] if count == 2 else []
    if isinstance(values, Permutations):
        return _aspects_of_orders(column, values)
    if isinstance(values[0], tuple) and len(lists := [each for each in values if isinstance(each, tuple)]) == count:
        return _aspects_of_tuples(column, lists)
    levels, is_range = min(count, MAX_LEVELS), isinstance(values, range)
    numbers = numbers_of(values, np.arange(min(count, MAX_TABULATED_VALUES) if is_range else count))
    ranks, edges = np.argsort(np.argsort(numbers)), _edges(count)

    def identity(at: Positions) -> NDArray[Any]:
        return np.equal.outer(at % levels, np.arange(levels))

    def order(at: Positions) -> NDArray[Any]:
        """A thermometer code, so that the distance between two values grows with the number of values between them."""
        return np.clip(np.subtract.outer(at if is_range else ranks[at], edges[:-1]) / np.diff(edges), 0, 1)

    def power_of_two(at: Positions) -> NDArray[Any]:
        return _is_power_of_two(numbers_of(values, at) if is_range else numbers[at])[:, None]

    if np.isnan(numbers).any():
        return [_Aspect(column, 1.0, identity, span=2)]
    aspects = [
        _Aspect(column, ORDER_SHARE, order, span=len(edges) - 1),
        _Aspect(column, IDENTITY_SHARE, identity, span=2),
    ]
    if (numbers == numbers.round()).all() and len(set(_is_power_of_two(numbers))) > 1:
        aspects.append(_Aspect(column, POWER_OF_TWO_SHARE, power_of_two))
    return aspects


def _aspects_of_orders(column: int, values: Permutations) -> list[_Aspect]:
    count = len(values.items)
    first, second = np.triu_indices(count, 1)

    def places(at: Positions) -> NDArray[Any]:
        return np.argsort(values.orders_at(at), axis=1)

    def precedes(at: Positions) -> NDArray[Any]:
        """For each pair of items, whether the first comes first. The distance is then the Kendall tau distance."""
        before: Mask = (found := places(at))[:, first] < found[:, second]
        return before

    return [
        _Aspect(column, PRECEDENCE_SHARE, precedes, span=len(first)),
        _Aspect(column, END_SHARE, lambda at: places(at) == 0, span=2),
        _Aspect(column, END_SHARE, lambda at: places(at) == count - 1, span=2),
    ]


def _aspects_of_tuples(column: int, values: list[tuple[Scalar, ...]]) -> list[_Aspect]:
    """Tuples of one length are compared item by item. Others, such as lists of flags, by the items that they have."""
    if len(set(map(len, values))) > 1 or len(values[0]) > MAX_LEVELS:
        common = Counter(item for value in values for item in dict.fromkeys(value)).most_common(MAX_LEVELS)
        columns: list[Sequence[Scalar]] = [[item in value for value in values] for item, _ in common]
    else:
        columns = list(zip(*values, strict=True))
    columns = [items for items in columns if len(set(items)) > 1]
    aspects = [replace(each, share=IDENTITY_SHARE) for each in _aspects_of(column, list(map(repr, values)))]
    for items in columns:
        code_of = {item: code for code, item in enumerate(dict.fromkeys(items))}
        codes = np.array([code_of[item] for item in items])
        for each in _aspects_of(column, list(code_of)):
            encode = functools.partial(_encode_item, each.encode, codes)
            aspects.append(replace(each, encode=encode))
    return aspects


def _encode_item(encode: Callable[[Positions], NDArray[Any]], codes: Positions, at: Positions) -> NDArray[Any]:
    return encode(codes[at])


def _edges(count: int) -> Floats:
    if count <= 2 * MAX_LEVELS:
        return np.linspace(0.0, count - 1, min(count, MAX_LEVELS))
    # In a wide range the small values differ most, so half of the edges are spent on them.
    even, small = np.linspace(0.0, count - 1, MAX_LEVELS // 2), np.geomspace(1, count, MAX_LEVELS // 2)
    return np.union1d(even, small.round() - 1)


def _is_power_of_two(numbers: Floats) -> Mask:
    mask: Mask = np.frexp(numbers)[0] == 0.5
    return mask
