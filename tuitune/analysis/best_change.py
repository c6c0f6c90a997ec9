"""How one workload's best changed between two runs, and how sure that is."""

import math
from dataclasses import dataclass

import numpy as np

from tuitune.model.candidate import Status
from tuitune.model.columns import Floats
from tuitune.model.method import method_of
from tuitune.model.samples import DEVIATIONS_PER_MAD
from tuitune.model.table import Table
from tuitune.model.text import count_of
from tuitune.model.verdict import Outcome, Verdict

# The half-width of a change's interval, in standard deviations.
BEST_LIMIT = 2.0
# A change smaller than this is rounding.
MIN_NOISE = 1e-3
MAX_NOISE = 10.0
# How much a machine's speed may change between two runs without either run detecting it, as a fraction.
UNSEEN_DRIFT = 0.15
# A time that tuitune did not measure itself may come from a steadier device, so its drift is capped at this many
# standard deviations.
DRIFT_PER_DEVIATION = 5.0
_SAME_CODE = "both runs have the same code for it, so the machine may have changed"
_CLOCKS_DIFFER = "the runs were measured in different ways: only one reports a time of its own"


@dataclass(frozen=True)
class BestChange:
    old: Verdict
    new: Verdict
    # How much worse the objective is, as a share of its old value: 0.2 is 20%, and below 0 is better.
    worse_by: float = math.nan
    # The range that the true `worse_by` lies in, given the noise and the machine's drift.
    interval: tuple[float, float] = (-math.inf, math.inf)
    # Whether each run's best is neither the other run's best nor tied with it.
    winner_changed: bool = False
    # Why the two values cannot be compared at all.
    doubt: str = ""
    # Why a worse value would not prove a regression. A value that is no worse still passes.
    excuse: str = ""
    # Whether the new run has the old best with the same binary and inputs, as far as the runs record them.
    same_code: bool = False
    # Whether only the machine can have caused a change: the code is the same, and tuitune's own timer measured it.
    is_drift: bool = False
    # Whether the new best is better only by value: the old run ranked the very same code, on tuitune's own timer.
    is_old_code: bool = False
    # Whether timing both bests again, as `compare --race` does, could decide the comparison.
    can_race: bool = False
    # The number of rounds in that race, or 0 if there was none.
    rounds: int = 0

    @property
    def noise(self) -> float:
        """The largest change in this direction that noise and drift could explain."""
        low, high = self.interval
        if self.worse_by > 0:
            return math.inf if self.excuse else self.worse_by - low
        return high - self.worse_by

    def is_worse_than(self, percent: float) -> bool:
        return not self.doubt and not self.excuse and self.interval[0] > percent / 100

    def is_within(self, percent: float) -> bool:
        return not self.doubt and self.interval[1] <= percent / 100


def unresolved_excuse(new: Verdict) -> str:
    return f"the new run has {count_of(len(new.unresolved), 'unresolved candidate')}" if new.unresolved else ""


