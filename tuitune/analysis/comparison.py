"""What changed between two runs."""

import math
from dataclasses import dataclass, field

import numpy as np

from tuitune.model.candidate import FAILED, Params, Status, Workload, point_key
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import InputError
from tuitune.model.facts import Facts
from tuitune.model.samples import DEVIATIONS_PER_MAD
from tuitune.model.table import Table
from tuitune.model.text import format_point
from tuitune.model.verdict import Verdict
from tuitune.store import format_1

# In deviations. Many candidates are compared, and only one best a workload.
CANDIDATE_LIMIT = 3.0
BEST_LIMIT = 2.0
MIN_PAIRS_FOR_NOISE = 5
# A change smaller than this is rounding.
MIN_NOISE = 1e-3
SHOWN_HASH_CHARS = 8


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


@dataclass(frozen=True)
class BestChange:
    old: Verdict
    new: Verdict
    worse_by: float
    # The most that noise alone would explain.
    noise: float
    # Whether neither run's best is among the other's best and tied.
    winner_changed: bool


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
    # Workloads that only the old run has.
    dropped_workloads: list[Workload] = field(default_factory=list)
    # Each fact that differs, with its old and its new value.
    environment: dict[str, tuple[str, str]] = field(default_factory=dict)

    def regressions(self, percent: float) -> list[str]:
        """Why `compare --fail-over` fails, or nothing."""
        reasons = [f"{len(self.newly_failing):,} newly failing"] if self.newly_failing else []
        for best in self.bests:
            where = f" of {format_point(best.new.workload)}" if best.new.workload else ""
            if best.old.best is not None and best.new.best is None:
                reasons.append(f"the best{where} is gone: the verdict is {best.new.kind}")
            elif best.worse_by > max(percent / 100, best.noise):
                reasons.append(f"the best{where} is {best.worse_by:.1%} worse")
        return reasons


def compare(old: Table, new: Table) -> Comparison:
    if old.ranked_by != new.ranked_by:
        raise InputError(f"the runs have different objectives: {old.ranked_by} and {new.ranked_by}")
    before, after = dict(old.facts.environment), dict(new.facts.environment)
    if old.facts.provenance.settings and new.facts.provenance.settings:
        before, after = before | _study_facts(old.facts, new.facts), after | _study_facts(new.facts, old.facts)
    differing = [key for key in before | after if before.get(key) != after.get(key)]
    result = Comparison(environment={key: (before.get(key, ""), after.get(key, "")) for key in differing})
    old_points, new_points = _points(old), _points(new)
    old_verdicts = verdicts(old)
    for new_index, new_verdict in enumerate(verdicts(new)):
        if (old_index := _counterpart(old, new, new_index)) is not None:
            points = old_points.get(old_index, {})
            pairs = [(points[key], row) for key, row in new_points.get(new_index, {}).items() if key in points]
            _compare_workload(result, old, new, pairs, (old_index, new_index), (old_verdicts[old_index], new_verdict))
    result.only_old, result.only_new = old.size - result.matched, new.size - result.matched
    compared = [best.old.workload for best in result.bests]
    result.dropped_workloads = [workload for workload in old.workloads if workload not in compared]
    if not result.bests:
        raise InputError("the runs have no workload in common, so there is nothing to compare")
    for changes in (result.slower, result.faster):
        # Rounded, so that equal changes keep their rows' order.
        changes.sort(key=lambda change: -round(abs(change.worse_by), 9))
    return result


def _counterpart(old: Table, new: Table, new_index: int) -> int | None:
    if (workload := new.workloads[new_index]) in old.workloads:
        return old.workloads.index(workload)
    # Most other tools do not record their one workload.
    return 0 if len(old.workloads) == len(new.workloads) == 1 and not (workload and old.workloads[0]) else None


