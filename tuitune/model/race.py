"""The finals: who is admitted, who drops out after each round, and what the result is.

A round gives one number a finalist, whatever the number of calls behind it. Finalists are compared by
their differences within rounds, which drift mostly cancels out of.
"""

import math
import random
from collections.abc import Mapping, Sequence

import numpy as np

from tuitune.model.columns import Floats, Rows
from tuitune.model.objective import Objective
from tuitune.model.samples import spread
from tuitune.model.verdict import Outcome, Standing

# The chance that an interval ever misses the true difference, however often it is looked at.
ALPHA = 0.05
# The precision of the mixture's prior on the effect. Lower finds large gaps sooner, and small ones later.
PRIOR_PRECISION = 0.3
MIN_ROUNDS = 5
# An objective that gives the sweep's value this many times more is taken to be exact.
EXACT_ROUNDS = 2
# A sweep's one measurement can be this far off through drift alone.
ADMISSION_WINDOW = 0.5
MIN_FINALISTS = 4
# In deviations. One preempted measurement would otherwise widen an interval for good.
OUTLIER_LIMIT = 3.0
DEVIATIONS_PER_MAD = 1.4826


def admit(rows: Rows, loss: Floats, most: int, drift: float = 0.0) -> list[int]:
    """The leaders of the sweep, best first. `loss` goes with `rows`; `drift` is a share."""
    order = np.argsort(loss, kind="stable")[:most]
    if not len(order):
        return []
    best = loss[order[0]]
    near = loss[order] <= best + (ADMISSION_WINDOW + drift) * abs(best)
    near[:MIN_FINALISTS] = True
    admitted: list[int] = rows[order[near]].tolist()
    return admitted


def radius(differences: Floats) -> float:
    """Half the width of an interval for the mean that holds at every sample size at once.

    It inverts the scale-invariant mixture martingale for the t-test (Lai, 1976).
    """
    count = len(differences)
    total = count + PRIOR_PRECISION
    level = (ALPHA**2 * PRIOR_PRECISION / total) ** (1 / count)
    if level * total <= PRIOR_PRECISION:
        return math.inf
    return math.sqrt(float(np.var(differences)) * total * (1 - level) / (level * total - PRIOR_PRECISION))


def _without_outliers(scores: Floats) -> Floats:
    """Pulls in each score that is far from what its round and its finalist predict."""
    if len(scores) < MIN_ROUNDS or scores.shape[1] < 2:
        return scores
    levels = np.median(scores, axis=0)
    expected = np.median(scores - levels, axis=1, keepdims=True)
    expected = expected + np.median(scores - expected, axis=0)
    residuals = scores - expected
    # A median leaves exact zeros behind, which say nothing of the noise.
    sizes = np.abs(residuals)[np.abs(residuals) > 1e-12]
    limit = OUTLIER_LIMIT * DEVIATIONS_PER_MAD * np.median(sizes) if len(sizes) else 0.0
    cleaned: Floats = expected + np.clip(residuals, -limit, limit)
    return cleaned


class Race:
    def __init__(
        self, sweep: Mapping[int, float], baseline: int | None, objective: Objective, margin: float, seed: int
    ) -> None:
        """`sweep` has each finalist's value from the sweep. The baseline is measured to the end."""
        self.rounds = 0
        self.measurements = 0
        self._sweep = sweep
        self._baseline = baseline
        self._objective = objective
        self._margin = margin
        self._random = random.Random(seed)
        self._values: dict[int, list[float]] = {finalist: [] for finalist in sorted(sweep)}
        self._standings: dict[int, Standing] = {}
        self._dropped: dict[int, int] = {}
        self._exact = True
        self._ratios = True

    def next_round(self) -> list[int]:
        entrants = self._entrants()
        self._random.shuffle(entrants)
        return entrants

    def record(self, values: Mapping[int, float]) -> None:
        self.rounds += 1
        self.measurements += len(values)
        for finalist, value in values.items():
            self._values[finalist].append(value)
            self._exact &= value == self._sweep[finalist]
            self._ratios &= value > 0
        entrants = self._entrants()
        scores = _without_outliers(self._scores(entrants))
        means = dict(zip(entrants, scores.mean(axis=0), strict=True))
        self.leader = min(self._racing(), key=lambda finalist: (means[finalist], finalist))
        for index, finalist in enumerate(entrants):
            self._judge(finalist, scores[:, index] - scores[:, entrants.index(self.leader)])

    @property
    def is_settled(self) -> bool:
        if self._exact or self.rounds < MIN_ROUNDS:
            return self._exact and self.rounds >= EXACT_ROUNDS
        intervals = [self._standings[finalist].interval for finalist in self._racing() if finalist != self.leader]
        return all(interval is not None and interval[1] <= self._margin for interval in intervals)

    def standings(self) -> list[Standing]:
        def place(standing: Standing) -> tuple[bool, bool, float]:
            return standing.id != self.leader, standing.id in self._dropped, standing.behind

        return sorted(self._standings.values(), key=place)

    def outcome(self) -> Outcome:
        """In a tie, `best` is the one with the best mean in the finals, and the earliest among equals."""
        tied = [standing.id for standing in self.standings()[1:] if standing.id not in self._dropped]
        outcome = Outcome(
            kind="tie" if tied else "winner",
            best=self.leader,
            tied=tied,
            value=self._standings[self.leader].value,
            noise=spread(self._values[self.leader]),
            rounds=self.rounds,
            measurements=self.measurements,
        )
        if self._baseline is None:
            return outcome
        baseline = self._standings[self._baseline]
        if self._baseline not in self._dropped:
            outcome.kind, outcome.best, outcome.value, outcome.tied = (
                "baseline",
                baseline.id,
                baseline.value,
                [],
            )
            outcome.speedup = 1.0 if self._ratios else None
        elif self._ratios:
            outcome.speedup = 1 + baseline.behind
            if baseline.interval:
                outcome.speedup_interval = (1 + baseline.interval[0], 1 + baseline.interval[1])
        return outcome

    def _racing(self) -> list[int]:
        return [finalist for finalist in self._values if finalist not in self._dropped]

    def _entrants(self) -> list[int]:
        return [each for each in self._values if each not in self._dropped or each == self._baseline]

    def _scores(self, entrants: Sequence[int]) -> Floats:
        """A row a round, lower better, and in units where a small difference is a share."""
        values = np.array([self._values[finalist] for finalist in entrants]).T
        if self._ratios:
            values = np.log(values)
        scores: Floats = self._objective.loss(values)
        if self._ratios:
            return scores
        return scores / (abs(float(scores.mean(axis=0).min())) or float(np.abs(scores).mean()) or 1.0)

    def _judge(self, finalist: int, differences: Floats) -> None:
        mean = float(differences.mean())
        reach = radius(differences) if not self._exact else 0.0 if self.rounds >= EXACT_ROUNDS else math.inf
        behind, low, high = (
            math.expm1(min(bound, 700.0)) if self._ratios else bound for bound in (mean, mean - reach, mean + reach)
        )
        if low > 0 and behind > self._margin + 1e-12:
            self._dropped.setdefault(finalist, self.rounds)
        else:
            # Only the baseline is still measured once it is out, and later rounds can bring it back.
            self._dropped.pop(finalist, None)
        self._standings[finalist] = Standing(
            finalist,
            float(np.median(self._values[finalist])),
            behind,
            (low, high) if math.isfinite(reach) else None,
            self._dropped.get(finalist),
        )
