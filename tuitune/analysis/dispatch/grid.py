"""A run's results as a matrix of workloads by configurations."""

import enum
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tuitune.analysis.dispatch.constraints import allowed_cells
from tuitune.model.candidate import FAILED, Params, Status, Workload
from tuitune.model.columns import MISSING, Floats, Mask, Rows
from tuitune.model.conclusions import retired_rows, trusted_loss
from tuitune.model.objective import Objective
from tuitune.model.table import Table

# A guided search may try different configurations on each workload, which makes the matrix huge. If it exceeds both
# limits, the least promising configurations are left out.
MAX_CELLS = 2_000_000
MIN_CONFIGS = 500
# The lowest share of the optimum. A result of 0 or less gets it, when higher is better.
LEAST_SHARE = 1e-3


class Cell(enum.IntEnum):
    """A cell's state. If a cell has several rows, the state that is listed last here wins."""

    UNMEASURED = 0
    FILTERED_OUT = 1
    OK = 2
    SKIPPED = 3
    FAILED = 4
    # A constraint excludes it.
    EXCLUDED = 5


@dataclass(frozen=True)
class Grid:
    objective: Objective
    # Each workload's index in the run.
    indices: Rows
    workloads: list[Workload]
    configs: list[Params]
    # These have a row for each workload and a column for each configuration.
    cells: NDArray[np.int8]
    # The candidate's row in the table, or MISSING.
    rows: NDArray[np.int32]
    # The objective. NaN unless the cell is OK.
    values: Floats
    # Each workload's best value, including configurations that the grid leaves out. NaN if it has none.
    best: Floats

    @cached_property
    def ok(self) -> Mask:
        ok: Mask = self.cells == Cell.OK
        return ok

    @cached_property
    def losses(self) -> Floats:
        """How much worse each cell is than its workload's best: 0.05 is 5%."""
        return self.objective.changes(self.best[:, None], self.values)

    @cached_property
    def shares(self) -> Floats:
        """Each cell's share of the optimum. For a time, that is the workload's best time divided by the cell's."""
        shares = 1 / (1 + self.losses) if self.objective.lower_is_better else 1 - self.losses
        return np.maximum(shares, LEAST_SHARE)

    def of_workloads(self, places: Rows) -> "Grid":
        return Grid(
            self.objective,
            self.indices[places],
            [self.workloads[place] for place in places],
            self.configs,
            self.cells[places],
            self.rows[places],
            self.values[places],
            self.best[places],
        )

    def of_configs(self, columns: Rows) -> "Grid":
        cells, rows, values = self.cells[:, columns], self.rows[:, columns], self.values[:, columns]
        return replace(self, configs=[self.configs[each] for each in columns], cells=cells, rows=rows, values=values)


def grid_of(table: Table, chosen: Rows | None = None) -> Grid:
    """Returns the grid of all the study's workloads. Only the `chosen` rows, such as a filter's, can be OK."""
    about, loss = table.facts.about, trusted_loss(table)
    is_chosen = np.full(table.size, chosen is None)
    is_chosen[[] if chosen is None else chosen] = True
    indices = np.flatnonzero([about.space_sizes[index : index + 1] != [0] for index in range(len(table.workloads))])
    rows = np.flatnonzero(np.isin(table.column("workload"), indices) & ~retired_rows(table))
    cells, loss = _cells_of(table, loss, is_chosen)[rows], loss[rows]
    place = np.searchsorted(indices, table.workload[rows])
    first, config = _configs_of(table, rows)

    best = np.full(len(indices), np.nan)
    np.fmin.at(best, place[cells == Cell.OK], loss[cells == Cell.OK])
    behind = np.where(cells == Cell.OK, (loss - best[place]) / np.where(best == 0, 1, abs(best))[place], np.inf)
    shown = np.flatnonzero(np.bincount(config, is_chosen[rows], len(first)))
    shown = _most_promising(shown, config, behind, len(indices))
    shown = shown[np.argsort(first[shown])]
    column_of = np.full(len(first), MISSING)
    column_of[shown] = np.arange(len(shown))

    typical = np.abs(table.numbers(about.objective) - table.objective())[rows] if table.medians else rows
    order = np.lexsort((-rows, -typical, cells))[::-1]
    order = order[column_of[config[order]] != MISSING]
    flat, standing = np.unique(place[order] * len(shown) + column_of[config[order]], return_index=True)
    shape, order = (len(indices), len(shown)), order[standing]
    grid = Grid(
        table.ranked_by,
        indices,
        [table.workloads[index] for index in indices],
        [table.params_of(row) for row in rows[first[shown]].tolist()],
        np.zeros(shape, np.int8),
        np.full(shape, MISSING, np.int32),
        np.full(shape, np.nan),
        table.ranked_by.value_of(best),
    )
    grid.cells.flat[flat], grid.rows.flat[flat] = cells[order], rows[order]
    grid.values.flat[flat] = np.where(cells == Cell.OK, table.ranked_by.value_of(loss), np.nan)[order]
    return grid


def under_constraints(grid: Grid, constraints: list[str]) -> Grid:
    """Marks the cells that break a constraint as EXCLUDED, even if they passed, as a point typed by the user may."""
    allowed = allowed_cells(constraints, grid.workloads, grid.configs)
    cells = np.where(allowed, grid.cells, np.int8(Cell.EXCLUDED))
    return replace(grid, cells=cells, values=np.where(allowed, grid.values, np.nan))


def _cells_of(table: Table, loss: Floats, is_chosen: Mask) -> NDArray[np.int8]:
    current = ~table.column("stale")
    cells = np.zeros(table.size, np.int8)
    cells[np.isfinite(loss)] = np.where(is_chosen, Cell.OK, Cell.FILTERED_OUT)[np.isfinite(loss)]
    # A row that ended `ok` with no value for the objective counts as skipped: measuring it again would not help.
    without_value = table.having([Status.OK]) & ~np.isfinite(table.objective())
    cells[current & (table.having([Status.SKIPPED]) | without_value)] = Cell.SKIPPED
    cells[current & table.having(FAILED)] = Cell.FAILED
    return cells


def _configs_of(table: Table, rows: Rows) -> tuple[Rows, Rows]:
    """Returns each configuration's first index in `rows`, and each row's configuration."""
    key, size = np.zeros(len(rows), np.int64), 1
    for column in table.params.values():
        if size * (len(column.values) + 1) >= 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(rows)
        key, size = key * (len(column.values) + 1) + column.codes[rows] + 1, size * (len(column.values) + 1)
    return np.unique(key, return_index=True, return_inverse=True)[1:]


def _most_promising(configs: Rows, config: Rows, behind: Floats, workloads: int) -> Rows:
    """Returns the configurations that passed on every workload, and then those that are most often near the best."""
    room = max(MAX_CELLS // max(workloads, 1), MIN_CONFIGS)
    if len(configs) <= room:
        return configs
    is_everywhere = np.bincount(config, np.isfinite(behind))[configs] >= workloads
    merit = np.bincount(config, np.exp(-10 * behind))[configs]
    return configs[np.lexsort((-merit, ~is_everywhere))[: max(room, int(is_everywhere.sum()))]]
