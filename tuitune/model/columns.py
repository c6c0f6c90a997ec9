"""Growing numpy columns. Each is longer than its table, which knows how many rows count."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuitune.model.tuples import spell_tuple

T = TypeVar("T", bound=Hashable)
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

MISSING = -1
# True == 1 in Python, but they are different values of a parameter.
_ALIKE = frozenset({bool, tuple})


def grown(array: NDArray[Any], capacity: int, fill: float) -> NDArray[Any]:
    larger = np.full(capacity, fill, array.dtype)
    larger[: len(array)] = array
    return larger


class Coded(Generic[T]):
    """A column that holds each distinct value once, and a code a row."""

    def __init__(self, capacity: int, values: Iterable[T] = ()) -> None:
        self.codes: NDArray[np.int32] = np.full(capacity, MISSING, np.int32)
        self.values: list[T] = list(values)
        self._index: dict[Hashable, int] = {}
        self._indexed = 0
        self._texts: dict[int, str] = {}
        self._folded = 0
        self._numbers: Floats = np.full(1, np.nan)

    def copy(self, size: int) -> "Coded[T]":
        """A copy of the first `size` rows."""
        other = Coded(0, self.values)
        other.codes = self.codes[:size].copy()
        return other

    def find(self, value: T) -> int | None:
        if (known := self._index.get(_identity(value) if type(value) in _ALIKE else value)) is not None:
            return known
        # Built on demand: a viewer that only reads a snapshot never needs it.
        count = len(self.values)
        for code in range(self._indexed, count):
            self._index[_identity(self.values[code])] = code
        self._indexed = count
        return self._index.get(_identity(value))

    def code(self, value: T) -> int:
        if (code := self.find(value)) is None:
            code = len(self.values)
            self.values.append(value)
        return code

    def codes_of(self, values: Sequence[T | None]) -> NDArray[np.int32]:
        """As `code` for each value, and MISSING for None. A value that repeats is looked up once."""
        if not _ALIKE.isdisjoint(map(type, values)):
            return np.array([MISSING if value is None else self.code(value) for value in values], np.int32)
        codes = {value: MISSING if value is None else self.code(value) for value in dict.fromkeys(values)}
        if len(codes) == 1:
            return np.full(len(values), codes[values[0]], np.int32)
        return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))

    def __setitem__(self, row: int, value: T | None) -> None:
        self.codes[row] = MISSING if value is None else self.code(value)

    def __getitem__(self, row: int) -> T | None:
        code = self.codes[row]
        return None if code == MISSING else self.values[code]

    def numbers(self) -> Floats:
        """Each distinct value as a number, or NaN. One more NaN at the end serves the MISSING code."""
        known = len(self._numbers) - 1
        if known < len(self.values):
            new = [value if isinstance(value, int | float) else np.nan for value in self.values[known:]]
            self._numbers = np.concatenate([self._numbers[:-1], np.array([*new, np.nan], np.float64)])
        return self._numbers

    def texts(self) -> dict[int, str]:
        """The values that are text or tuples, as text, by code and folded to one letter case."""
        for code in range(self._folded, len(self.values)):
            if isinstance(value := self.values[code], str):
                self._texts[code] = value.casefold()
            elif isinstance(value, tuple):
                self._texts[code] = spell_tuple(value).casefold()
        self._folded = len(self.values)
        return self._texts

    def ranks(self) -> NDArray[np.intp]:
        """Each distinct value's place in order, numbers before text before tuples. MISSING comes last."""
        numbers = self.numbers()[:-1]
        texts = sorted(np.flatnonzero(np.isnan(numbers)).tolist(), key=lambda code: _sort_key(self.values[code]))
        order = [*np.argsort(numbers)[: len(numbers) - len(texts)].tolist(), *texts, len(numbers)]
        ranks = np.empty(len(order), np.intp)
        ranks[order] = np.arange(len(order))
        return ranks


def _identity(value: Hashable) -> Hashable:
    if type(value) is tuple:
        return tuple(map(_identity, value))
    return (bool, value) if value is True or value is False else value


def _sort_key(value: object) -> tuple[bool, Any]:
    if isinstance(value, tuple):
        return True, [(isinstance(item, str), item) for item in value]
    return False, str(value)
