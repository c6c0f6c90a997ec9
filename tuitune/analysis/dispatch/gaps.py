"""After a guided search: which configurations deserve to be measured on every workload."""

from dataclasses import replace

import numpy as np

from tuitune.analysis.dispatch.features import axes_of, coordinates_of, points_of
from tuitune.analysis.dispatch.grid import Cell, Grid, grid_of, under_constraints
from tuitune.analysis.dispatch.keeping import best_set, costs_of, mean_cost, serves_all, well_measured
from tuitune.analysis.dispatch.models import distances
from tuitune.analysis.dispatch.rule import arguments_of
from tuitune.analysis.dispatch.tree import MAX_LEAVES
from tuitune.model.candidate import Gap, point_key
from tuitune.model.columns import MISSING, Floats, Rows
from tuitune.model.table import Table

# An unmeasured cell is estimated from the configuration's results on other workloads, weighted by nearness. A
# pessimistic prior counts as this many results at the average distance, so that one lucky result cannot dominate.
DOUBT = 0.5
MAX_NEIGHBOURS_ASKED = 500
# A rule is withheld for more measurements only if their expected gain exceeds this share of the optimum.
WORTH_MEASURING = 0.01


def gaps_to_fill(table: Table, keep: int) -> list[Gap]:
    """Returns the unmeasured cells of the `keep` most promising configurations. Empty if measuring cannot help."""
    grid, keep = _with_results(table, None), min(keep, MAX_LEAVES)
    if not (grid.cells == Cell.UNMEASURED).any():
        return []
    # Rank the configurations by the search's own rows only, so that filling these gaps does not create new ones. The
    # choice for a smaller `keep` is a prefix of this one.
    searched = _with_results(table, np.flatnonzero(~table.column("manual")))
    favourites = {point_key(searched.configs[column]) for column in promising(searched, keep)}
    columns = [column for column, params in enumerate(grid.configs) if point_key(params) in favourites]
    if gaps := _gaps_of(grid, columns):
        return gaps
    measured = _costs(grid.shares)[:, well_measured(grid)]
    return [] if serves_all(measured, best_set(measured, keep)) else _gaps_of(grid, promising(grid, keep))


def is_worth_filling(grid: Grid, keep: int) -> bool:
    """Whether sparsely measured configurations are estimated to beat those that were measured on most workloads."""
    guessed, pool = _costs(_guessed_shares(grid)), well_measured(grid)
    return mean_cost(guessed[:, pool], best_set(guessed[:, pool], keep)) > WORTH_MEASURING + mean_cost(
        guessed, best_set(guessed, keep)
    )


def _with_results(table: Table, rows: Rows | None) -> Grid:
    grid = under_constraints(grid_of(table, rows), table.facts.about.constraints)
    grid = grid.of_workloads(np.flatnonzero(grid.ok.any(axis=1)))
    if rows is None:
        return grid
    is_hidden = ~np.isin(grid.rows, rows) & (grid.cells != Cell.EXCLUDED)
    return replace(grid, cells=np.where(is_hidden, np.int8(Cell.UNMEASURED), grid.cells))


def _costs(shares: Floats) -> Floats:
    return costs_of(shares, np.ones(len(shares)))


def promising(grid: Grid, keep: int) -> list[int]:
    return best_set(_costs(_guessed_shares(grid)), keep, is_nested=True) if grid.ok.any() else []


def _gaps_of(grid: Grid, columns: list[int]) -> list[Gap]:
    part = grid.of_configs(np.array(columns, np.intp))
    empty = part.cells == Cell.UNMEASURED
    return [
        Gap(int(grid.indices[place]), part.configs[column], None if row == MISSING else int(row))
        for (place, column), row in zip(np.argwhere(empty), part.rows[empty], strict=True)
    ]


def _guessed_shares(grid: Grid) -> Floats:
    unmeasured = grid.cells == Cell.UNMEASURED
    if not unmeasured.any():
        return grid.shares
    axes = axes_of(arguments_of(grid.workloads), grid.workloads)
    places = coordinates_of(axes, points_of(axes, len(grid.workloads)))
    asked = slice(None, None, -(-len(places) // MAX_NEIGHBOURS_ASKED))
    apart = distances(places, places[asked])
    nearness = np.exp(3 - 3 * apart / (apart.mean() or 1.0))
    known = (grid.ok | (grid.cells == Cell.FAILED))[asked]
    poor = np.quantile(grid.shares[grid.ok], 0.25)
    guesses = (nearness @ np.nan_to_num(grid.shares[asked]) + DOUBT * poor) / (nearness @ known + DOUBT)
    return np.where(unmeasured & grid.ok.any(axis=0), guesses, grid.shares)
