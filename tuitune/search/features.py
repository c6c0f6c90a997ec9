"""Points as vectors, whose squared distance says how unlike two points are.

Each parameter has several aspects, such as its order or whether it is a power of two. The model learns
how much each parameter, each aspect and each single feature matters. Only values are used, never names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Value
from tuitune.study.groups import numbers_of
from tuitune.study.space import Positions, Space

Vectors: TypeAlias = NDArray[np.float32]

# The most features that one aspect takes. A parameter with more values shares them.
MAX_LEVELS = 32
MAX_TABULATED_VALUES = 1024
# The share of a parameter's weight that each aspect starts with.
ORDER_SHARE = 0.7
IDENTITY_SHARE = 0.15
POWER_OF_TWO_SHARE = 0.15
ALIGNMENT_SHARE = 0.0


@dataclass(frozen=True)
class _Aspect:
    column: int
    share: float
    encode: Callable[[Positions], NDArray[np.generic]]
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
            self._tables[column][rows[:, column]]
            if column in self._tables
            else _encode(aspects, rows[:, column])
            for column, aspects in self._columns
        ]
        return np.hstack([np.empty((len(rows), 0), np.float32), *blocks])


def _encode(aspects: list[_Aspect], positions: Positions) -> Vectors:
    return np.hstack([aspect.encode(positions) for aspect in aspects], dtype=np.float32)


def _aspects_of(column: int, values: Sequence[Value]) -> list[_Aspect]:
    count = len(values)
    levels = min(count, MAX_LEVELS)
    if count <= 2:
        return [_Aspect(column, 1.0, lambda at: at[:, None])] * (count - 1)

    def identity(at: Positions) -> NDArray[np.generic]:
        return (at % levels)[:, None] == np.arange(levels)

    numbers = numbers_of(
        values, np.arange(min(count, MAX_TABULATED_VALUES) if isinstance(values, range) else count)
    )
    if np.isnan(numbers).any():
        return [_Aspect(column, 1.0, identity, 2)]
    ranks = None if isinstance(values, range) else np.argsort(np.argsort(numbers))
    # In a wide range the small values differ most, so half of the steps are spent on them.
    edges = np.linspace(0, count - 1, levels)
    if count > 2 * MAX_LEVELS:
        edges = np.union1d(
            np.linspace(0, count - 1, levels // 2), np.geomspace(1, count, levels // 2).round() - 1
        )

    def order(at: Positions) -> NDArray[np.generic]:
        return (((at if ranks is None else ranks[at])[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1)

    aspects = [
        _Aspect(column, ORDER_SHARE, order, len(edges) - 1),
        _Aspect(column, IDENTITY_SHARE, identity, 2),
    ]
    if (numbers != numbers.round()).any():
        return aspects

    def numbers_at(at: Positions) -> NDArray[np.float64]:
        return (numbers_of(values, at) if ranks is None else numbers[at])[:, None]

    if len(set(np.frexp(numbers)[0] == 0.5)) > 1:
        aspects.append(_Aspect(column, POWER_OF_TWO_SHARE, lambda at: np.frexp(numbers_at(at))[0] == 0.5))
        # Hardware works in vectors, warps and cache lines, so the powers of two that divide a value matter.
        powers = [
            power for power in 2.0 ** np.arange(1, 9) if 1 < (numbers % power == 0).sum() < len(numbers)
        ]
        if powers and ALIGNMENT_SHARE:
            aspects.append(
                _Aspect(column, ALIGNMENT_SHARE, lambda at: numbers_at(at) % powers == 0, len(powers))
            )
    return aspects
