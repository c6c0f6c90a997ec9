"""The baseline, timed again at intervals on each device, and what that says of the other times."""

import asyncio
import contextlib
import statistics

from tuitune.engine.jobs import Jobs
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.slots.slot import BinaryLostError, SlotLostError
from tuitune.engine.sweep.results import Results
from tuitune.engine.tasks import all_of
from tuitune.model import notices
from tuitune.model.candidate import Purpose, Status
from tuitune.model.table import Table
from tuitune.model.text import format_time
from tuitune.study.plan import Plan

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
    def __init__(
        self, recorder: Recorder, plan: Plan, jobs: Jobs, results: Results, lane: Lane, measured_workloads: set[int]
    ) -> None:
        """The sweep adds to `measured_workloads`, and this takes each out once it has timed its baseline."""
        self._recorder = recorder
        self._table = recorder.table
        self._is_wanted = plan.needs_time and plan.study.baseline is not None
        self._jobs = jobs
        self._results = results
        self._lane = lane
        self._measured_workloads = measured_workloads
        self._due_at: dict[tuple[int, str], float] = {}

    async def watch(self, swept: asyncio.Event) -> None:
        """Once `swept` is set, it returns when each device has had its first measurement."""
        while self._is_wanted and not swept.is_set():
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LOOK_EVERY_S):
                    await swept.wait()
            await self._probe_due(0.0 if swept.is_set() else self._recorder.now())

    async def finish(self) -> None:
        """Times the baseline once more, for each workload that was measured."""
        self._measured_workloads.update(workload for workload, _ in self._due_at)
        await self._probe_due(float("inf"))
        self._due_at.clear()

    async def _probe_due(self, now: float) -> None:
        table = self._table
        for workload in sorted(self._measured_workloads) if self._is_wanted else ():
            devices = [name for name in self._lane.slots if self._due_at.get((workload, name), 0) <= now]
            baseline = table.baseline_of(workload) if devices else None
            if baseline is not None and table.status_of(baseline) is Status.OK and not table.stale[baseline]:
                self._measured_workloads.discard(workload)
                await all_of(self._probe(workload, table.original_of(baseline), name) for name in devices)
                self._warn(workload)

    async def _probe(self, workload: int, baseline: int, device: str) -> None:
        table, started = self._table, self._recorder.now()
        offset = table.offset[baseline]
        with contextlib.suppress(SlotLostError, BinaryLostError):
            binary = self._jobs.binary_of(baseline)
            probed = await self._jobs.measure(baseline, binary, Urgency.BASELINE, Purpose.DRIFT, device)
            is_same = table.offset[baseline] == offset and table.status_of(baseline) is Status.OK
            is_current = table.facts.provenance.holds(probed.inputs) and not table.stale[baseline]
            if probed.result.status is Status.WRONG and is_same and is_current:
                self._results.fail_later(baseline, "drift check", probed)
        ended = self._recorder.now()
        self._due_at[workload, device] = ended + max(MIN_INTERVAL_S, (ended - started) / MAX_SHARE)

    def _warn(self, workload: int) -> None:
        recorder = self._recorder
        for device, times in baseline_times(self._table, workload).items():
            if max(times) / min(times) - 1 > WARN_AT_DRIFT:
                recorder.notice(
                    notices.DRIFT,
                    f"The baseline drifted between {format_time(min(times))} and {format_time(max(times))} on "
                    f"{device}, so the sweep's order is rough; the finals allow for it. For steadier times, stop "
                    "other work on the machine and fix its clock frequency.",
                )
        levels = device_levels(self._table, workload)
        if levels and max(levels.values()) / min(levels.values()) - 1 > WARN_AT_DRIFT:
            fast, slow = min(levels, key=levels.__getitem__), max(levels, key=levels.__getitem__)
            recorder.notice(
                notices.DEVICES,
                f"The devices differ: the baseline takes {format_time(levels[fast])} on {fast} and "
                f"{format_time(levels[slow])} on {slow}. Compare rows within a device; the finals run on one.",
            )
