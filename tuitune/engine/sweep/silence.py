"""Failing the *silent* rows, whose program reported no time although those of other rows did.

A silent row has only a wall-clock time, which cannot be ranked against self-reported times.
"""

import statistics

import numpy as np
from msgspec.structs import replace

from tuitune.model import samples
from tuitune.model.candidate import SILENT, STATUS_CODE, UNDER_WAY, Failure, Status
from tuitune.model.columns import MISSING, Rows
from tuitune.model.events import Ended
from tuitune.model.table import Table
from tuitune.model.vote import failed_in_stage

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
        # For each workload that has reported times, one row that reported its time.
        self._reporters: dict[int, int] = {}

    def judged(self, event: Ended) -> Ended:
        """Returns the result with the rule applied. A silent failure keeps its samples, so that it can be restored."""
        # A result of format 1 does not record how it was timed.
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
        """Returns the rows whose status must change now that this row has a new result."""
        table = self._table
        reporter = self._reporters.get(workload := int(table.workload[row]))
        if not self._reports(row) if reporter is None else self._reports(reporter):
            return []
        self._reporters.pop(workload, None)
        return self._misjudged_among(table.rows_of(workload))

    def misjudged(self) -> list[int]:
        """Returns all the rows whose status must change, checking the whole table."""
        self._reporters = {}
        return self._misjudged_among(np.arange(self._table.size))

    def _misjudged_among(self, rows: Rows) -> list[int]:
        """`rows` must contain every row of the workloads that it covers."""
        table = self._table
        rows = rows[~table.stale[rows] & (table.status[rows] >= STATUS_CODE[Status.OK])]
        workloads, reports = table.workload[rows], table.reported_time[rows]
        # Remember the last reporting row, since it is the least likely to be re-run next.
        reporting = rows[reports & self._needs_time][::-1]
        reported, first = np.unique(table.workload[reporting], return_index=True)
        self._reporters.update(zip(reported.tolist(), reporting[first].tolist(), strict=True))
        is_clocked = np.isfinite(table.time_s[rows]) & ~reports & (table.made_from.codes[rows] != MISSING)
        has_failed = failed_in_stage(table, rows, SILENT)
        misjudged: list[int] = rows[np.where(np.isin(workloads, reported), is_clocked, has_failed)].tolist()
        return misjudged

    def _reports(self, row: int) -> bool:
        table = self._table
        is_current = not table.stale[row] and table.status_of(row) not in UNDER_WAY
        return self._needs_time and bool(table.reported_time[row]) and is_current
