"""What changed between two runs, and whether that passes a gate."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from tuitune.analysis.best_change import (
    MAX_NOISE,
    MIN_NOISE,
    BestChange,
    measured_change,
    noise_of,
    scatter_of,
    spread_of,
)
from tuitune.analysis.progress import why_unfinished
from tuitune.analysis.run_differences import differing_facts, unlike_methods, unlike_timings
from tuitune.model.candidate import FAILED, Params, Status, Workload, point_key, workload_key
from tuitune.model.columns import Rows
from tuitune.model.conclusions import rows_by_workload, verdicts
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_point
from tuitune.model.verdict import Verdict

# In standard deviations. Many candidates are compared, so this is stricter than the limit for a best.
CANDIDATE_LIMIT = 3.0
MIN_PAIRS_FOR_NOISE = 5


@dataclass(frozen=True)
class Change:
    """One candidate that both runs have."""

    workload: Workload
    params: Params
    old_id: int
    new_id: int
    # How much worse the objective is, as a share of its old value: 0.2 is 20%, and below 0 is better.
    worse_by: float = math.nan
    cause: str = ""


@dataclass
class Comparison:
    matched: int = 0
    only_old: int = 0
    only_new: int = 0
    newly_failing: list[Change] = field(default_factory=list)
    mended: list[Change] = field(default_factory=list)
    slower: list[Change] = field(default_factory=list)
    faster: list[Change] = field(default_factory=list)
    bests: list[BestChange] = field(default_factory=list)
    # Workloads that only the old run has, and those that only the new one has.
    dropped_workloads: list[Workload] = field(default_factory=list)
    added_workloads: list[Workload] = field(default_factory=list)
    # Workloads with no valid candidate in the finished new run, which had a best in the old run or were not in it.
    broken_workloads: list[Workload] = field(default_factory=list)
    # Why no best of these runs can be compared.
    doubt: str = ""
    # Each fact that differs, with its old and its new value.
    environment: dict[str, tuple[str, str]] = field(default_factory=dict)

    def regressions(self, percent: float) -> list[str]:
        """Lists the proven regressions. An empty list does not prove that there are none: see `doubts`."""
        reasons = [f"{len(self.newly_failing):,} newly failing"] if self.newly_failing else []
        reasons += [f"no candidate{_of(workload)} is valid" for workload in self.broken_workloads]
        worse = [best for best in self.bests if best.is_worse_than(percent)]
        return reasons + [f"the best{_of(best.new.workload)} is {best.worse_by:.1%} worse" for best in worse]

    def doubts(self, percent: float) -> list[str]:
        """Lists the reasons why the runs prove neither a regression of over `percent` nor its absence."""
        reasons = [self.doubt] if self.doubt else []
        reasons += [f"the new run lacks {format_point(each)}" for each in self.dropped_workloads]
        reasons += [f"the old run lacks {format_point(each)}" for each in self.added_workloads]
        for best in () if self.doubt else self.undecided(percent):
            name, (low, high) = f"the best{_of(best.new.workload)}", best.interval
            if best.doubt:
                reasons.append(best.doubt)
            elif best.excuse and low > percent / 100:
                reasons.append(f"{name} measured {best.worse_by:.1%} worse, but {best.excuse}")
            else:
                noise = f"noise over {count_of(best.rounds, 'round')}" if best.rounds else "noise and drift"
                reasons.append(f"the {noise} put {name} anywhere from {in_words(low)} to {in_words(high)}")
        return list(dict.fromkeys(reasons))

    def undecided(self, percent: float) -> list[BestChange]:
        return [best for best in self.bests if not (best.is_within(percent) or best.is_worse_than(percent))]


def in_words(worse_by: float) -> str:
    return f"{abs(worse_by):.1%} {'worse' if worse_by > 0 else 'better'}"


def _of(workload: Workload) -> str:
    return f" of {format_point(workload)}" if workload else ""


def compare(old: Table, new: Table) -> Comparison:
    if old.ranked_by != new.ranked_by:
        raise InputError(f"the runs have different objectives: {old.ranked_by} and {new.ranked_by}")
    result = Comparison(doubt=_doubt_of_runs(old, new), environment=differing_facts(old.facts, new.facts))
    before, after, matcher = _applying(old), _applying(new), _Matcher(result, old, new)
    if len(before) == len(after) == 1 and workload_key({}) in before | after:
        # Most other tools do not record their one workload.
        before = dict(zip(after, before.values(), strict=True))
    is_finished = not why_unfinished(new)
    for identity, (now, new_rows) in after.items():
        was, old_rows = before.pop(identity, (None, new_rows[:0]))
        if is_finished and now.kind == "none" and not now.unresolved and (was is None or was.best is not None):
            result.broken_workloads.append(now.workload)
        if was is None:
            result.added_workloads.append(now.workload)
        else:
            matcher.compare_workload((was, now), old_rows, new_rows)
    result.dropped_workloads = [was.workload for was, _ in before.values()]
    result.only_old, result.only_new = old.size - result.matched, new.size - result.matched
    for changes in (result.slower, result.faster):
        # Rounded, so that equal changes keep their rows' order.
        changes.sort(key=lambda change: -round(abs(change.worse_by), 9))
    return result


def _doubt_of_runs(old: Table, new: Table) -> str:
    for age, table in (("new", new), ("old", old)):
        if unfinished := why_unfinished(table):
            return f"the {age} run {unfinished}"
        if unranked := table.facts.about.unranked:
            return f"the {age} run has no best. {unranked.rstrip('.')}"
        if not table.size:
            return f"the {age} run has no candidates"
    return unlike_methods(old.facts, new.facts)


def _applying(table: Table) -> dict[Hashable, tuple[Verdict, Rows]]:
    """Returns each workload's verdict and rows, omitting workloads that were skipped or removed from the study."""
    skipped = table.having([Status.SKIPPED])
    return {
        workload_key(verdict.workload): (verdict, rows)
        for verdict, rows in zip(verdicts(table), rows_by_workload(table), strict=True)
        if verdict.space_size != 0 and not (len(rows) and skipped[rows].all())
    }


