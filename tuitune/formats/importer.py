"""Turns a reader's updates into short steps that build a table. Another thread may run the steps."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from tuitune.formats.batch import Batch, batch_of, batch_of_columns, write_batch
from tuitune.formats.files import Stamp, describe_problem, stamps_of
from tuitune.formats.limits import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, MAX_WORKLOADS, ColumnsError, require_at_most
from tuitune.formats.originals import Original, Originals
from tuitune.formats.overrides import Overrides
from tuitune.formats.reader import READ_ERRORS, Reader, ReadOptions
from tuitune.formats.repeats import Repeats, show_medians
from tuitune.formats.values import text
from tuitune.model.candidate import RunState, Workload
from tuitune.model.columns import MISSING
from tuitune.model.errors import InputError
from tuitune.model.events import Described, Noticed, StateChanged
from tuitune.model.fold import apply_event
from tuitune.model.imported import Imported, ImportedColumns, Progressed, ReaderUpdate, Restarted
from tuitune.model.notices import NoticeKind
from tuitune.model.table import FIRST_CAPACITY, PLAIN_COLUMNS, Table

BATCH_ROWS = 500
# A rewritten file with fewer rows than before may be half-written, so it waits this long to be shown.
SHRUNK_WAIT_S = 0.7
_HALF_WRITTEN = "The file is half-written. These rows are from before it changed."

Step = Callable[[], object]


class _Reading:
    """One pass over a run's files. Only steps change `table` and `originals`; the reading thread owns the rest."""

    def __init__(self, reader: Reader, keep_originals: bool) -> None:
        self.table = Table()
        self.originals = Originals()
        self.size = 0
        self.started_at = time.monotonic()
        self._reader = reader
        self._keep_originals = keep_originals
        self._about = Described(name=text(reader.name), source=reader.source)
        apply_event(self.table, self._about)
        self._state: RunState | None = None
        self._capacity = FIRST_CAPACITY
        self._names: set[tuple[str, str]] = set()
        self._workloads: dict[str, tuple[int, Workload]] = {}
        self._rows_by_key: dict[str, int] = {}
        self._waiting: dict[int, Imported] = {}
        self._repeats = Repeats()

    def take(self, update: ReaderUpdate) -> Iterator[Step]:
        if isinstance(update, Imported):
            self._waiting[self._row_for(update.key)] = update
            if len(self._waiting) >= BATCH_ROWS:
                yield from self._flush()
            return
        yield from self._flush()
        if isinstance(update, ImportedColumns):
            if update.keys:
                rows = np.array(list(map(self._row_for, update.keys)))
            else:
                rows = np.arange(self.size, self.size + len(update.status_codes))
                self.size += len(rows)
            yield from self._write(batch_of_columns(rows, update, keep_originals=self._keep_originals))
        elif isinstance(update, Described):
            self._check_limits(param=update.parameters)
            name, parameters = text(update.name), list(map(text, update.parameters))
            self._about = msgspec.structs.replace(update, name=name, parameters=parameters, source=self._reader.source)
            yield self._describe()
        elif isinstance(update, Progressed | Restarted):
            yield lambda: None
        else:
            yield partial(apply_event, self.table, update)

    def catch_up(self) -> Iterator[Step]:
        """Yields the last steps of a read: the buffered rows, the repeats' medians and the run's state."""
        yield from self._flush()
        if news := self._repeats.news():
            yield partial(show_medians, self.table, news)
        if (state := self._reader.state()) != self._state:
            self._state = state
            yield partial(apply_event, self.table, StateChanged(state, at=0.0))

    def _row_for(self, key: str | None) -> int:
        row = self.size if key is None else self._rows_by_key.setdefault(key, self.size)
        self.size = max(self.size, row + 1)
        return row

    def _flush(self) -> Iterator[Step]:
        if self._waiting:
            rows, candidates = np.array(list(self._waiting)), list(self._waiting.values())
            self._waiting = {}
            batch = batch_of(rows, candidates, keep_originals=self._keep_originals)
            twins = [self._rows_by_key.get(one.duplicate_of or "", MISSING) for one in candidates]
            batch.plain["duplicate_of"] = np.array(twins)
            yield from self._write(batch)

    def _describe(self) -> Step:
        workloads = [workload for _, workload in self._workloads.values()]
        return partial(apply_event, self.table, msgspec.structs.replace(self._about, workloads=workloads))

    def _write(self, batch: Batch) -> Iterator[Step]:
        known = len(self._workloads)
        workloads, codes = batch.columns.workloads or ([{}], np.zeros(len(batch.rows), np.intp))
        places = [self._workloads.setdefault(repr(one), (len(self._workloads), one))[0] for one in workloads]
        keys = (key for workload in workloads for key in workload)
        self._check_limits(param=batch.columns.params, metric=batch.columns.metrics, workload=keys)
        batch.plain["workload"] = np.array(places)[codes]
        if self._reader.has_repeats:
            self._repeats.add(batch, self._about.objective)
        if len(self._workloads) > known:
            yield self._describe()
        if self.size > self._capacity:
            self._capacity = self.size * 3 // 2
            growth = self.table.grow(self._capacity)
            yield from [partial(next, growth, None)] * (len(PLAIN_COLUMNS) + len(self._names))
            yield partial(list, growth)
        yield partial(self._write_now, batch)

    def _write_now(self, batch: Batch) -> None:
        write_batch(self.table, batch)
        if batch.packed_originals:
            self.table.offset[batch.rows] = self.originals.add(batch.rows, batch.packed_originals, batch.samples_s)

    def _check_limits(self, **names_by_kind: Iterable[str]) -> None:
        self._names.update((kind, name) for kind, names in names_by_kind.items() for name in names)
        require_at_most(MAX_ROWS, self.size, "rows")
        require_at_most(MAX_COLUMNS, len(self._names), "columns")
        require_at_most(MAX_CELLS, self.size * len(self._names), "cells")
        require_at_most(MAX_WORKLOADS, len(self._workloads), "workloads")


