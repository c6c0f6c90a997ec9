"""How a run changed from an earlier one. Unlike `comparison`, it works on whole columns and lists no candidates."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from tuitune.analysis.best_change import UNSEEN_DRIFT, BestChange, measured_change, scatter_of
from tuitune.analysis.comparison import MIN_PAIRS_FOR_NOISE
from tuitune.analysis.failures import FailureGroup, failure_groups
from tuitune.analysis.progress import why_unfinished
from tuitune.analysis.run_differences import unlike_methods, unlike_timings
from tuitune.model.candidate import FAILED, UNDER_WAY, Status, workload_key
from tuitune.model.columns import MISSING, Coded, Mask, Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.table import Table
from tuitune.model.verdict import Verdict


@dataclass
class RunChange:
    # The rows that fail in the new run and did not in the old, grouped by cause. The largest group is first.
    new_failures: list[FailureGroup] = field(default_factory=list)
    # How many of those are points for which the old run has no result.
    untried: int = 0
    mended: int = 0
    # The bests that changed by more than the noise, the drift and the study's margin. The largest change is first.
    worse: list[BestChange] = field(default_factory=list)
    better: list[BestChange] = field(default_factory=list)
    # The bests that changed although their code is the same, so the machine must have changed.
    drifted: list[BestChange] = field(default_factory=list)
    # Why some or all of the bests cannot be compared.
    doubt: str = ""

    @property
    def failing(self) -> int:
        return sum(len(group.rows) for group in self.new_failures)


def change_between(old: Table, new: Table) -> RunChange:
    change, twins = RunChange(doubt=_doubt_of(old, new)), _twins(old, new)
    _add_failures(change, old, new, twins)
    if not change.doubt:
        _add_bests(change, old, new, twins)
    return change


def _twins(old: Table, new: Table) -> Rows:
    """Returns, for each new row, the old row with the same workload and parameters, or MISSING."""
    if not old.size:
        return np.full(new.size, MISSING)
    places = {workload_key(workload): index for index, workload in enumerate(old.workloads)}
    as_old = np.array([places.get(workload_key(each), len(old.workloads)) for each in new.workloads], np.int64)
    if len(old.workloads) == len(new.workloads) == 1 and not (old.workloads[0] and new.workloads[0]):
        # Most other tools do not record their one workload.
        as_old[:] = 0
    keys, count = np.concatenate([old.column("workload"), as_old[new.column("workload")]]), len(old.workloads) + 1
    columns: list[tuple[Coded[Any] | None, Coded[Any] | None]] = [
        (old.params.get(name), new.params.get(name)) for name in old.params.keys() | new.params.keys()
    ]
    # Another tool's rows may have nothing but their names.
    for was, now in columns or [(old.names, new.names)]:
        unknown = len(was.values) if was else 0
        codes = np.full(len(keys), MISSING)
        if was:
            codes[: old.size] = was.codes[: old.size]
        if now:
            found = (was.find(value) if was else None for value in now.values)
            as_old = np.array([*(unknown if code is None else code for code in found), MISSING])
            codes[old.size :] = as_old[now.codes[: new.size]]
        if count * (unknown + 2) >= 2**63:
            keys, count = np.unique(keys, return_inverse=True)[1], len(keys)
        keys, count = keys * (unknown + 2) + codes + 1, count * (unknown + 2)
    order = np.argsort(keys[: old.size], kind="stable")
    nearest = order[np.searchsorted(keys[order], keys[old.size :], side="right") - 1]
    return np.where(keys[nearest] == keys[old.size :], nearest, MISSING)


def _of_twins(mask: Mask, twins: Rows) -> Mask:
    return np.append(mask, False)[twins]


def _add_failures(change: RunChange, old: Table, new: Table, twins: Rows) -> None:
    current_before, current = ~old.column("stale"), ~new.column("stale")
    failed = new.having(FAILED) & current
    had_result = _of_twins(current_before & ~old.having(UNDER_WAY | {Status.CANCELLED}), twins)
    had_failed = _of_twins(current_before & old.having(FAILED), twins)
    is_new = failed & had_result & ~had_failed
    # A search tries different points each time, so a failure at an untried point is new only if its cause is new.
    if len(untried := np.flatnonzero(failed & ~had_result)):
        known = {group.filter for group in failure_groups(old)}
        for group in failure_groups(new, untried):
            if group.filter not in known:
                is_new[group.rows] = True
                change.untried += len(group.rows)
    change.new_failures = failure_groups(new, np.flatnonzero(is_new)) if is_new.any() else []
    change.mended = int(np.count_nonzero(had_failed & current & new.having([Status.OK])))


def _doubt_of(old: Table, new: Table) -> str:
    for age, table in (("new", new), ("old", old)):
        if unfinished := why_unfinished(table):
            return f"the {age} run {unfinished}"
    if old.ranked_by != new.ranked_by:
        return f"the runs have different objectives: {old.ranked_by} and {new.ranked_by}"
    return unlike_methods(old.facts, new.facts)


def _add_bests(change: RunChange, old: Table, new: Table, twins: Rows) -> None:
    before = {workload_key(verdict.workload): verdict for verdict in current_verdicts(old)}
    pairs = [(before.get(workload_key(verdict.workload)), verdict) for verdict in current_verdicts(new)]
    bests = [(was, now) for was, now in pairs if was and was.best is not None and now.best is not None]
    change.doubt = "" if bests else "the runs have no workload for which both have a best"
    margin = new.facts.about.margin
    measured = np.flatnonzero(new.ranked() & _of_twins(old.ranked(), twins))
    new_rows = np.full(old.size + 1, MISSING)
    new_rows[twins] = np.arange(new.size)
    for was, now in bests:
        assert was.best is not None and now.best is not None
        own = measured[new.workload[measured] == new.workload[now.best]]
        twin = None if new_rows[was.best] == MISSING else int(new_rows[was.best])
        best = _best_change((old, new), (was, now), _scatter(old, new, twins[own], own), twin)
        # With no finals, no samples and few rows, nothing shows how noisy the values are.
        knows_noise = len(own) >= MIN_PAIRS_FOR_NOISE or (was.rounds and now.rounds) or new.spread[now.best] > 0
        least = margin if knows_noise else max(margin, UNSEEN_DRIFT)
        is_worse = best.interval[0] > least
        # The interval's upper side allows for less drift, so use the wider of its two sides.
        is_better = max(best.interval[1], 2 * best.worse_by - best.interval[0]) < -least
        if best.doubt:
            change.doubt = best.doubt
        elif is_worse and twin is None:
            change.doubt = "the new run did not try the old run's best"
        elif is_worse and best.is_drift:
            change.drifted.append(best)
        elif is_worse and best.excuse:
            change.doubt = best.excuse
        elif is_worse:
            change.worse.append(best)
        elif is_better and (best.is_old_code or (best.is_drift and not _has_overtaken(new, best, twin))):
            change.drifted.append(best)
        elif is_better:
            change.better.append(best)
    for found in (change.worse, change.better, change.drifted):
        found.sort(key=lambda best: -abs(best.worse_by))


def _has_overtaken(new: Table, best: BestChange, twin: int | None) -> bool:
    """Whether another candidate beat the old best within the new run, which drift between the runs cannot explain."""
    assert twin is not None and best.new.best is not None
    values = new.objective()
    return best.winner_changed and new.ranked_by.change(values[twin], values[best.new.best]) < -new.facts.about.margin


def _best_change(
    tables: tuple[Table, Table], both: tuple[Verdict, Verdict], deviation: float, twin: int | None
) -> BestChange:
    (old, new), (was, now) = tables, both
    if twin is not None and new.ranked()[twin]:
        # The old best was measured again, so unresolved rows, such as a build that always times out, do not excuse a
        # slowdown.
        now = msgspec.structs.replace(now, unresolved=[])
    return measured_change(tables, (was, now), deviation, twin, unlike_timings(old.facts, new.facts))


def _scatter(old: Table, new: Table, old_rows: Rows, new_rows: Rows) -> float:
    with np.errstate(all="ignore"):
        changes = np.log(new.objective()[new_rows] / old.objective()[old_rows])
    return scatter_of(changes) if len(changes := changes[np.isfinite(changes)]) else 0.0
