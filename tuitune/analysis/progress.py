"""How far a run has come."""

from typing import NamedTuple

import numpy as np

from tuitune.model.candidate import UNDER_WAY, Purpose, Status
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.text import count_of, one_line


def progress_of(table: Table) -> tuple[int, int | None]:
    """Returns how many candidates have ended, and the total if that is known."""
    about, counts = table.facts.about, table.counts()
    ended = sum(count for status, count in counts.items() if status not in UNDER_WAY)
    if table.facts.compiled:
        return ended + counts[Status.COMPILED], table.size
    if not table.facts.is_live and table.facts.state == "finished":
        return ended, table.size
    if None in about.planned:
        return ended, None
    return ended, max(sum(planned or 0 for planned in about.planned), table.size)


def is_damaged(table: Table) -> bool:
    return any(notice.kind is NoticeKind.DAMAGE for notice in table.facts.notices.values())


def why_unfinished(table: Table) -> str:
    """Returns why the run's results are not final, as words that follow "the run". Empty if they are final."""
    facts = table.facts
    if facts.error:
        return f"stopped on an error: {one_line(facts.error).rstrip('.')}"
    if is_damaged(table):
        return "has damaged records"
    under_way = int(np.count_nonzero(table.having(UNDER_WAY)))
    if facts.state == "interrupted" and under_way and facts.about.source != "tuitune":
        return f"is interrupted, with no result for {count_of(under_way, 'row')} (see the filter `is:unresolved`)"
    if facts.state != "finished":
        return "is not measured yet" if facts.compiled else f"is {'still ' * (facts.state == 'running')}{facts.state}"
    if stale := np.count_nonzero(table.column("stale")):
        return f"has {count_of(int(stale), 'stale row')}"
    return f"has {count_of(under_way, 'row')} with no result yet" if under_way else ""


def has_swept(table: Table) -> bool:
    """Whether the sweep is complete, and every result comes from the current inputs."""
    facts = table.facts
    if facts.compiled:
        return True
    if (table.having(UNDER_WAY) | table.column("stale")).any():
        return False
    ended, total = progress_of(table)
    # The count is not enough: another tool's file has no planned total, and a search can end before its budget.
    return (
        facts.state == "finished"
        or (bool(facts.about.planned) and ended == total)
        or bool(facts.rounds and not facts.reopened)
    )


def time_left_s(table: Table, now: float) -> float | None:
    """Estimates the sweep's remaining time from the pace of its latest jobs."""
    facts = table.facts
    ended, total = progress_of(table)
    limit_s = facts.about.time_limit_s
    by_limit_s = None if limit_s is None else max(limit_s - facts.elapsed_s(now), 0.0)
    since = facts.running_since or now
    recent = [span for span in facts.spans[-400:] if span.started_at >= since and not span.purpose]
    if total is None or ended >= total or len(recent) < 2:
        return by_limit_s
    pace_s = (max(now, recent[-1].ended_at) - recent[0].started_at) / len({span.id for span in recent})
    return min((total - ended) * pace_s, np.inf if by_limit_s is None else by_limit_s)


def is_racing(table: Table, workload: int) -> bool:
    facts = table.facts
    return _holds_finals(table) and (workload not in facts.outcomes or workload in facts.reopened)


class FinalsProgress(NamedTuple):
    decided: int
    workloads: int
    round: int


def finals_progress(table: Table) -> FinalsProgress | None:
    """None unless the finals are running, and have ended a round."""
    facts = table.facts
    decided = facts.outcomes.keys() - facts.reopened
    rounds = [event.round for workload, event in facts.rounds.items() if workload not in decided]
    if not rounds or not _holds_finals(table):
        return None
    return FinalsProgress(len(decided), len(np.unique(table.column("workload")[table.ranked()])), max(rounds) + 1)


def _holds_finals(table: Table) -> bool:
    facts = table.facts
    purposes = [span.purpose for span in facts.spans[-1:] if span.started_at >= (facts.running_since or 0)]
    return facts.is_live and Purpose.FINALS in [*purposes, *(job.purpose for job in facts.jobs.values())]
