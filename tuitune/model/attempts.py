"""What the four events of an attempt do to a table: `Proposed`, `Started`, `Compiled` and `Ended`.

They are nearly all of a journal. Setting the cells of a numpy array one by one is slow, so their
values are gathered first, and then written a column at a time.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from math import nan
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.model import events
from tuitune.model.candidate import FAILED, STATUS_CODE, UNDER_WAY, Status
from tuitune.model.columns import MISSING
from tuitune.model.table import Table
from tuitune.model.tally import note_replaced

_COMPILING, _COMPILED, _BENCHMARKING = (
    STATUS_CODE[status] for status in (Status.COMPILING, Status.COMPILED, Status.BENCHMARKING)
)
# Each has the same name in `Ended` and in `Table`. In a column of floats, None becomes NaN.
_PLAIN_FIELDS = ("attempt", "key", "spread", "cached", "checked", "reported_time")
_MAX_ATTEMPT, _MAX_KEY = 2**31 - 1, 2**64 - 1


class Attempts:
    """Call `write` before anything else reads or changes the table's rows."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._facts = table.facts
        # With the rows that are not written yet.
        self._size = table.size
        self._proposed: list[events.Proposed] = []
        self._compiled: list[events.Compiled] = []
        self._ended: dict[int, events.Ended] = {}
        self._offsets: list[int] = []
        self._stale_rows: list[int] = []
        self._statuses: dict[int, int] = {}

    def handlers(self) -> dict[type, Callable[[Any, int], None]]:
        """Each takes an event and its offset, and raises IndexError, with nothing changed, if it cannot follow."""
        return {
            events.Proposed: self._propose,
            events.Started: self._start,
            events.Compiled: self._compile,
            events.Ended: self._end,
        }

    def write(self) -> None:
        if self._proposed:
            self._write_proposed()
        if self._compiled:
            self._write_compiled()
        if self._statuses:
            self._table.status[list(self._statuses)] = list(self._statuses.values())
            self._statuses.clear()
        if self._ended:
            self._write_ended()

    def _propose(self, event: events.Proposed, _: int) -> None:
        if event.id != self._size or not 0 <= event.workload < len(self._facts.about.workloads):
            raise IndexError(event.id)
        self._proposed.append(event)
        self._size += 1

    def _start(self, event: events.Started, _: int) -> None:
        if not 0 <= event.id < self._size:
            raise IndexError(event.id)
        facts = self._facts
        if event.slot in facts.jobs:
            facts.end_job(event.slot, event.at)
        facts.jobs[event.slot] = event
        facts.last_at = event.at
        if not event.purpose:
            if event.id in self._ended:
                self.write()
            self._statuses[event.id] = _COMPILING if event.lane == "compile" else _BENCHMARKING

    def _compile(self, event: events.Compiled, _: int) -> None:
        if not 0 <= (row := event.id) < self._size:
            raise IndexError(row)
        # Metrics get their columns in the order in which they first appear.
        if row in self._ended or (event.metrics and not event.metrics.keys() <= self._table.metrics.keys()):
            self.write()
        self._compiled.append(event)
        self._statuses[row] = _COMPILED
        self._facts.end_job_of(row, event.at)

    def _end(self, event: events.Ended, offset: int) -> None:
        row, table = event.id, self._table
        are_known = 0 <= row < self._size and 0 <= (event.duplicate_of or 0) < self._size
        if not (are_known and 0 <= event.attempt <= _MAX_ATTEMPT and event.key <= _MAX_KEY):
            raise IndexError(row)
        if row in self._ended:
            self.write()
        if row < table.size and table.offset.item(row) != MISSING:
            self._replace_result(event)
        self._ended[row] = event
        self._offsets.append(offset)
        self._statuses[row] = STATUS_CODE[event.status]
        if event.made_from is not None and self._facts.provenance.is_stale(event.made_from):
            self._stale_rows.append(row)
        self._facts.end_job_of(row, event.at, event.status in FAILED)

    def _replace_result(self, event: events.Ended) -> None:
        row, table, original = event.id, self._table, event.duplicate_of
        table.earlier_offsets.setdefault(row, []).append(int(table.offset[row]))
        if row in self._statuses or table.status_of(row) in UNDER_WAY:
            return
        # The row had no job of its own: an undone edit brought its result back, or its original was run again.
        follows_a_rerun = original is not None and original < table.size and table.before[original]
        if table.stale[row] or (follows_a_rerun and event.measurement != table.measurement[row]):
            note_replaced(table, [row])

    def _write_proposed(self) -> None:
        table, proposed, self._proposed = self._table, self._proposed, []
        rows = slice(table.add_rows(len(proposed)), table.size)
        table.workload[rows] = workloads = [event.workload for event in proposed]
        table.manual[rows] = [event.manual for event in proposed]
        points = [event.params for event in proposed]
        for name in dict.fromkeys(chain.from_iterable(points)):
            column = table.param_column(name)
            column.codes[rows] = column.codes_of([point.get(name) for point in points])
        if (baseline := self._facts.about.baseline) is not None:
            table.baseline[rows] = [point == baseline for point in points]
        if self._facts.outcomes:
            self._facts.reopened.update(workloads)

    def _write_compiled(self) -> None:
        table, compiled, self._compiled = self._table, self._compiled, []
        table.cached[[event.id for event in compiled]] = [event.cached for event in compiled]
        for event in compiled:
            for name, value in event.metrics.items():
                table.metric_column(name)[event.id] = value

    def _write_ended(self) -> None:
        table, facts, ended = self._table, self._facts, list(self._ended.values())
        rows, ok = np.fromiter(self._ended, np.intp, len(ended)), Status.OK

        def write(column: NDArray[Any], values: Iterable[object]) -> None:
            column[rows] = np.fromiter(values, column.dtype, len(ended))

        for name in _PLAIN_FIELDS:
            write(getattr(table, name), map(attrgetter(name), ended))
        write(table.time_s, [event.time_s if event.status is ok else None for event in ended])
        write(table.duplicate_of, [MISSING if event.duplicate_of is None else event.duplicate_of for event in ended])
        write(table.measurement, [event.measurement or event.attempt for event in ended])
        write(table.offset, self._offsets)
        table.stale[rows] = table.forced[rows] = False
        table.stale[self._stale_rows] = True
        table.errors.codes[rows] = table.errors.codes_of([event.error for event in ended])
        table.devices.codes[rows] = table.devices.codes_of([event.device for event in ended])
        table.outputs.codes[rows] = table.outputs.codes_of([event.outputs for event in ended])
        table.made_from.codes[rows] = table.made_from.codes_of([event.made_from for event in ended])
        metrics = [event.metrics for event in ended]
        for name in dict.fromkeys(chain(table.metrics, *metrics)):
            write(table.metric_column(name), [each.get(name, nan) for each in metrics])
        for row in self._ended.keys() & facts.profiles.keys():
            table.show_profiles(row, keep=self._ended[row].metrics)
        facts.result_count += len(ended)
        if facts.outcomes:
            facts.reopened.update(table.workload[rows].tolist())
        self._ended, self._offsets, self._stale_rows = {}, [], []
