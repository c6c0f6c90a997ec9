"""One configuration for all workloads."""

from dataclasses import dataclass

import numpy as np

from tuitune.analysis.dispatch.grid import grid_of
from tuitune.model.candidate import Params
from tuitune.model.conclusions import rows_by_workload
from tuitune.model.table import Table
from tuitune.model.vote import has_votes, vote_of


@dataclass(frozen=True)
class Compromise:
    """The one configuration whose worst loss over the workloads is least."""

    params: Params
    ids: list[int]
    # For each workload, how much worse this is than the workload's best in the sweep: 0.05 is 5%.
    losses: list[float]


def compromise(table: Table) -> Compromise | None:
    """Returns None for a single workload, or if no configuration passed on every workload that has a valid result."""
    if len(table.workloads) < 2 or not table.params:
        return None
    if has_votes(table) and any(vote_of(table, rows).dispute for rows in rows_by_workload(table)):
        return None
    grid = grid_of(table)
    grid = grid.of_workloads(np.flatnonzero(np.isfinite(grid.best)))
    if len(grid.workloads) < 2 or not len(shared := np.flatnonzero(grid.ok.all(axis=0))):
        return None
    losses = grid.losses[:, shared]
    chosen = shared[np.lexsort((losses.mean(axis=0), losses.max(axis=0)))[0]]
    return Compromise(grid.configs[chosen], grid.rows[:, chosen].tolist(), grid.losses[:, chosen].tolist())
