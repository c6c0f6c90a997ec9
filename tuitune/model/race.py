"""The finals: who is admitted, who drops out after each round, and what the result is.

A round gives one number a finalist, whatever the number of calls behind it. Finalists are compared by
their differences within rounds, which drift mostly cancels out of.
"""

import math
import random
import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from tuitune.model.columns import Floats, Mask, Rows
from tuitune.model.cost import COSTLY_CALL_S, FAR_BEHIND, SLOW_CALL_S
from tuitune.model.drift import shared_move
from tuitune.model.objective import Objective
from tuitune.model.samples import DEVIATIONS_PER_MAD, spread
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
# The window starts no further ahead of the second best than this share.
FREAK_LEAD = 0.15
MIN_FINALISTS = 4
# In deviations. One preempted measurement would otherwise widen an interval for good.
OUTLIER_LIMIT = 3.0
# In a tie, the most that luck alone may put the leader so far ahead that it is chosen out of turn, as a chance.
# Lower gives steadier choices among noisy equals, and passes over more leads that are real.
LUCKY_LEAD = 0.15
ROUNDING = 1e-12
# Before MIN_ROUNDS, a costly finalist is out if its best value is behind the leader's worst by a plain gap. That is
# this logarithm over the number of rounds, which after one is more than a machine drifts, and so many times the noise.
PLAIN_GAP = 0.35
PLAIN_GAP_IN_RANGES = 3.0
# Two or three values can agree by luck, so their noise is taken to be at least this share.
LEAST_EARLY_NOISE = 0.02


def admit(rows: Rows, loss: Floats, most: int, drift: float = 0.0, costly: Mask | None = None) -> list[int]:
    """The leaders of the sweep, best first. `loss` and `costly` go with `rows`; `drift` is a share."""
    order = np.argsort(loss, kind="stable")[:most]
    if not len(order):
        return []
    # One freak measurement must not shut out those that are close to the rest.
    second = loss[order[:2][-1]]
    best = max(loss[order[0]], second - FREAK_LEAD * abs(second))
    near = loss[order] <= best + (ADMISSION_WINDOW + drift) * abs(best)
    near[:MIN_FINALISTS] |= True if costly is None else ~costly[order[:MIN_FINALISTS]]
    near[:2] = True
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


