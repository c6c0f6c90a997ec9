"""Priors: results from another device, workload or tuner, mapped onto this study's space."""

import math
from dataclasses import dataclass

import numpy as np

from tuitune.model.candidate import FAILED, Status, Workload
from tuitune.model.columns import MISSING, Floats, Mask, Rows
from tuitune.model.objective import Objective
from tuitune.model.table import Table
from tuitune.search.matching import by_our_names, place_of
from tuitune.study.space.points import Positions, Space, row_hashes


@dataclass(frozen=True)
class Prior:
    # The indices of the parameters that the results also have, and each result's positions in those parameters' values.
    columns: list[int]
    rows: Positions
    # Lower is better, and infinity is a failure. Only their order counts.
    losses: Floats


def concluded(table: Table) -> Mask:
    """Marks the rows that have a current result: a success, a failure or a skip."""
    # A point that was removed from its study's space also counts as skipped, but was never evaluated.
    unjudged = np.array([error.stage == "study" for error in table.errors.values] + [False])
    ended = table.having({Status.OK, Status.SKIPPED} | FAILED)
    mask: Mask = ended & ~table.column("stale") & ~unjudged[table.errors.codes[: table.size]]
    return mask


def losses_of(table: Table, objective: Objective) -> Floats:
    """Returns the table's losses by our objective if it has that, and otherwise by its own. NaN where unknown."""
    if not np.isfinite(table.numbers(objective.name)).any():
        if table.facts.about.unranked:
            return np.full(table.size, np.nan)
        objective = table.ranked_by
    return np.where(table.having([Status.OK]), objective.loss(table.numbers(objective.name)), np.inf)


def prior_from(table: Table, rows: Rows, losses: Floats, space: Space) -> Prior | None:
    """Builds a prior from the rows. Returns None if they cannot tell any two points of the space apart."""
    rows = rows[~np.isnan(losses[rows])]
    theirs = by_our_names(space, table.params)
    columns, positions, inexact = [], [], np.zeros(len(rows), np.bool_)
    for index, name in enumerate(space.parameters):
        if (column := theirs.get(name)) is None:
            continue
        codes, used = np.unique(column.codes[rows], return_inverse=True)
        placed = [place_of(space, name, None if code == MISSING else column.values[code]) for code in codes]
        if len({position for position, _ in placed} - {MISSING}) > 1:
            columns.append(index)
            positions.append(np.array([position for position, _ in placed], np.int64)[used])
        if any(exact for _, exact in placed) or index in columns:
            inexact |= np.array([not exact for _, exact in placed])[used]
    if not columns:
        return None
    points = np.stack(positions, axis=1)
    # If several results map to one point, prefer an exact match, and then the best result.
    order = np.lexsort((losses[rows], inexact))
    order = order[(points[order] != MISSING).all(axis=1)]
    order = order[np.unique(row_hashes(points[order]), return_index=True)[1]]
    if len(np.unique(losses[rows][order])) < 2:
        return None
    return Prior(columns, points[order], losses[rows][order])


def workload_distance(first: Workload, second: Workload) -> float:
    """Sums the differences of two workloads. Sizes differ by their log ratio, and any other difference counts as 1."""
    return sum(_gap(value, second[key]) if key in second else 1.0 for key, value in first.items())


def _gap(first: object, second: object) -> float:
    if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        return sum(map(_gap, first, second))
    if isinstance(first, int | float) and isinstance(second, int | float) and first > 0 and second > 0:
        return abs(math.log(first) - math.log(second))
    return float(first != second)
