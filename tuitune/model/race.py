"""The statistics of the finals: who is admitted, who is eliminated after each round, and what the result is.

A round gives one value for each finalist, however many calls it took. Finalists are compared by their differences
within each round, which cancels most drift.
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

# The probability that an interval ever excludes the true difference, however many rounds it is checked in.
ALPHA = 0.05
# The precision of the mixture's prior on the effect. Lower finds large gaps sooner, and small ones later.
PRIOR_PRECISION = 0.3
MIN_ROUNDS = 5
# With fewer, `radius` is infinite, and so no gap could ever be shown.
ROUNDS_FOR_AN_INTERVAL = 4
# An objective that repeats the sweep's value exactly in this many rounds is taken to be deterministic.
EXACT_ROUNDS = 2
# Rows within this share of the best are admitted, since drift alone can shift a sweep's measurement that far.
ADMISSION_WINDOW = 0.5
# The admission window is measured from at most this share ahead of the second best, in case the best is an outlier.
FREAK_LEAD = 0.15
MIN_FINALISTS = 4
# In standard deviations. Without clipping, one preempted measurement would widen an interval permanently.
OUTLIER_LIMIT = 3.0
# A tie normally names the finalist that is first in study order, unless the leader is clearly ahead. This is the
# highest accepted probability that such a lead is only luck. A lower value gives steadier choices among noisy equals,
# but ignores more real leads.
LUCKY_LEAD = 0.15
ROUNDING = 1e-12
# Before MIN_ROUNDS, a finalist with long calls is eliminated if its best value is clearly behind the leader's worst.
# The gap, as a log ratio, must exceed PLAIN_GAP divided by the number of rounds, which after one round is more than a
# machine drifts. It must also exceed PLAIN_GAP_IN_RANGES times the range of either's values.
PLAIN_GAP = 0.35
PLAIN_GAP_IN_RANGES = 3.0
# Two or three values can agree by luck, so their noise is taken to be at least this share.
LEAST_EARLY_NOISE = 0.02


def admit(rows: Rows, loss: Floats, most: int, drift: float = 0.0, costly: Mask | None = None) -> list[int]:
    """Returns the leaders of the sweep, best first. `loss` and `costly` parallel `rows`, and `drift` is a share."""
    order = np.argsort(loss, kind="stable")[:most]
    if not len(order):
        return []
    # One freakishly good measurement must not exclude the rows that are close to the second best.
    second = loss[order[:2][-1]]
    best = max(loss[order[0]], second - FREAK_LEAD * abs(second))
    near = loss[order] <= best + (ADMISSION_WINDOW + drift) * abs(best)
    near[:MIN_FINALISTS] |= True if costly is None else ~costly[order[:MIN_FINALISTS]]
    near[:2] = True
    admitted: list[int] = rows[order[near]].tolist()
    return admitted


def radius(differences: Floats) -> float:
    """Returns the half-width of a confidence sequence for the mean: an interval that holds at all sample sizes at once.

    It inverts the scale-invariant mixture martingale for the t-test (Lai, 1976).
    """
    count = len(differences)
    total = count + PRIOR_PRECISION
    level = (ALPHA**2 * PRIOR_PRECISION / total) ** (1 / count)
    if level * total <= PRIOR_PRECISION:
        return math.inf
    return math.sqrt(float(np.var(differences)) * total * (1 - level) / (level * total - PRIOR_PRECISION))


def without_outliers(scores: Floats) -> Floats:
    """Clips each score that is far from what the medians of its round and its finalist predict."""
    if len(scores) < MIN_ROUNDS or scores.shape[1] < 2:
        return scores
    levels = np.median(scores, axis=0)
    expected = np.median(scores - levels, axis=1, keepdims=True)
    expected = expected + np.median(scores - expected, axis=0)
    residuals = scores - expected
    # Subtracting a median leaves exact zeros, which say nothing about the noise.
    sizes = np.abs(residuals)[np.abs(residuals) > 1e-12]
    limit = OUTLIER_LIMIT * DEVIATIONS_PER_MAD * np.median(sizes) if len(sizes) else 0.0
    cleaned: Floats = expected + np.clip(residuals, -limit, limit)
    return cleaned


class Race:
    def __init__(
        self, sweep: Mapping[int, float], baseline: int | None, objective: Objective, margin: float, seed: int
    ) -> None:
        """`sweep` maps the finalists, in study order, to their sweep values.

        The baseline is measured in every round.
        """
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
        # The time of one call, for the finalists whose sweep ran on this device. The others count as cheap.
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
        """Returns the leader's value before and after a drift that the finalists shared, or None.

        With `since_sweep`, the sweep's values count as a first round.
        """
        # Also try the rounds that two finalists shared. If the leader ran alone, drift is harder to tell from noise.
        for rounds in sorted(map(len, self._values.values()), reverse=True)[:2]:
            stayers = [finalist for finalist, values in self._values.items() if len(values) >= rounds]
            series = np.array([[self._sweep[each]] * since_sweep + self._values[each][:rounds] for each in stayers])
            if move := shared_move(series, stayers.index(self.leader)):
                return move
        return None

    def _first_among_equals(self, tied: list[int]) -> int:
        """Picks one of the tied finalists by study order, as their means differ by luck.

        `tied` starts with the leader.
        """
        if self._exact or len(tied) == 1:
            return self.leader
        if self._leads_by_more_than_luck(tied[1:]):
            tied = [finalist for finalist in tied if self._standings[finalist].behind <= self._margin / 2]
        if (baseline := self._baseline) is not None:
            tied = [each for each in tied if each == self.leader or self._behind(baseline, each)[0] > self._margin]
        return min(tied, key=self._places.__getitem__)

    def _leads_by_more_than_luck(self, rivals: list[int]) -> bool:
        """Tests the leader against the rivals' mean, which shows a real lead sooner than testing against each rival."""
        scores = self._latest_scores
        leads = np.mean([scores[rival] for rival in rivals], axis=0) - scores[self.leader]
        # Correct for multiple comparisons: any of the finalists could have led by luck.
        deviations = -statistics.NormalDist().inv_cdf(LUCKY_LEAD / (len(rivals) + 1))
        return bool(leads.mean() > max(deviations * leads.std(ddof=1) / math.sqrt(len(leads)), self._margin))

    def _is_slow(self, finalist: int) -> bool:
        return self.calls_s.get(finalist, 0.0) > SLOW_CALL_S

    def _all_scores(self, finalist: int) -> Floats:
        """Returns the finalist's score in the sweep, followed by its score in each round."""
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
        """Returns the scores, with one row for each round. Lower is better, and a difference of 0.01 is about 1%."""
        values = np.array([self._values[finalist] for finalist in entrants]).T
        if self._ratios:
            values = np.log(values)
        scores: Floats = self._objective.loss(values)
        if self._ratios:
            return scores
        return scores / (abs(float(scores.mean(axis=0).min())) or float(np.abs(scores).mean()) or 1.0)

    def _behind(self, finalist: int, other: int) -> tuple[float, float, float]:
        """Returns how much worse the finalist is than the other, as a share, and the two ends of the interval."""
        if {finalist, other} <= self._latest_scores.keys():
            differences = self._latest_scores[finalist] - self._latest_scores[other]
        else:
            # A slow baseline is no longer measured once it is eliminated, so only the first rounds have both values.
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
            # The baseline is still measured after it is eliminated, so later rounds can bring it back.
            self._dropped.pop(finalist, None)
        self._standings[finalist] = Standing(
            finalist,
            float(np.median(self._values[finalist])),
            behind,
            (low, high) if math.isfinite(high) else None,
            self._dropped.get(finalist),
        )


def paired_change(old: Floats, new: Floats, objective: Objective) -> tuple[float, float, float]:
    """Returns how much worse `new` is than `old` in paired rounds, as a share of `old`, and the interval's ends."""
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