class Importer:
    """Reads a run into `table`. Any one thread may call `steps`, and the steps that it yields must run in order."""

    def __init__(self, reader: Reader, *, keep_originals: bool = True) -> None:
        self.reader = reader
        self._keep_originals = keep_originals
        # `_latest` is being read, `_sent` is the last reading that a step was yielded to show, and `_shown` is the last
        # one for which that step has run.
        self._latest = self._sent = self._shown = _Reading(reader, keep_originals)
        # The table's column names, if the last read failed because the user must say what the columns are.
        self.refused_columns: list[str] = []
        self._said_torn = False
        has_options = replace(reader.options, follow=False) != ReadOptions()
        self._overrides = Overrides(reader) if has_options and not reader.heeds_options else None
        # The latest reading re-reads the content that is already shown.
        self._is_same_content = False
        self._refusal: tuple[dict[Path, Stamp], str] | None = None

    @property
    def table(self) -> Table:
        return self._shown.table

    def original(self, row: int) -> Original:
        batch = int(self.table.offset[row])
        return Original() if batch == MISSING else self._shown.originals.get(batch, row)

    def samples_of(self, row: int) -> list[float]:
        batch = int(self.table.offset[row])
        samples_s = None if batch == MISSING else self._shown.originals.samples_s[batch].get(row)
        return [] if samples_s is None else samples_s.tolist()

    def steps(self) -> Iterator[Step]:
        # Files that were refused are not read again at every poll.
        stamps = stamps_of(list(self.reader.files))
        are_settled = all(stamp.is_settled for stamp in stamps.values())
        if self._refusal and self._refusal[0] == stamps:
            raise InputError(self._refusal[1])
        self._refusal = None
        try:
            for step in self._read():
                yield step
                if not self._sent.size and self._sent is not self._latest:
                    yield self._send()
        except READ_ERRORS as error:
            message = self.reader.explain(error)
            self.refused_columns = error.columns if isinstance(error, ColumnsError) else []
            self._refusal = (stamps, message) if stamps and are_settled else None
            raise InputError(message) from error
        if self._latest is self._sent:
            return
        waited = time.monotonic() - self._latest.started_at > SHRUNK_WAIT_S
        if self._is_same_content or self._latest.size >= self._sent.size or (waited and not self.reader.torn):
            yield self._send()
        elif waited and not self._said_torn:
            self._said_torn = True
            yield partial(apply_event, self._sent.table, Noticed("rewritten", _HALF_WRITTEN, NoticeKind.DAMAGE))

    def _read(self) -> Iterator[Step]:
        updates = self.reader.read()
        for update in self._overrides.apply(updates) if self._overrides else updates:
            if isinstance(update, Restarted):
                self._is_same_content = not update.rewritten and (self._is_same_content or self._latest is self._sent)
                self._latest = _Reading(self.reader, self._keep_originals)
            else:
                yield from self._latest.take(update)
        yield from self._latest.catch_up()

    def _send(self) -> Step:
        self._sent, self._said_torn = self._latest, False
        return partial(self._show, self._latest)

    def _show(self, reading: _Reading) -> None:
        reading.table.version += self.table.version + 1
        self._shown = reading


def table_of(reader: Reader) -> Table:
    """Reads a whole run at once. A reader uses this when its run includes a file in another format."""
    importer = Importer(reader, keep_originals=False)
    try:
        for step in importer.steps():
            step()
    except OSError as error:
        raise InputError(describe_problem(reader.path, error)) from error
    return importer.table
