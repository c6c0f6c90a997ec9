"""A time by the wall clock cannot rank beside times that were reported, so a silent row fails while others report."""

import statistics

import numpy as np
from msgspec.structs import replace

from tuitune.model import samples
from tuitune.model.candidate import SILENT, UNDER_WAY, Failure, Status
from tuitune.model.columns import MISSING, Mask
from tuitune.model.events import Ended
from tuitune.model.table import Table

_SUMMARY = "Reported no time, though other candidates do"
_FAILURE = Failure(
    SILENT,
    _SUMMARY,
    f"{_SUMMARY}. Its time by the wall clock cannot be compared with theirs. "
    'Have the command print a line such as {"time_s": 0.01} for every candidate, or for none.',
)


class Silence:
    def __init__(self, table: Table, needs_time: bool) -> None:
        self._table = table
        self._needs_time = needs_time
        # For each workload in which silence fails, one row that reports.
        self._reporters: dict[int, int] = {}

    def judged(self, event: Ended) -> Ended:
        """The result as it counts today. A silent one keeps its samples as a failure, so that this can be undone."""
        # A result of format 1 does not say how it was timed.
        if event.reported_time or not event.samples_s or event.made_from is None:
            return event
        fails = int(self._table.workload[event.id]) in self._reporters
        if fails and event.status is Status.OK:
            return replace(event, status=Status.RUN_ERROR, error=_FAILURE, time_s=None, spread=None)
        if not fails and event.error and event.error.stage == SILENT:
            time_s, spread = statistics.median(event.samples_s), samples.spread(event.samples_s)
            return replace(event, status=Status.OK, error=None, time_s=time_s, spread=spread)
        return event

    def misjudged_after(self, row: int) -> list[int]:
        """The rows to judge again, now that this one has a new result."""
        table = self._table
        reporter = self._reporters.get(int(table.workload[row]))
        is_as_before = not self._reports(row) if reporter is None else self._reports(reporter)
        return [] if is_as_before else self.misjudged()

    def misjudged(self) -> list[int]:
        """The rows to judge again, whatever has changed."""
        table = self._table
        workloads, current = table.column("workload"), ~table.column("stale") & ~table.having(UNDER_WAY)
        reporting = np.flatnonzero(current & table.column("reported_time") & self._needs_time)
        reported, first = np.unique(workloads[reporting], return_index=True)
        self._reporters = dict(zip(reported.tolist(), reporting[first].tolist(), strict=True))
        has_failed = np.array([*(error.stage == SILENT for error in table.errors.values), False])
        is_clocked: Mask = np.isfinite(table.column("time_s")) & ~table.column("reported_time")
        is_clocked &= table.made_from.codes[: table.size] != MISSING
        wrongly = np.where(np.isin(workloads, reported), is_clocked, has_failed[table.errors.codes[: table.size]])
        rows: list[int] = np.flatnonzero(current & wrongly).tolist()
        return rows

    def _reports(self, row: int) -> bool:
        table = self._table
        is_current = not table.stale[row] and table.status_of(row) not in UNDER_WAY
        return self._needs_time and bool(table.reported_time[row]) and is_current
