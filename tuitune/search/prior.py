"""Results from elsewhere, laid over a space: another device, shape or tuner, or another workload."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from tuitune.model.candidate import Direction, Status, Value, Workload
from tuitune.model.columns import MISSING, Floats, Rows
from tuitune.model.table import Table
from tuitune.study.shell import as_word
from tuitune.study.space import Positions, Space, row_hashes


@dataclass(frozen=True)
class Prior:
    # The space's parameters that the results have too, and each result's positions in their values.
    columns: list[int]
    rows: Positions
    # Lower is better, and infinity is a failure. Only their order counts.
    losses: Floats


def losses_of(table: Table, objective: str, direction: Direction) -> Floats:
    """By our objective if the table has it, and else by its own. NaN where it is unknown."""
    if not np.isfinite(table.numbers(objective)).any():
        objective, direction = table.facts.about.objective, table.facts.about.direction
    signed = table.numbers(objective) * (1 if direction == "min" else -1)
    return np.where(table.having([Status.OK]), signed, np.inf)


def prior_from(table: Table, rows: Rows, losses: Floats, space: Space) -> Prior | None:
    """None if these rows tell no two points of the space apart."""
    rows = rows[~np.isnan(losses[rows])]
    by_folded_name = {name.casefold(): column for name, column in table.params.items()}
    columns, positions, inexact = [], [], np.zeros(len(rows), np.bool_)
    for index, name in enumerate(space.parameters):
        if (column := table.params.get(name) or by_folded_name.get(name.casefold())) is None:
            continue
        codes, used = np.unique(column.codes[rows], return_inverse=True)
        placed = [_place(space, name, None if code == MISSING else column.values[code]) for code in codes]
        if len({position for position, _ in placed} - {MISSING}) > 1:
            columns.append(index)
            positions.append(np.array([position for position, _ in placed], np.int64)[used])
        if any(exact for _, exact in placed) or index in columns:
            inexact |= np.array([not exact for _, exact in placed])[used]
    if not columns:
        return None
    points = np.stack(positions, axis=1)
    # Of the results that fall on one point, one that has its very values counts first, and then the best.
    order = np.lexsort((losses[rows], inexact))
    order = order[(points[order] != MISSING).all(axis=1)]
    order = order[np.unique(row_hashes(points[order]), return_index=True)[1]]
    if len(np.unique(losses[rows][order])) < 2:
        return None
    return Prior(columns, points[order], losses[rows][order])


def workload_distance(first: Workload, second: Workload) -> float:
    """Sizes differ by their ratio's logarithm. Any other difference counts as much as a factor of e."""
    return sum(_gap(value, second[key]) if key in second else 1.0 for key, value in first.items())


def _gap(first: object, second: object) -> float:
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return sum(map(_gap, first, second))
    if isinstance(first, int | float) and isinstance(second, int | float) and first > 0 and second > 0:
        return abs(math.log(first) - math.log(second))
    return float(first != second)


def _place(space: Space, name: str, value: Value | None) -> tuple[int, bool]:
    """A value's position, and whether it is the value's own or only the nearest number's."""
    values = space.parameters[name]
    if value is None:
        return MISSING, False
    if (position := space.position_of(name, value)) is not None:
        return position, True
    # Other tools keep 16 as "16" or as 16.0, and true as "True".
    word = as_word(value).casefold()
    for position, each in enumerate(() if isinstance(values, range) else values):
        if as_word(each).casefold() == word:
            return position, True
    with contextlib.suppress(ValueError, OverflowError):
        number = float({"true": 1, "false": 0}.get(word, value))
        if isinstance(values, range):
            position = min(max(round((number - values.start) / values.step), 0), len(values) - 1)
            return position, values[position] == number
        gap, position = min((abs(each - number), at) for at, each in enumerate(values) if not isinstance(each, str))
        return (position, gap == 0) if math.isfinite(gap) else (MISSING, False)
    return MISSING, False
