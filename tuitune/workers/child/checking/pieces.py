"""Going through large arrays a piece at a time, so that no temporary array is as large as they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# The number of items in a piece, small enough for its temporary arrays to stay in the cache.
PIECE_SIZE = 1 << 16
LISTED_DIFFERENCES = 8


class Differences(NamedTuple):
    total: int
    # The flat indices of the largest differences, the largest first.
    worst: list[int]


def pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yields the array's items in pieces, in the order of `reshape(-1)`."""
    flat = array.reshape(-1) if array.flags.c_contiguous or array.size <= PIECE_SIZE else array.flat
    return (flat[start : start + PIECE_SIZE] for start in range(0, array.size, PIECE_SIZE))


def widened(array: Any) -> Any:
    """Converts an array to a type that numpy can compute with, and in which a difference cannot wrap or overflow."""
    if array.dtype.kind in "fc" and array.dtype.itemsize >= 4:
        return array
    return array.astype(np.float64 if array.dtype.kind in "iu" else np.float32)


def differences(got: NDArray[Any], wanted: NDArray[Any], differ: Callable[[Any, Any], Any]) -> Differences:
    """Counts the items that differ, and finds the worst. `differ` takes two pieces and returns a mask."""
    are_numbers = got.dtype.kind in "biufc" and wanted.dtype.kind in "biufc"
    total, worst = 0, list[tuple[float, int]]()
    with np.errstate(all="ignore"):
        for index, (one, other) in enumerate(zip(pieces(got), pieces(wanted))):
            if len(places := np.flatnonzero(differ(one, other))):
                gaps = np.abs(widened(one[places]) - widened(other[places])) if are_numbers else np.zeros(len(places))
                gaps = -np.nan_to_num(gaps, nan=np.inf)
                order = np.argsort(gaps, kind="stable")[:LISTED_DIFFERENCES]
                found = zip(gaps[order].tolist(), (places[order] + index * PIECE_SIZE).tolist())
                total, worst = total + len(places), sorted([*worst, *found])[:LISTED_DIFFERENCES]
    return Differences(total, [place for _, place in worst])
