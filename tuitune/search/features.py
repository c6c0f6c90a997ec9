"""Points as vectors, whose squared distance says how unlike two points are.

Each parameter has several aspects, such as its order or whether it is a power of two. The model learns
how much each parameter, each aspect and each single feature matters. Only values are used, never names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Value
from tuitune.model.columns import Floats, Mask
from tuitune.study.space.groups import numbers_of
from tuitune.study.space.points import Positions, Space

Vectors: TypeAlias = NDArray[np.float32]

# The most features that one aspect takes. A parameter with more values shares them.
MAX_LEVELS = 32
MAX_TABULATED_VALUES = 1024
# The share of a parameter's weight that each aspect starts with.
ORDER_SHARE = 0.75
IDENTITY_SHARE = 0.1
POWER_OF_TWO_SHARE = 0.15


@dataclass(frozen=True)
class _Aspect:
    column: int
    share: float
    encode: Callable[[Positions], NDArray[Any]]
    # The squared distance between its two most unlike values.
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
        # For each feature: its parameter, its aspect, and its weight before anything is known.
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
    levels, is_range = min(count, MAX_LEVELS), isinstance(values, range)
    numbers = numbers_of(values, np.arange(min(count, MAX_TABULATED_VALUES) if is_range else count))
    ranks, edges = np.argsort(np.argsort(numbers)), _edges(count)

    def identity(at: Positions) -> NDArray[Any]:
        return np.equal.outer(at % levels, np.arange(levels))

    def order(at: Positions) -> NDArray[Any]:
        """How far past each edge, so that the distance between values grows with the places between them."""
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


def _edges(count: int) -> Floats:
    if count <= 2 * MAX_LEVELS:
        return np.linspace(0.0, count - 1, min(count, MAX_LEVELS))
    # In a wide range the small values differ most, so half of the edges are spent on them.
    even, small = np.linspace(0.0, count - 1, MAX_LEVELS // 2), np.geomspace(1, count, MAX_LEVELS // 2)
    return np.union1d(even, small.round() - 1)


def _is_power_of_two(numbers: Floats) -> Mask:
    mask: Mask = np.frexp(numbers)[0] == 0.5
    return mask
