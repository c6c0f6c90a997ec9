"""Probes: measuring one candidate again at intervals on each device, to detect drift and to compare the devices."""

import asyncio
import contextlib

import numpy as np

from tuitune.engine.jobs import Jobs
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.slots.slot import BinaryLostError, SlotLostError
from tuitune.engine.sweep.metrics import Metrics
from tuitune.engine.sweep.results import Results
from tuitune.engine.tasks import all_of, is_set_within
from tuitune.model import notices
from tuitune.model.candidate import Purpose, Status
from tuitune.model.columns import Rows
from tuitune.model.cost import SLOW_CALL_S
from tuitune.model.devices import device_scales, uncompared
from tuitune.model.drift import NOTABLE_MOVE
from tuitune.model.events import Probed
from tuitune.model.table import Table
from tuitune.model.text import format_objective

MIN_INTERVAL_S = 5.0
# The share of a device's time that these measurements may take.
MAX_SHARE = 0.05
LOOK_EVERY_S = 0.1
# How many of a device's leaders are tried on the others, until one runs there too.
MAX_LINK_TRIES = 3
DRIFT_ADVICE = "For steadier results, stop other work on the machine and fix its clock frequency."


def _move(values: list[float]) -> float:
    """Returns how much the largest magnitude exceeds the smallest: 0.1 is 10%."""
    sizes = [abs(value) for value in values]
    return max(sizes) / min(sizes) - 1 if min(sizes) else 0.0


def drift_of(table: Table, workload: int) -> float:
    """Returns the largest relative change of a probe's value on any one device."""
    probes = table.facts.probes.get(workload, {})
    return max((_move(values) for by_device in probes.values() for values in by_device.values()), default=0.0)