class _Matcher:
    def __init__(self, result: Comparison, old: Table, new: Table) -> None:
        self._result, self._old, self._new = result, old, new
        self._ranked = old.ranked(), new.ranked()
        self._values = old.objective(), new.objective()
        self._unlike = unlike_timings(old.facts, new.facts)

    def compare_workload(self, both: tuple[Verdict, Verdict], old_rows: Rows, new_rows: Rows) -> None:
        old, new, result = self._old, self._new, self._result
        before = {point_key(old.params_of(row)): row for row in old_rows.tolist()}
        after = {point_key(new.params_of(row)): row for row in new_rows.tolist()}
        pairs = [(before[key], row) for key, row in after.items() if key in before]
        result.matched += len(pairs)
        measured = [change for pair in pairs if (change := self._compare_rows(both[1].workload, *pair))]
        scatter = self._scatter(measured)
        deviation = self._noise_of_finals(both) or scatter
        for change in measured:
            own = spread_of(old, new, change.old_id, change.new_id)
            reach = CANDIDATE_LIMIT * min(max(deviation, own, MIN_NOISE), MAX_NOISE)
            # Convert the limit from a logarithm to a fraction, which is larger for an increase than for a decrease.
            if abs(change.worse_by) > abs(math.expm1(math.copysign(reach, new.ranked_by.value_of(change.worse_by)))):
                (result.slower if change.worse_by > 0 else result.faster).append(change)
        was, now = both
        if was.best is None or now.best is None:
            best = _without_a_best(was, now)
        else:
            twin = after.get(point_key(old.params_of(was.best)))
            best = measured_change((old, new), both, scatter, twin, self._unlike)
        result.bests.append(replace(best, doubt=result.doubt, can_race=False) if result.doubt else best)

    def _compare_rows(self, workload: Workload, old_row: int, new_row: int) -> Change | None:
        """Records a change of status in the result. If both runs measured the candidate, returns its change."""
        old, new = self._old, self._new
        if old.stale[old_row] or new.stale[new_row]:
            return None
        was, now = old.status_of(old_row), new.status_of(new_row)
        same = workload, new.params_of(new_row), old_row, new_row
        if was in (Status.OK, Status.SKIPPED) and now in FAILED:
            self._result.newly_failing.append(Change(*same, cause=_cause(new, new_row)))
        elif was in FAILED and now is Status.OK:
            self._result.mended.append(Change(*same, cause=_cause(old, old_row)))
        elif self._ranked[0][old_row] and self._ranked[1][new_row]:
            return Change(*same, worse_by=new.ranked_by.change(self._values[0][old_row], self._values[1][new_row]))
        return None

    def _noise_of_finals(self, both: tuple[Verdict, Verdict]) -> float:
        noises = [noise_of(table, verdict) for table, verdict in zip((self._old, self._new), both, strict=True)]
        return 0.0 if None in noises else math.hypot(*filter(None, noises))

    def _scatter(self, measured: list[Change]) -> float:
        if len(measured) < MIN_PAIRS_FOR_NOISE:
            return 0.0
        changes = np.log1p(np.maximum([self._new.ranked_by.value_of(change.worse_by) for change in measured], -0.99))
        return scatter_of(changes)


def _without_a_best(was: Verdict, now: Verdict) -> BestChange:
    if was.kind == "none" and not was.unresolved and now.best is not None:
        return BestChange(was, now, interval=(-math.inf, -math.inf), winner_changed=True)
    age, lacking = ("new", now) if now.best is None else ("old", was)
    doubt = f"the {age} run has no best{_of(now.workload)}: its verdict is {lacking.kind}"
    return BestChange(was, now, winner_changed=was.best != now.best, doubt=doubt)


def _cause(table: Table, row: int) -> str:
    error = table.errors[row]
    return f"{table.status_of(row)}: {error.summary}" if error else table.status_of(row)
