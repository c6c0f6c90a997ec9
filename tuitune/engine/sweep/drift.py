"""The baseline, timed again at intervals on each device, and what that says of the other times."""

import asyncio
import contextlib
import statistics
import time

from tuitune.engine.slots.lanes import Urgency
from tuitune.engine.slots.slot import SlotLostError
from tuitune.engine.sweep.dispatcher import Dispatcher
from tuitune.model.candidate import Purpose, Status
from tuitune.model.table import Table
from tuitune.model.text import format_time
from tuitune.workers.jobs import Result, Task

MIN_INTERVAL_S = 5.0
# The share of a device's time that these measurements may take.
MAX_SHARE = 0.05
LOOK_EVERY_S = 0.1
WARN_AT_DRIFT = 0.1


def baseline_times(table: Table, workload: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {}
    for probe in table.facts.drift:
        if table.workload[probe.id] == workload and probe.time_s > 0:
            times.setdefault(probe.device, []).append(probe.time_s)
    return times


def drift_of(table: Table, workload: int) -> float:
    """How far the baseline's time moved on any one device, as a share."""
    return max((max(times) / min(times) - 1 for times in baseline_times(table, workload).values()), default=0.0)


def device_levels(table: Table, workload: int) -> dict[str, float]:
    return {device: statistics.median(times) for device, times in baseline_times(table, workload).items()}


class DriftWatch:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._table = dispatcher.recorder.table
        self._stopped = asyncio.Event()
        self._built: dict[tuple[int, int], Result] = {}
        self._due_at: dict[tuple[int, str], float] = {}

    async def watch(self) -> None:
        while not self._stopped.is_set():
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), LOOK_EVERY_S)
            await self._probe_due(0.0 if self._stopped.is_set() else time.monotonic())

    def stop(self) -> None:
        """`watch` returns once each device has had its first measurement."""
        self._stopped.set()

    async def finish(self) -> None:
        """Times the baseline once more, for each workload that was measured."""
        self._dispatcher.measured_workloads.update(workload for workload, _ in self._due_at)
        await self._probe_due(float("inf"))
        self._due_at.clear()

    async def _probe_due(self, now: float) -> None:
        dispatcher = self._dispatcher
        if not dispatcher.revision.plan.needs_time or dispatcher.revision.plan.study.baseline is None:
            return
        for workload in sorted(dispatcher.measured_workloads):
            devices = [name for name in dispatcher.benchmark.slots if self._due_at.get((workload, name), 0) <= now]
            baseline = self._table.baseline_of(workload) if devices else None
            if baseline is not None and self._table.status_of(baseline) is Status.OK:
                dispatcher.measured_workloads.discard(workload)
                baseline = self._table.original_of(baseline)
                attempt = baseline, int(self._table.attempt[baseline])
                if attempt not in self._built:
                    self._built[attempt] = await dispatcher.build(baseline, Urgency.BASELINE, Purpose.DRIFT)
                if (built := self._built[attempt]).status is Status.OK:
                    await asyncio.gather(*(self._probe(workload, baseline, built, name) for name in devices))
                    self._warn(workload)

    async def _probe(self, workload: int, baseline: int, built: Result, device: str) -> None:
        dispatcher, started = self._dispatcher, time.monotonic()
        with contextlib.suppress(SlotLostError):
            job = dispatcher.revision.job(Task.MEASURE, baseline, built, purpose=Purpose.DRIFT)
            await dispatcher.benchmark.run(job, Urgency.BASELINE, device)
        ended = time.monotonic()
        self._due_at[workload, device] = ended + max(MIN_INTERVAL_S, (ended - started) / MAX_SHARE)

    def _warn(self, workload: int) -> None:
        recorder = self._dispatcher.recorder
        for device, times in baseline_times(self._table, workload).items():
            if max(times) / min(times) - 1 > WARN_AT_DRIFT:
                recorder.notice(
                    "drift",
                    f"The baseline drifted between {format_time(min(times))} and {format_time(max(times))} on "
                    f"{device}, so the sweep's order is rough; the finals allow for it. For steadier times, stop "
                    "other work on the machine and fix its clock frequency.",
                )
        levels = device_levels(self._table, workload)
        if levels and max(levels.values()) / min(levels.values()) - 1 > WARN_AT_DRIFT:
            fast, slow = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
            recorder.notice(
                "devices",
                f"The devices differ: the baseline takes {format_time(levels[fast])} on {fast} and "
                f"{format_time(levels[slow])} on {slow}. Compare rows within a device; the finals run on one.",
            )