def without_outliers(scores: Floats) -> Floats:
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
        """`sweep` has the finalists in the study's order, each with its value. The baseline is measured to the end."""
        self.rounds = 0
        self.measurements = 0
        self._sweep = sweep
        self._baseline = baseline
        self._objective = objective
        self._margin = margin
        self._random = random.Random(seed)
        self._values: dict[int, list[float]] = {finalist: [] for finalist in sorted(sweep)}
        self._places = {finalist: place for place, finalist in enumerate(sweep)}
        self._latest_scores: dict[int, Floats] = {}
        self._standings: dict[int, Standing] = {}
        self._dropped: dict[int, int] = {}
        self._exact = True
        self._ratios = True
        # What one call of each finalist costs, for those whose sweep was on this device. The others count as cheap.
        self.calls_s: dict[int, float] = {}
        self._plainly_out: set[int] = set()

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
        scores = without_outliers(self._scores(entrants))
        means = dict(zip(entrants, scores.mean(axis=0), strict=True))
        self._latest_scores = dict(zip(entrants, scores.T, strict=True))
        self.leader = min(self._racing(), key=lambda finalist: (means[finalist], self._places[finalist]))
        for finalist in entrants:
            self._judge(finalist)
        for finalist in filter(self._is_plainly_behind, entrants if self.rounds < MIN_ROUNDS else ()):
            self._plainly_out.add(finalist)
            self._dropped.setdefault(finalist, self.rounds)
            self._judge(finalist)

    @property
    def is_settled(self) -> bool:
        if self.rounds and len(self._entrants()) == 1 and self._is_slow(self.leader):
            return True
        if self._exact or self.rounds < MIN_ROUNDS:
            return self._exact and self.rounds >= EXACT_ROUNDS
        intervals = [self._standings[finalist].interval for finalist in self._racing() if finalist != self.leader]
        return all(interval is not None and interval[1] <= self._margin for interval in intervals)

    def standings(self) -> list[Standing]:
        def place(standing: Standing) -> tuple[bool, bool, float]:
            return standing.id != self.leader, standing.id in self._dropped, standing.behind

        return sorted(self._standings.values(), key=place)

    def outcome(self) -> Outcome:
        baseline = self._baseline
        racing = [standing.id for standing in self.standings() if standing.id not in self._dropped]
        best = baseline if baseline is not None and baseline in racing else self._first_among_equals(racing)
        others = [finalist for finalist in racing if finalist != best]
        outcome = Outcome(
            kind="baseline" if best == baseline else "tie" if others else "winner",
            best=best,
            value=self._standings[best].value,
            noise=self._noise_of(best),
            rounds=self.rounds,
            measurements=self.measurements,
        )
        if best == baseline:
            outcome.speedup = 1.0 if self._ratios else None
            outcome.undecided = [rival for rival in others if self._behind(best, rival)[2] > self._margin + ROUNDING]
            return outcome
        outcome.tied = others
        if baseline is not None and self._ratios:
            behind, low, high = self._behind(baseline, best)
            outcome.speedup = 1 + behind
            outcome.speedup_interval = (1 + low, 1 + high) if math.isfinite(high) else None
        return outcome

    def drift(self, since_sweep: bool) -> tuple[float, float] | None:
        """The leader's value before and after a move that the finalists shared, in the rounds or since the sweep."""
        # The leader may have run its last rounds alone, where a move is harder to tell from its own noise.
        for rounds in sorted(map(len, self._values.values()), reverse=True)[:2]:
            stayers = [finalist for finalist, values in self._values.items() if len(values) >= rounds]
            series = np.array([[self._sweep[each]] * since_sweep + self._values[each][:rounds] for each in stayers])
            if move := shared_move(series, stayers.index(self.leader)):
                return move
        return None

    def _first_among_equals(self, tied: list[int]) -> int:
        """The study's order decides, since luck orders the means anew in each run. `tied` begins with the leader."""
        if self._exact or len(tied) == 1:
            return self.leader
        if self._leads_by_more_than_luck(tied[1:]):
            tied = [finalist for finalist in tied if self._standings[finalist].behind <= self._margin / 2]
        if (baseline := self._baseline) is not None:
            tied = [each for each in tied if each == self.leader or self._behind(baseline, each)[0] > self._margin]
        return min(tied, key=self._places.__getitem__)

    def _leads_by_more_than_luck(self, rivals: list[int]) -> bool:
        """Over the rivals as a group, which shows sooner than a lead over each of them does."""
        scores = self._latest_scores
        leads = np.mean([scores[rival] for rival in rivals], axis=0) - scores[self.leader]
        # Any of them could have been the lucky one.
        deviations = -statistics.NormalDist().inv_cdf(LUCKY_LEAD / (len(rivals) + 1))
        return bool(leads.mean() > max(deviations * leads.std(ddof=1) / math.sqrt(len(leads)), self._margin))

    def _is_slow(self, finalist: int) -> bool:
        return self.calls_s.get(finalist, 0.0) > SLOW_CALL_S

    def _all_scores(self, finalist: int) -> Floats:
        """With the sweep's."""
        scores: Floats = self._objective.loss(np.log([self._sweep[finalist], *self._values[finalist]]))
        return scores

    def _is_plainly_behind(self, finalist: int) -> bool:
        if self.calls_s.get(finalist, 0.0) <= COSTLY_CALL_S or self.leader not in self.calls_s:
            return False
        if not self._ratios or min(self._sweep[finalist], self._sweep[self.leader]) <= 0:
            return False
        own, leaders = self._all_scores(finalist), self._all_scores(self.leader)
        noise = max(np.ptp(own), np.ptp(leaders))
        least = max(PLAIN_GAP / self.rounds, min(PLAIN_GAP_IN_RANGES * noise, math.log(FAR_BEHIND)))
        return bool(own.min() - leaders.max() > max(least, math.log1p(self._margin)))

    def _noise_of(self, finalist: int) -> float | None:
        values = self._values[finalist]
        if self.rounds >= MIN_ROUNDS or not self._is_slow(finalist) or (self._exact and len(values) > 1):
            return spread(values)
        return max(float(np.ptp([self._sweep[finalist], *values])) / (abs(values[0]) or 1.0), LEAST_EARLY_NOISE)

    def _racing(self) -> list[int]:
        return [finalist for finalist in self._values if finalist not in self._dropped]

    def _entrants(self) -> list[int]:
        baseline = self._baseline
        stays = baseline is not None and not (baseline in self._plainly_out and self._is_slow(baseline))
        return [each for each in self._values if each not in self._dropped or (each == baseline and stays)]

    def _scores(self, entrants: Sequence[int]) -> Floats:
        """A row a round, lower better, and in units where a small difference is a share."""
        values = np.array([self._values[finalist] for finalist in entrants]).T
        if self._ratios:
            values = np.log(values)
        scores: Floats = self._objective.loss(values)
        if self._ratios:
            return scores
        return scores / (abs(float(scores.mean(axis=0).min())) or float(np.abs(scores).mean()) or 1.0)

    def _behind(self, finalist: int, other: int) -> tuple[float, float, float]:
        """How much worse the finalist is than the other, as a share, and the two ends of the interval."""
        if {finalist, other} <= self._latest_scores.keys():
            differences = self._latest_scores[finalist] - self._latest_scores[other]
        else:
            # A slow baseline has left, so only the first rounds have both.
            shared = min(len(self._values[each]) for each in (finalist, other))
            differences = self._all_scores(finalist)[1 : shared + 1] - self._all_scores(other)[1 : shared + 1]
        mean = float(differences.mean())
        reach = radius(differences) if not self._exact else 0.0 if self.rounds >= EXACT_ROUNDS else math.inf
        behind, low, high = (
            math.expm1(min(bound, 700.0)) if self._ratios else bound for bound in (mean, mean - reach, mean + reach)
        )
        return behind, low, high if math.isfinite(reach) else math.inf

    def _judge(self, finalist: int) -> None:
        behind, low, high = self._behind(finalist, self.leader)
        if low > 0 and behind > self._margin + ROUNDING:
            self._dropped.setdefault(finalist, self.rounds)
        elif finalist not in self._plainly_out or self.rounds >= MIN_ROUNDS:
            # Only the baseline is still measured once it is out, and later rounds can bring it back.
            self._dropped.pop(finalist, None)
        self._standings[finalist] = Standing(
            finalist,
            float(np.median(self._values[finalist])),
            behind,
            (low, high) if math.isfinite(high) else None,
            self._dropped.get(finalist),
        )


def paired_change(old: Floats, new: Floats, objective: Objective) -> tuple[float, float, float]:
    """How much worse `new` is than `old` round by round, as a share of the old value, and the ends of its interval."""
    ratios = bool((old > 0).all() and (new > 0).all())
    scores = np.stack([old, new], axis=1)
    scores = without_outliers(np.log(scores) if ratios else scores / (abs(float(old.mean())) or 1.0))
    differences = scores[:, 1] - scores[:, 0]
    mean, reach = float(differences.mean()), radius(differences)
    middle, *ends = (
        objective.loss(math.expm1(min(bound, 700.0)) if ratios else bound)
        for bound in (mean, mean - reach, mean + reach)
    )
    return middle, min(ends), max(ends)
