"""Which few configurations to keep."""

import numpy as np

from tuitune.analysis.dispatch.grid import Cell, Grid
from tuitune.model.columns import Floats, Rows

# The cost of a workload on which no kept configuration passed. It outweighs any gain on the other workloads.
UNSERVED = 1e6
# A further configuration must gain this much of the optimum, on average.
LEAST_GAIN = 1e-5
# A configuration is well measured if it has been tried on this share of the workloads that allow it.
WELL_MEASURED = 0.9


def costs_of(shares: Floats, weights: Floats) -> Floats:
    """Returns each cell's cost. The least total cost gives the greatest weighted geometric mean of the shares."""
    costs: Floats = -np.log(shares) * (weights / weights.mean())[:, None]
    return np.nan_to_num(costs, nan=UNSERVED)


def mean_cost(costs: Floats, kept: list[int]) -> float:
    """Returns the mean cost if each workload uses its best kept configuration."""
    return float(costs[:, kept].min(axis=1, initial=UNSERVED).mean())


def serves_all(costs: Floats, kept: list[int]) -> bool:
    return bool(kept) and bool(costs[:, kept].min(axis=1).max() < UNSERVED)


def kept_sets(costs: Floats, most: int, *, is_nested: bool = False) -> list[list[int]]:
    """Returns the best set of 1, 2, ... columns, up to `most` or until one more does not help.

    With `is_nested`, each set is the previous one plus one column.
    """
    by_config, sets = np.ascontiguousarray(costs.T), []
    kept: list[int] = []

    def best_beside(others: list[int]) -> tuple[int, float]:
        totals = np.minimum(by_config, by_config[others].min(axis=0, initial=np.inf)).sum(axis=1)
        return int(totals.argmin()), float(totals.min())

    total = np.inf
    while len(kept) < min(most, len(by_config)):
        column, with_it = best_beside(kept)
        if total - with_it < LEAST_GAIN * len(costs):
            break
        kept, total, place, settled = [*kept, column], with_it, 0, 1
        # Try swapping each kept column: an early all-rounder may be redundant once specialists have been added.
        while settled < len(kept) and not is_nested:
            column, swapped = best_beside(kept[:place] + kept[place + 1 :])
            if swapped < total - 1e-6 - 1e-12 * total:
                kept[place], total, settled = column, swapped, 0
            place, settled = (place + 1) % len(kept), settled + 1
        sets.append(kept)
    return sets


def best_set(costs: Floats, most: int, *, is_nested: bool = False) -> list[int]:
    return [[], *kept_sets(costs, most, is_nested=is_nested)][-1]


def well_measured(grid: Grid) -> Rows:
    allowed = (grid.cells != Cell.EXCLUDED).sum(axis=0)
    tried = allowed - (grid.cells == Cell.UNMEASURED).sum(axis=0)
    return np.flatnonzero((tried >= WELL_MEASURED * allowed) & grid.ok.any(axis=0))
