"""Where a run's time goes: how busy each slot and each lane is."""

import collections
from dataclasses import dataclass

from tuitune.model.candidate import Lane, Purpose
from tuitune.model.facts import Facts, Span

# A gap this long in which no slot worked is a pause, or the time between two runners.
BREAK_S = 5.0


@dataclass(frozen=True)
class LaneUse:
    # The recent and running jobs. Their times start at 0 and omit the breaks.
    spans: list[Span]
    length_s: float
    busy_by_slot: dict[str, float]
    # This covers only the sweep, because the finals keep one device busy by design.
    busy_by_lane: dict[Lane, float]
    sweep_spans: list[Span]
    finals_share: float


def lane_use(facts: Facts, now: float) -> LaneUse:
    running = [
        Span(slot, job.lane, job.id, job.at, max(now, job.at), False, job.waiting, job.purpose)
        for slot, job in facts.jobs.items()
    ]
    spans = _without_breaks(sorted([*facts.spans, *running], key=lambda span: span.started_at))
    length_s = max((span.ended_at for span in spans), default=0.0) or 1.0
    by_slot: dict[str, float] = collections.defaultdict(float)
    for span in spans:
        by_slot[span.slot] += (span.ended_at - span.started_at) / length_s
    later = Purpose.RECHECK, Purpose.FINALS, Purpose.FINALIZE
    sweep = _without_breaks([span for span in spans if span.purpose not in later], 0.25)
    sweep_s = max((span.ended_at for span in sweep), default=0.0) or 1.0
    by_lane: dict[Lane, float] = {}
    for lane in ("compile", "benchmark"):
        own = [span for span in sweep if span.lane == lane]
        slots = max(sum(slot.lane == lane for slot in facts.slots), len({span.slot for span in own[-50:]}), 1)
        by_lane[lane] = min(sum(span.ended_at - span.started_at for span in own) / slots / sweep_s, 1.0)
    if facts.environment.get("isolation") == "pause":
        # A compile that is paused holds its slot, and does no work.
        by_lane["compile"] *= 1 - by_lane["benchmark"]
    finals_s = sum(span.ended_at - span.started_at for span in spans if span.purpose == Purpose.FINALS)
    return LaneUse(spans, length_s, by_slot, by_lane, sweep, finals_s / length_s)


def _without_breaks(spans: list[Span], break_s: float = BREAK_S) -> list[Span]:
    moved, skipped_s, busy_until = [], 0.0, 0.0
    for span in spans:
        if span.started_at - busy_until > break_s:
            skipped_s += span.started_at - busy_until
        busy_until = max(busy_until, span.ended_at)
        times = span.started_at - skipped_s, span.ended_at - skipped_s
        moved.append(Span(span.slot, span.lane, span.id, *times, span.failed, span.waiting, span.purpose))
    return moved
