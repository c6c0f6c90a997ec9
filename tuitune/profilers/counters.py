"""`counters`: the CPU's performance counters for one call."""

from __future__ import annotations

import collections
import contextlib
import errno
import os
from pathlib import Path

from tuitune.model.profile import Profile
from tuitune.profilers import perf_events
from tuitune.profilers.counting import calls_in, per_call
from tuitune.profilers.perf_events import Counter, Event
from tuitune.workers.child.backend import UnavailableError
from tuitune.workers.child.profiling.profiler import Calls, CpuProfiler, Subject

# A cache event's config is the cache's level, combined with the operation "read" and the result "miss".
_READ_MISS = 1 << 16
EVENTS = {
    "cycles": Event(0, 0),
    "instructions": Event(0, 1),
    "l1_misses": Event(3, 0 | _READ_MISS),
    "llc_misses": Event(3, 2 | _READ_MISS),
    "branch_misses": Event(0, 5),
    "page_faults": Event(1, 2),
}
COUNTED_S = 0.001
# How long the kernel is sampled to find its hot loop, and how many samples are wanted.
SAMPLED_S = 0.015
TICKS = 300
SIMULATE = "The profiler 'simulate' estimates instructions and misses under Valgrind."


class Counters(CpuProfiler):
    def profile(self, subject: Subject) -> Profile:
        events, count = _countable(), calls_in(COUNTED_S, subject.time_s)
        with subject.calls() as calls:
            metrics = _count(events, calls, count)
            # The CPU has only a few counters, so each event that did not get one is counted again by itself.
            for name in [name for name in events if name not in metrics]:
                metrics.update(_count({name: events[name]}, calls, count))
            ticks = _ticks(subject, calls) if subject.in_depth and subject.candidate.artifact.exists() else []
        absent = ", ".join(name for name in EVENTS if name not in events)
        lacking = (
            f"This machine has no counters for {absent}, as is usual in a virtual one. {SIMULATE}" if absent else ""
        )
        return Profile(metrics, ticks=ticks, lacking=lacking)


def _countable() -> dict[str, Event]:
    events, refusal = {}, None
    for name, event in EVENTS.items():
        try:
            with contextlib.ExitStack() as stack:
                Counter(event, [0], stack)
            events[name] = event
        except OSError as error:
            refusal = error
    if not events and refusal:
        remedy = "Set kernel.perf_event_paranoid to 2 or less with sysctl, and in a container allow perf_event_open. "
        is_forbidden = refusal.errno in (errno.EACCES, errno.EPERM)
        raise UnavailableError(
            f"No counters: perf events fail here ({refusal.strerror}). {remedy * is_forbidden}{SIMULATE}"
        )
    return events


def _count(events: dict[str, Event], calls: Calls, count: int) -> dict[str, float]:
    threads = [0] if calls.is_serial else [int(task.name) for task in Path("/proc/self/task").iterdir()]
    with contextlib.ExitStack() as stack:
        counters = {name: Counter(event, threads, stack) for name, event in events.items()}

        def take() -> dict[str, float]:
            return {name: taken for name, counter in counters.items() if (taken := counter.take()) is not None}

        return per_call(calls.timer, perf_events.window(), take, count)


def _ticks(subject: Subject, calls: Calls) -> list[tuple[int, int]]:
    count = calls_in(SAMPLED_S, subject.time_s)
    try:
        with perf_events.ticking(int(max(SAMPLED_S, subject.time_s) / TICKS * 1e9)) as addresses:
            calls.timer.call_within(perf_events.window(), count, idle=False)
    except OSError:
        return []
    binary = f" {os.path.realpath(subject.candidate.artifact)}"
    spans = [
        line.partition(" ")[0] for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith(binary)
    ]
    ends = [int(end, 16) for span in spans for end in span.split("-")]
    ticks: collections.Counter[int] = collections.Counter()
    for address, seen in addresses.items() if ends else ():
        ticks[address - ends[0] if ends[0] <= address < ends[-1] else 0] += seen
    return sorted(ticks.items())