class DriftWatch:
    def __init__(
        self,
        recorder: Recorder,
        jobs: Jobs,
        results: Results,
        metrics: Metrics,
        lane: Lane,
        measured_workloads: set[int],
    ) -> None:
        """The dispatcher adds workloads to `measured_workloads`, and this class removes each when it probes it."""
        self._recorder = recorder
        self._table = recorder.table
        self._jobs = jobs
        self._results = results
        self._metrics = metrics
        self._lane = lane
        self._measured_workloads = measured_workloads
        self._due_at: dict[tuple[int, str], float] = {}

    async def watch(self, swept: asyncio.Event) -> None:
        """Probes at intervals until `swept` is set. Before it returns, any device that has had no probe gets one."""
        while not swept.is_set():
            await is_set_within(swept, LOOK_EVERY_S)
            await self._probe_due(0.0 if swept.is_set() else self._recorder.now())

    async def finish(self) -> None:
        """Probes each measured workload a last time, and makes rows from different devices comparable."""
        self._measured_workloads.update(workload for workload, _ in self._due_at)
        await self._probe_due(float("inf"))
        for workload in range(len(self._table.workloads)) if len(self._table.devices.values) > 1 else ():
            await self._link_devices(workload)
        self._due_at.clear()

    async def _probe_due(self, now: float) -> None:
        if self._table.facts.about.baseline is None and len(self._lane.slots) < 2:
            return
        for workload in sorted(self._measured_workloads):
            devices = [name for name in self._lane.slots if self._due_at.get((workload, name), 0) <= now]
            if devices:
                # If the baseline has no result yet, measuring it will add the workload again.
                self._measured_workloads.discard(workload)
            if devices and (row := self._subject(workload)) is not None:
                await all_of(self._probe(row, name) for name in devices)
                self._warn(workload)

    def _subject(self, workload: int) -> int | None:
        """Returns the row to probe, which is normally the baseline.

        Without one, several devices still need a common candidate: the row that was probed before, or else the current
        best.
        """
        table = self._table
        if (baseline := table.baseline_of(workload)) is not None and table.is_ranked(baseline):
            return table.original_of(baseline)
        if len(self._lane.slots) < 2:
            return None
        known = [row for row in table.facts.probes.get(workload, {}) if table.is_ranked(row)]
        return next(iter(known or self._best_first(workload)[:1].tolist()), None)

    def _best_first(self, workload: int) -> Rows:
        """Returns the ranked rows from best to worst, with the duplicates after all rows that were really measured."""
        table = self._table
        rows = table.ranked_among(table.rows_of(workload))
        return rows[np.lexsort((table.ranked_by.loss(table.objective()[rows]), table.duplicate_of[rows] >= 0))]

    async def _link_devices(self, workload: int) -> None:
        """Makes each device comparable with the others, by running its leaders on them where needed.

        That is needed if the device has gone, or if the usual probe does not run on it.
        """
        table = self._table
        for device in list(table.devices.values):
            for place in range(MAX_LINK_TRIES):
                apart = uncompared(table, workload, self._best_first(workload))
                own = apart[table.devices.codes[apart] == table.devices.code(device)]
                if place >= len(own):
                    break
                row = int(own[place])
                if device not in table.facts.probes.get(workload, {}).get(row, {}):
                    self._recorder.record(Probed(row, device, float(table.objective()[row])))
                await all_of(self._probe(row, name) for name in list(self._lane.slots) if name != device)
                self._warn(workload)

    async def _probe(self, row: int, device: str) -> None:
        table, started = self._table, self._recorder.now()
        place, time_s = (int(table.workload[row]), device), float(table.time_s[row])
        if time_s > SLOW_CALL_S and not table.reported_time[row] and table.devices[row] == device:
            # The call is slow, so its sweep result serves as the first probe, and the last is skipped unless it is due.
            if device not in table.facts.probes.get(place[0], {}).get(row, {}):
                self._recorder.record(Probed(row, device, float(table.objective()[row])))
            if started < self._due_at.setdefault(place, started + max(MIN_INTERVAL_S, 2 * time_s / MAX_SHARE)):
                return
        with contextlib.suppress(SlotLostError, BinaryLostError):
            await self._measure(row, device)
        ended = self._recorder.now()
        self._due_at[place] = ended + max(MIN_INTERVAL_S, (ended - started) / MAX_SHARE)

    async def _measure(self, row: int, device: str) -> None:
        table, offset = self._table, self._table.offset[row]
        job = row, self._jobs.binary_of(row), Urgency.BASELINE, Purpose.DRIFT, device
        done = await self._jobs.measure(*job)
        done = await self._metrics.with_profile(row, done, lambda: self._jobs.profile(*job))
        is_same = table.offset[row] == offset and table.status_of(row) is Status.OK
        if not (is_same and self._jobs.is_current(row, done)):
            return
        if done.result.status is Status.WRONG:
            self._results.fail_later(row, "drift check", done)
        elif done.result.status is Status.OK and (value := self._metrics.objective_of(row, done.result)) is not None:
            self._recorder.record(Probed(row, device, value))

    def _warn(self, workload: int) -> None:
        table, objective = self._table, self._table.facts.about.objective
        for row, by_device in table.facts.probes.get(workload, {}).items():
            for device, values in by_device.items():
                if _move(values) > NOTABLE_MOVE:
                    low, high = (format_objective(objective, each) for each in (min(values), max(values)))
                    self._recorder.notice(
                        notices.DRIFT,
                        f"{'The baseline' if table.baseline[row] else f'#{row}'} drifted between {low} and {high} on "
                        f"{device}, so the sweep's order is rough until finals confirm it. {DRIFT_ADVICE}",
                    )
        scales = device_scales(table, workload)
        if scales and (move := _move(list(scales.values()))) > NOTABLE_MOVE:
            least, most = min(scales, key=scales.__getitem__), max(scales, key=scales.__getitem__)
            self._recorder.notice(
                notices.DEVICES,
                f"The devices differ: one candidate's {'time' if objective == 'time_s' else objective} is "
                f"{1 + move:.2f} times as high on {most} as on {least}. The verdict allows for it, and the finals run "
                "on one device. A row shows what its own device measured.",
            )
