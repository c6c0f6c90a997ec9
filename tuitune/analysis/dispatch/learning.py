"""Fitting a tree to some workloads' results, and judging it on the others.

The constants here, in `features`, `models` and `tree` come from cross-validation on the public shapes that a rule is
fitted to: `benchmarks/dispatch.py seen`. Never choose one by the unseen shapes' scores.
"""

from dataclasses import dataclass

import numpy as np

from tuitune.analysis.dispatch import features, models
from tuitune.analysis.dispatch.grid import Cell, Grid
from tuitune.analysis.dispatch.keeping import costs_of, kept_sets
from tuitune.analysis.dispatch.tree import Tree, fit_tree
from tuitune.model.columns import Floats, Rows

MADE_UP_WORKLOADS = 3000
# The real workloads' share of the total weight. The synthetic workloads have the rest.
REAL_WEIGHT = 0.2
# With few real workloads, their share is this divided by their number, so that the rule still fits each one.
WEIGHT_OF_A_FEW = 8
# With fewer workloads than this no synthetic ones are added, and each workload simply gets its best.
LEAST_TO_SMOOTH = 16
# The Gaussian process's weight in an estimate. The boosted trees have the rest.
PROCESS_WEIGHT = 0.2
# The least gain that justifies a leaf, as a share of the optimum. The first is averaged over all workloads. The second
# is for a single workload, and applies when synthetic workloads are used.
LEAST_GAIN, LEAST_GAIN_OF_ONE = 1e-4, 0.016
MAX_MODELLED = 2000
MAX_FITTED = 8000
# Estimates are always made for at least this many kept configurations, so that a fit for up to this many does not
# depend on which other fits are requested.
USUAL_MOST_KEPT = 8
FOLDS = 5
# With few workloads, holding out a fifth would noticeably weaken each fit, so more folds are used.
FOLDS_OF_FEW, FEW_WORKLOADS = 10, 60
# The cost of choosing a configuration that fails, as a lost share of the optimum. It is high so that the tree adds a
# leaf to avoid it.
FAILURE_COST = 1.5
# A forecast needs a measured result for this share of its choices.
LEAST_KNOWN = 0.8


@dataclass(frozen=True)
class Fit:
    # Columns of the grid. If a constraint excludes the tree's choice, the first allowed one of these is used.
    kept: list[int]
    tree: Tree


@dataclass(frozen=True)
class Forecast:
    """How a rule that keeps `keep` configurations is expected to do on workloads that it was not fitted to."""

    keep: int
    # The weighted geometric mean of the share of the optimum. None if too little was measured to tell.
    share: float | None
    # How many workloads got a configuration that failed or was skipped on them. Each is scored as its worst valid
    # configuration.
    failing: int


