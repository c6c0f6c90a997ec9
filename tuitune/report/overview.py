"""Summarises many workloads' verdicts in a fixed number of lines."""

import collections
import math
import statistics
from collections.abc import Sequence

from tuitune.model.objective import Objective
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_point
from tuitune.model.verdict import Verdict
from tuitune.report.wording import meaning_in_words, unchecked_in_words, verdict_in_brief

# Up to this many, each verdict is given in full.
FEW_WORKLOADS = 8
MAX_WORST = 5


def _is_waiting(verdict: Verdict) -> bool:
    """Whether the workload lacks a best only because its candidates have not ended."""
    return verdict.kind == "none" and bool(verdict.unresolved or not verdict.tried)


def kinds_in_words(verdicts: Sequence[Verdict]) -> str:
    kinds = collections.Counter("not measured" if _is_waiting(each) else each.kind for each in verdicts).most_common()
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds)


def overview_in_brief(table: Table, verdicts: Sequence[Verdict]) -> list[str]:
    """Returns one-line summaries, from the longest to the shortest. Each includes the unresolved count."""
    count, facts = count_of(len(verdicts), "workload"), table.facts
    if facts.compiled:
        return [count]
    unresolved = sum(len(verdict.unresolved) for verdict in verdicts)
    left = f"{unresolved:,} unresolved" * bool(unresolved)
    lacking = 0 if facts.is_live else sum(verdict.best is None for verdict in verdicts)
    without = f"{lacking:,} with no best" * bool(lacking)
    speedup = f"{statistics.geometric_mean(speedups):.2f}×" if (speedups := _speedups(verdicts)) else ""
    wordings = [
        [count, "" if facts.is_live else kinds_in_words(verdicts), speedup and f"mean {speedup} baseline", left],
        [count, without, speedup and f"mean {speedup}", left],
        [count, without, left],
    ]
    return [" · ".join(filter(None, parts)) for parts in wordings]


def overview_in_full(table: Table, verdicts: Sequence[Verdict]) -> list[str]:
    """Returns the full summary: a heading, and then its lines."""
    decided = [verdict for verdict in verdicts if verdict.best is not None]
    lines = [f"{count_of(len(verdicts), 'workload')}: {kinds_in_words(verdicts)}"]
    if speedups := _speedups(verdicts):
        among = f" of the {len(speedups):,} that have one" * (len(speedups) < len(verdicts))
        mean, least, most = statistics.geometric_mean(speedups), min(speedups), max(speedups)
        lines.append(f"Mean speed-up{among}: {mean:.2f}× baseline, from {least:.2f}× to {most:.2f}×.")
    bests = [verdict.best for verdict in decided if verdict.best is not None]
    winners = set(zip(*(column.codes[bests].tolist() for column in table.params.values()), strict=True))
    if len(winners) > 1:
        lines.append(f"{len(winners):,} configurations are best somewhere. `tuitune dispatch` picks a few.")
    # These kinds of verdict have nearly the same explanation on every workload, so one example of each is enough.
    plain = (each for each in reversed(verdicts) if each.best is None or each.kind == "unconfirmed")
    examples = {each.kind: each for each in plain if not _is_waiting(each)}
    lines += [f"{kind.capitalize()}: {meaning_in_words(table, verdict)}" for kind, verdict in examples.items()]
    if undecided := sum(bool(verdict.undecided) for verdict in verdicts):
        lines.append(f"On {count_of(undecided, 'workload')} the finals were too noisy to tell, so the baseline stays.")
    unchecked = [verdict for verdict, row in zip(decided, bests, strict=True) if not table.checked[row]]
    if unchecked and table.facts.about.source == "tuitune":
        weakest = min(unchecked, key=lambda verdict: verdict.held_against is not None).held_against
        lines.append(f"{unchecked_in_words(weakest)} That goes for {count_of(len(unchecked), 'best')}.")
    tried, size = sum(each.tried for each in verdicts), sum(each.space_size or each.tried for each in verdicts)
    if tried < size:
        lines.append(f"Tried {tried:,} candidates, {100 * tried / size:.2g}% of the workloads' spaces.")
    if (unresolved := sum(len(verdict.unresolved) for verdict in verdicts)) and not table.facts.compiled:
        lines.append(f"{count_of(unresolved, 'candidate')} unresolved. The filter `is:unresolved` lists them.")
    return lines


def worst_in_words(table: Table, verdicts: Sequence[Verdict]) -> list[str]:
    """Returns a heading, and a line for each of the few workloads that most need attention."""

    def standing(verdict: Verdict) -> tuple[bool, float, float]:
        value = -table.ranked_by.loss(verdict.value or 0.0)
        return verdict.best is not None, verdict.speedup or math.inf, value

    worst = sorted([each for each in verdicts if not _is_waiting(each)] or verdicts, key=standing)[:MAX_WORST]
    extreme = "the longest time" if table.ranked_by == Objective("time_s", "min") else "the worst result"
    reasons = ("no best" if each.best is None else "the least speed-up" if each.speedup else extreme for each in worst)
    lines = [f"The {count_of(len(worst), 'workload')} with {', or '.join(dict.fromkeys(reasons))}"]
    return lines + [f"{format_point(verdict.workload)}: {verdict_in_brief(table, verdict, 1)}" for verdict in worst]


def _speedups(verdicts: Sequence[Verdict]) -> list[float]:
    speedups = (1.0 if verdict.kind == "baseline" else verdict.speedup for verdict in verdicts)
    return [speedup for speedup in speedups if speedup and 0 < speedup < math.inf]