def measured_change(
    tables: tuple[Table, Table], both: tuple[Verdict, Verdict], deviation: float, twin: int | None, unlike: str
) -> BestChange:
    """Returns the change between two verdicts that each have a best.

    `deviation` is the standard deviation of the difference between two measurements of one candidate, used if a run has
    no finals. `twin` is the new run's row with the old best's parameters. `unlike` says how the runs' machines or
    timers differ.
    """
    (old, new), (was, now) = tables, both
    assert was.best is not None and now.best is not None and was.value is not None and now.value is not None
    outcomes = _outcome_of(old, was), _outcome_of(new, now)
    noises = [noise for noise in map(noise_of, tables, both) if noise is not None]
    # This is not divided by the number of rounds, because a difference between two runs does not average out.
    deviation = math.hypot(*noises) if len(noises) == 2 else max(deviation, spread_of(old, new, was.best, now.best))
    moves = [abs(math.log(each.drift[1] / each.drift[0])) for each in outcomes if each and each.drift]
    seen = BEST_LIMIT * min(deviation, MAX_NOISE) + max(moves, default=0.0)
    # Without finals, a deviation of 0 does not prove a time exact: an export has no samples, and a slow kernel may have
    # just one.
    is_noisy = deviation > 0 or new.ranked_by.name == "time_s"
    by_our_clock = is_noisy and _is_clocked(old, was.best) and _is_clocked(new, now.best)
    same_code = twin is not None and _is_same_code(old, was.best, new, twin)
    unseen = math.log1p(UNSEEN_DRIFT if by_our_clock else min(UNSEEN_DRIFT, DRIFT_PER_DEVIATION * deviation))
    objective = new.ranked_by

    def moved(reach: float) -> float:
        """Returns what the change would be if the new value were worse by a factor of exp(`reach`)."""
        assert was.value is not None and now.value is not None
        return objective.change(was.value, now.value * math.exp(reach * np.sign(objective.loss(now.value))))

    old_top, new_top = (
        list(map(old.params_of, (was.best, *was.tied))),
        list(map(new.params_of, (now.best, *now.tied))),
    )
    is_exact = len(noises) == 2 and not deviation
    knows_clocks = old.made_from[was.best] and new.made_from[now.best]
    clocks_differ = bool(knows_clocks and old.reported_time[was.best] != new.reported_time[now.best])
    is_export = any(table.facts.about.exported_method for table in tables)
    is_equal = (was.value, old_top) == (now.value, new_top) and noises[:1] == noises[1:]
    if is_export and is_equal and not (unlike or clocks_differ):
        # Values that agree to the last digit are the same measurement: a run is being compared with its own export.
        return BestChange(*both, worse_by=0.0, interval=(0.0, 0.0))
    is_drift = by_our_clock and same_code and not now.unresolved
    # The old run had the new best's code too, and found it no faster than its own best.
    is_old_code = by_our_clock and moved(0.0) < 0 and _was_ranked_before(old, was.best, new, now.best)
    return BestChange(
        *both,
        worse_by=moved(0.0),
        # Drift can also hide a slowdown, unless the code is the same and so cannot have slowed down.
        interval=(moved(-seen - unseen), moved(seen + unseen * (by_our_clock and not same_code))),
        winner_changed=old_top[0] not in new_top and new_top[0] not in old_top,
        doubt=_CLOCKS_DIFFER if clocks_differ else "" if is_exact else unlike,
        excuse=unresolved_excuse(now) or (_SAME_CODE if is_drift else ""),
        same_code=same_code,
        is_drift=is_drift,
        is_old_code=is_old_code,
        can_race=not clocks_differ,
    )


def noise_of(table: Table, verdict: Verdict) -> float | None:
    """Returns how much the best varied between the rounds of its finals, or None without finals."""
    return outcome.noise if (outcome := _outcome_of(table, verdict)) else None


def _outcome_of(table: Table, verdict: Verdict) -> Outcome | None:
    return (
        table.facts.outcomes.get(int(table.workload[verdict.best]))
        if verdict.best is not None and verdict.rounds
        else None
    )


def spread_of(old: Table, new: Table, old_row: int, new_row: int) -> float:
    """Returns the relative spread of the difference between two rows, estimated from their own samples."""
    return math.hypot(*np.nan_to_num([old.spread[old_row], new.spread[new_row]]))


def scatter_of(log_changes: Floats) -> float:
    """Returns a robust standard deviation of the candidates' changes, around the change that they share."""
    return DEVIATIONS_PER_MAD * float(np.median(np.abs(log_changes - np.median(log_changes))))


def _is_clocked(table: Table, row: int) -> bool:
    about = table.facts.about
    is_ours = about.source == "tuitune" or method_of(about).timer_version > 0
    return is_ours and not table.reported_time[row] and math.isfinite(table.time_s[row])


def _was_ranked_before(old: Table, old_best: int, new: Table, new_best: int) -> bool:
    rows = old.ranked_among(old.rows_of(int(old.workload[old_best])))
    same_binary = rows[(old.key[rows] == new.key[new_best]) & (old.key[rows] != 0)]
    return any(_is_same_code(old, row, new, new_best) for row in same_binary.tolist())


def _is_same_code(old: Table, old_row: int, new: Table, new_row: int) -> bool:
    before, after = old.made_from[old_row], new.made_from[new_row]
    if before is None or after is None or new.status_of(new_row) is not Status.OK:
        return False
    # Compare the binaries where they are known, since different sources can build the same one.
    same_build = old.key[old_row] == new.key[new_row] if old.key[old_row] else before.build == after.build
    return bool(same_build) and before.measure == after.measure