class Learner:
    def __init__(self, grid: Grid, axes: list[features.Axis], weights: Floats, taught: Rows, most: int) -> None:
        """Trains on the workloads in `taught`, for rules that keep up to `most` configurations."""
        rng = np.random.default_rng(0)
        self.grid = grid
        self._sets = kept_sets(costs_of(grid.shares[taught], weights[taught]), max(most, USUAL_MOST_KEPT))
        self._columns = sorted({column for kept in self._sets for column in kept})
        self._taught = taught = rng.permutation(taught)[:MAX_FITTED]
        points = features.points_of(axes, len(grid.workloads))
        self.tests = features.tests_of(axes, points[taught])
        self._answers = features.answers_of(self.tests, points)
        self._fitted_answers = self._answers[taught]
        self._weights = weights[taught] / weights[taught].sum()
        self._costs = self._costs_of(taught)
        self._least_gain = LEAST_GAIN
        self._estimates = np.zeros((0, len(self._columns)))
        if len(taught) >= LEAST_TO_SMOOTH and self.tests and len(self._columns) > 1:
            self._add_made_up(axes, points[taught], rng)
        self._fits: dict[int, Fit] = {}

    @property
    def most_useful(self) -> int:
        """The number of configurations beyond which one more does not help."""
        return len(self._sets)

    def _costs_of(self, places: Rows) -> Floats:
        """Returns the share of the optimum that each cell loses. An unmeasured cell counts as a poor result."""
        cells, lost = self.grid.cells[places][:, self._columns], 1 - self.grid.shares[places][:, self._columns]
        poor = np.fmax.reduce(lost, axis=1, initial=0.0, keepdims=True) + 0.05
        costs: Floats = np.where(np.isin(cells, (Cell.FAILED, Cell.SKIPPED)), FAILURE_COST, np.fmin(lost, poor))
        return costs

    def _add_made_up(self, axes: list[features.Axis], points: Floats, rng: np.random.Generator) -> None:
        # Sample the parents in proportion to their weights, so that the synthetic workloads are distributed like the
        # real ones.
        parents = np.searchsorted(self._weights.cumsum(), (np.arange(MADE_UP_WORKLOADS) + 0.5) / MADE_UP_WORKLOADS)
        made_up = features.points_near(axes, points, rng, parents)
        answers = features.answers_of(self.tests, made_up)
        targets = (self._costs - self._costs.mean(axis=1, keepdims=True))[:MAX_MODELLED]
        places, asked = (features.coordinates_of(axes, each) for each in (points[:MAX_MODELLED], made_up))
        smooth = models.gaussian_process(places, targets, asked, rng)
        stepped = models.boosted_trees(self._fitted_answers[:MAX_MODELLED], targets, answers, rng)
        self._estimates = PROCESS_WEIGHT * smooth + (1 - PROCESS_WEIGHT) * stepped
        self._fitted_answers = np.vstack([self._fitted_answers, answers])
        self._least_gain = max(LEAST_GAIN, LEAST_GAIN_OF_ONE / len(points))
        real = max(REAL_WEIGHT, WEIGHT_OF_A_FEW / len(points))
        self._weights = np.append(real * self._weights, np.full(len(made_up), (1 - real) / len(made_up)))

    def fit(self, keep: int) -> Fit:
        if (keep := min(keep, len(self._sets))) not in self._fits:
            among = [self._columns.index(column) for column in self._sets[keep - 1]]
            among.sort(key=lambda each: self._weights[: len(self._costs)] @ self._costs[:, each])
            kept = [self._columns[each] for each in among]
            costs, cells = self._costs[:, among], self.grid.cells[self._taught][:, kept]
            # Avoiding a choice with no valid result is always worth a leaf, however small the workload's weight.
            least = 2 * self._least_gain / self._weights[: len(costs), None]
            costs = np.where(cells == Cell.OK, costs, np.maximum(costs, least))
            first_allowed = np.take_along_axis(costs, (cells != Cell.EXCLUDED).argmax(axis=1)[:, None], axis=1)
            costs = np.vstack([np.where(cells == Cell.EXCLUDED, first_allowed, costs), self._estimates[:, among]])
            self._fits[keep] = Fit(
                kept, fit_tree(self.tests, self._fitted_answers, costs, self._weights, self._least_gain)
            )
        return self._fits[keep]

    def choices(self, keep: int, places: Rows) -> Rows:
        """Returns the grid's column that the fitted tree chooses for each of these workloads."""
        fit = self.fit(keep)
        chosen, allowed = fit.tree.choices(self._answers, places), self.grid.cells[places][:, fit.kept] != Cell.EXCLUDED
        columns: Rows = np.array(fit.kept)[np.where(allowed[np.arange(len(places)), chosen], chosen, allowed.argmax(1))]
        return columns


def forecasts(
    grid: Grid, axes: list[features.Axis], weights: Floats, keeps: list[int], worst: Floats
) -> list[Forecast]:
    """Forecasts by cross-validation, choosing the kept configurations afresh in each fold.

    `worst` is the share of the optimum that each workload's worst valid configuration reaches.
    """
    count = len(grid.workloads)
    if count < 2:
        return [Forecast(keep, None, 0) for keep in keeps]
    folds = min(count, FOLDS_OF_FEW if count <= FEW_WORKLOADS else FOLDS)
    fold_of, chosen = np.random.default_rng(0).permutation(count) % folds, np.zeros((len(keeps), count), np.intp)
    for fold in range(folds):
        learner = Learner(grid, axes, weights, np.flatnonzero(fold_of != fold), max(keeps))
        left_out = np.flatnonzero(fold_of == fold)
        chosen[:, left_out] = [learner.choices(keep, left_out) for keep in keeps]
    found = []
    for keep, columns in zip(keeps, chosen, strict=True):
        cells, shares = grid.cells[np.arange(count), columns], grid.shares[np.arange(count), columns]
        known, has_failed = cells >= Cell.OK, cells > Cell.OK
        can_tell = weights[known].sum() >= LEAST_KNOWN * weights.sum()
        share = mean_share(np.where(has_failed, worst, shares)[known], weights[known]) if can_tell else None
        found.append(Forecast(keep, share, int(has_failed.sum())))
    return found


def mean_share(shares: Floats, weights: Floats) -> float:
    return float(np.exp(np.average(np.log(shares), weights=weights)))
