"""A table's columns as plain lists, a chunk of rows at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuitune.model.columns import Coded, Floats, Rows
from tuitune.model.table import Table

CHUNK_ROWS = 2000
T = TypeVar("T")
# Gives a column's cells for some rows.
Cells = Callable[[Rows], list[Any]]


def chunks(rows: Rows) -> Iterator[Rows]:
    return (rows[start : start + CHUNK_ROWS] for start in range(0, len(rows), CHUNK_ROWS))


def lookup(values: Sequence[T], codes: NDArray[np.integer], spell: Callable[[T], Any], none: Any = "") -> Cells:
    """Returns the cells of a coded column. `spell` is called once for each distinct value."""
    spelled = [*map(spell, values), none]
    return lambda rows: [spelled[code] for code in codes[rows].tolist()]


def coded_cells(column: Coded[Any], spell: Callable[[Any], Any], none: Any = "") -> Cells:
    return lookup(column.values, column.codes, spell, none)


def number_cells(column: Floats, spell: Callable[[float], Any], none: Any = "") -> Cells:
    return lambda rows: [spell(value) if math.isfinite(value) else none for value in column[rows].tolist()]


def named_cells(
    table: Table,
    is_reserved: Callable[[str], bool],
    spell: Callable[[Any], str],
    spell_metric: Callable[[str], Callable[[float], str]],
) -> tuple[dict[str, Cells], dict[str, Cells]]:
    """Returns the input columns (workload and parameters) and the metric columns. Clashing names get a prefix."""
    uses = Counter(name.strip().casefold() for name in [*table.params, *table.metrics])

    def header(kind: str, name: str) -> str:
        folded = name.strip().casefold()
        clashes = not folded or is_reserved(folded) or uses[folded] > 1
        return f"{kind}.{name}" if clashes or folded.startswith(("workload.", "param.", "metric.")) else name

    inputs = {
        f"workload.{key}": lookup(
            [workload.get(key) for workload in table.workloads],
            table.workload,
            lambda value: "" if value is None else spell(value),
        )
        for key in dict.fromkeys(key for workload in table.workloads for key in workload)
    }
    inputs |= {header("param", name): coded_cells(column, spell) for name, column in table.params.items()}
    metrics = {
        header("metric", name): number_cells(column, spell_metric(name)) for name, column in table.metrics.items()
    }
    return inputs, metrics


def cell_rows(columns: Sequence[Cells], rows: Rows) -> Iterator[tuple[Any, ...]]:
    for chunk in chunks(rows):
        yield from zip(*(cells(chunk) for cells in columns), strict=True)
