"""The data behind the dashboard's shapes view. It is slow to compute, so the view computes it in a thread."""

import copy
from dataclasses import dataclass

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from tuitune.analysis.dispatch.fitting import NoRuleError, pool_of
from tuitune.analysis.dispatch.gaps import promising
from tuitune.analysis.dispatch.grid import Grid, grid_of, under_constraints
from tuitune.analysis.dispatch.keeping import best_set, costs_of
from tuitune.analysis.dispatch.learning import mean_share
from tuitune.model.columns import Floats, Rows
from tuitune.model.table import Table


@dataclass(frozen=True)
class Shapes:
    table: Table
    grid: Grid
    keep: int
    # The grid's columns in display order: the kept ones and then the others, each part with the best average first.
    order: Rows
    kept_count: int
    # For each workload, the loss of its best kept configuration (infinite if none), and that one's index in `order`.
    kept_losses: Floats
    kept_places: Rows
    # The mean share of the optimum on the workloads that a kept configuration serves, and the number of workloads that
    # have a valid result but are not served.
    share: float | None
    unserved: int


def still_copy(table: Table) -> Table:
    """Returns a snapshot that a thread can read while the run goes on. It shares the append-only columns."""
    still = copy.copy(table)
    still.facts = copy.copy(table.facts)
    still.facts.about = msgspec.structs.replace(table.facts.about, workloads=list(table.workloads))
    still.facts.comparisons = {digest: dict(each) for digest, each in table.facts.comparisons.items()}
    still.medians = {name: each.copy() for name, each in table.medians.items()}
    still.facts.probes = copy.deepcopy(table.facts.probes) if len(table.devices.values) > 1 else {}
    still.status, still.stale, still.time_s = (table.column(name).copy() for name in ("status", "stale", "time_s"))
    still.params, objective = dict(table.params), table.facts.about.objective
    still.metrics = {objective: table.numbers(objective).copy()} if objective in table.metrics else {}
    still.errors, still.outputs = table.errors.copy(table.size), table.outputs.copy(table.size)
    still.devices = table.devices.copy(table.size)
    return still


def grid_for_view(table: Table, chosen: Rows | None) -> Grid:
    """Returns the grid without the workloads that have none of the `chosen` rows."""
    grid = grid_of(table, chosen)
    if chosen is not None:
        grid = grid.of_workloads(np.flatnonzero(np.isin(grid.indices, table.workload[chosen])))
    return under_constraints(grid, table.facts.about.constraints)


def shapes_of(table: Table, grid: Grid, keep: int) -> Shapes:
    """Marks as kept what `dispatch` would keep or, if it has no rule, what `resume --fill` would measure."""
    sound = grid.of_workloads(np.flatnonzero(grid.ok.any(axis=1)))
    with threadpool_limits(1):
        kept = _kept(table, sound, keep) if sound.workloads else []
    is_kept = np.isin(np.arange(len(grid.configs)), kept)
    order = np.lexsort((-np.where(grid.ok, grid.shares, 0).sum(axis=0), ~is_kept))
    columns = order[: len(kept)]
    losses = np.where(grid.ok[:, columns], grid.losses[:, columns], np.inf)
    losses = np.column_stack([losses, np.full(len(losses), np.inf)])
    kept_losses = losses.min(axis=1)
    shares = np.fmax.reduce(grid.shares[:, columns], axis=1, initial=0.0)[np.isfinite(kept_losses)]
    share = mean_share(shares, np.ones(len(shares))) if len(shares) else None
    unserved = len(sound.workloads) - len(shares)
    return Shapes(table, grid, keep, order, len(kept), kept_losses, losses.argmin(axis=1), share, unserved)


def _kept(table: Table, grid: Grid, keep: int) -> list[int]:
    weights = np.ones(len(grid.workloads))
    try:
        pool = pool_of(table, grid, weights, keep)
    except NoRuleError:
        return promising(grid, keep)
    return [int(pool[each]) for each in best_set(costs_of(grid.shares[:, pool], weights), keep)]
