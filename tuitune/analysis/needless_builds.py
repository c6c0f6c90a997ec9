"""Names that make no difference to what is built, and so belong in `compile.without`."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tuitune.model.columns import Coded, Rows
from tuitune.model.table import Table

Codes = NDArray[np.int32]


def needless_names(
    table: Table, rows: Rows, binary_of: Callable[[int], Hashable], passed_over: Collection[str]
) -> list[str]:
    """Returns the names that never changed the binary.

    Rows that differ only in these names must have the same binary, and every value of each name must occur in such a
    group of rows. `binary_of` may be slow. It returns None for a failed build, which is no evidence by itself.
    """
    columns = {name: column.codes[rows] for name, column in table.params.items()}
    keys = list(dict.fromkeys(key for workload in table.workloads for key in workload))
    for key in keys:
        coded: Coded[str] = Coded(0)
        by_workload = np.array([coded.code(repr(each.get(key))) for each in table.workloads], np.int32)
        columns[key] = by_workload[table.workload[rows]]
    columns = {name: codes for name, codes in columns.items() if len(rows) and codes.min() < codes.max()}
    # Hash each point as a sum of random weights, so that leaving out a name is one subtraction.
    random = np.random.default_rng(0)
    terms = {
        name: random.integers(2**64, size=codes.max() + 2, dtype=np.uint64)[codes] for name, codes in columns.items()
    }
    points = sum(terms.values(), np.zeros(len(rows), np.uint64))
    candidates = [name for name in columns if name not in passed_over]
    found: list[str] = []
    # Workload keys often change together, so test them as a group first.
    for names in ([name for name in candidates if name in keys], *([name] for name in candidates)):
        if names and names[0] not in found:
            own = np.add.reduce([terms[name] for name in names])
            if _build_alike(points - own, own, rows, binary_of):
                points = points - own
                found += names
    return found


def _build_alike(
    points: NDArray[np.uint64], values: NDArray[np.uint64], rows: Rows, binary_of: Callable[[int], Hashable]
) -> bool:
    order = np.argsort(points, kind="stable")
    shown: set[int] = set()
    for group in _runs(points[order]):
        places = order[group]
        binary = binary_of(int(rows[places[0]]))
        if any(binary_of(int(row)) != binary for row in rows[places[1:]]):
            return False
        if binary is not None and len(own := set(values[places].tolist())) > 1:
            shown |= own
    return len(shown) == len(np.unique(values))


def _runs(ordered: NDArray[np.uint64]) -> Iterable[slice]:
    """Returns the slices in which two or more consecutive values are equal."""
    edges = np.concatenate([[0], np.flatnonzero(np.diff(ordered)) + 1, [len(ordered)]])
    return (slice(edges[at], edges[at + 1]) for at in np.flatnonzero(np.diff(edges) > 1))


def how_to_build_once(names: Sequence[str], already: Sequence[str]) -> str:
    listed = ", ".join(f'"{name}"' for name in (*already, *names))
    return (
        f"If the build has no need of {'them' if names[1:] else 'it'}, set compile.without = [{listed}] to build once."
    )