def _study_facts(run: Facts, other: Facts) -> dict[str, str]:
    """Without these, the machine would be blamed for what an edit did."""
    hashes = {f"the file {name}": digest for name, digest in run.provenance.own_files().items()}
    # Format 1 kept only a digest of the study's keys.
    if all(format_1.SETTINGS in each.provenance.settings for each in (run, other)):
        hashes["the study's settings"] = run.provenance.settings[format_1.SETTINGS]
    keys = run.about.study_keys if other.about.study_keys else {}
    return keys | {name: digest[:SHOWN_HASH_CHARS] for name, digest in hashes.items()}


def _points(table: Table) -> dict[int, dict[object, int]]:
    points: dict[int, dict[object, int]] = {}
    for row in range(table.size):
        points.setdefault(int(table.workload[row]), {})[point_key(table.params_of(row))] = row
    return points


def _compare_workload(
    result: Comparison,
    old: Table,
    new: Table,
    pairs: list[tuple[int, int]],
    indices: tuple[int, int],
    both: tuple[Verdict, Verdict],
) -> None:
    old_ranked, new_ranked, old_values, new_values = (
        old.ranked(),
        new.ranked(),
        old.objective(),
        new.objective(),
    )
    measured = []
    for old_row, new_row in pairs:
        was, now = old.status_of(old_row), new.status_of(new_row)
        same = both[1].workload, new.params_of(new_row), old_row, new_row
        if was in (Status.OK, Status.SKIPPED) and now in FAILED:
            result.newly_failing.append(Change(*same, cause=_cause(new, new_row)))
        elif was in FAILED and now is Status.OK:
            result.mended.append(Change(*same, cause=_cause(old, old_row)))
        elif old_ranked[old_row] and new_ranked[new_row]:
            measured.append(Change(*same, worse_by=new.ranked_by.change(old_values[old_row], new_values[new_row])))
    result.matched += len(pairs)
    deviation = _deviation(old, new, indices, measured)

    def noise(old_row: int, new_row: int, limit: float, worse_by: float) -> float:
        """As a share of the old value. A factor is a larger share on the way up than on the way down."""
        own = math.hypot(*np.nan_to_num([old.spread[old_row], new.spread[new_row]]))
        reach = limit * min(max(deviation, own, MIN_NOISE), 10.0)
        return abs(math.expm1(math.copysign(reach, new.ranked_by.value_of(worse_by))))

    for change in measured:
        if abs(change.worse_by) > noise(change.old_id, change.new_id, CANDIDATE_LIMIT, change.worse_by):
            (result.slower if change.worse_by > 0 else result.faster).append(change)
    was_best, now_best = both
    if was_best.best is None or now_best.best is None or was_best.value is None or now_best.value is None:
        result.bests.append(BestChange(*both, math.nan, math.nan, was_best.best != now_best.best))
        return
    old_top = [old.params_of(row) for row in (was_best.best, *was_best.tied)]
    new_top = [new.params_of(row) for row in (now_best.best, *now_best.tied)]
    changed = old_top[0] not in new_top and new_top[0] not in old_top
    worse_by = new.ranked_by.change(was_best.value, now_best.value)
    bound = noise(was_best.best, now_best.best, BEST_LIMIT, worse_by)
    result.bests.append(BestChange(*both, worse_by, bound, changed))


def _deviation(old: Table, new: Table, indices: tuple[int, int], measured: list[Change]) -> float:
    """Of the difference between two measurements of one thing, as a share."""
    outcomes = [table.facts.outcomes.get(index) for table, index in zip((old, new), indices, strict=True)]
    noises = [outcome.noise for outcome in outcomes if outcome and outcome.noise is not None]
    if len(noises) == 2:
        # Not divided by the rounds: drift between the runs does not average out.
        return math.hypot(*noises)
    if len(measured) < MIN_PAIRS_FOR_NOISE:
        return 0.0
    # Without finals, how far the candidates stray from the change that they share.
    changes = np.log1p(np.maximum([new.ranked_by.value_of(change.worse_by) for change in measured], -0.99))
    return DEVIATIONS_PER_MAD * float(np.median(np.abs(changes - np.median(changes))))


def _cause(table: Table, row: int) -> str:
    error = table.errors[row]
    return f"{table.status_of(row)}: {error.summary}" if error else table.status_of(row)
