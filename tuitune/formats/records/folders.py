"""A script's own results as a folder, or a few files, for each candidate."""

import errno
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np

from tuitune.formats.batch import coded, failed_mask
from tuitune.formats.reader import LIVE_S, READ_ERRORS, Probe, Reader, ReadOptions
from tuitune.formats.records.candidates import Candidate
from tuitune.formats.records.fields import Record
from tuitune.formats.records.folder_rows import records_of
from tuitune.formats.records.rows import NAME, Columns, RecordTable
from tuitune.formats.records.sweep import Sweep
from tuitune.formats.values import text
from tuitune.model.candidate import STATUS_CODE, STATUSES, UNDER_WAY, Failure, RunState, Status
from tuitune.model.events import Noticed
from tuitune.model.imported import ImportedColumns, Progressed, ReaderUpdate, Restarted
from tuitune.model.notices import NoticeKind

CHUNK_ROWS = 1000
# Any change rebuilds the whole table, so it always equals a fresh read. The next rebuild waits this many times as long
# as the last one took.
TABLE_REST = 2
MAX_NAMED = 3


class FolderReader(Reader):
    source = "folders"
    last_resort = True
    heeds_options = True

    def __init__(self, sweep: Sweep, options: ReadOptions) -> None:
        super().__init__(sweep.layout.top, options)
        self.sweep = sweep
        self._shown: list[Candidate] | None = None
        self._changed_at: float | None = None
        self._refusal: Exception | None = None
        self._is_under_way = False

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        """Claims nothing: no single file identifies such a run, so `CandidateSearch` finds them."""
        return None

    def with_options(self, options: ReadOptions) -> Self:
        self.sweep.tree.read_with(options)
        return type(self)(self.sweep, options)

    def read(self) -> Iterator[ReaderUpdate]:
        yield from (Progressed() for _ in self.sweep.refresh())
        if not self.sweep.evidence:
            raise FileNotFoundError(errno.ENOENT, "has no candidates any more", str(self.path))
        if self._shown is not self.sweep.candidates:
            started = time.thread_time()
            self._changed_at = None if self._shown is None else time.monotonic()
            try:
                yield from self._all_rows()
                self._refusal = None
            except READ_ERRORS as error:
                self._refusal = error
            self._shown = self.sweep.candidates
            self.sweep.rests_until = (
                time.monotonic() + TABLE_REST * (time.thread_time() - started) * self.options.follow
            )
        if self._refusal:
            raise self._refusal.with_traceback(None)

    def state(self) -> RunState:
        if self._changed_at is not None and time.monotonic() - self._changed_at < LIVE_S:
            return "running"
        if not self._is_under_way:
            return "finished"
        return "running" if time.time() - self.sweep.tree.newest_ns / 1e9 < LIVE_S else "interrupted"

    def _all_rows(self) -> Iterator[ReaderUpdate]:
        candidates, names = self.sweep.candidates, Columns()
        names.take(records := records_of(candidates, self.sweep.tree))
        table = RecordTable(names.layout, self.options, name=self.name, folder=self.path)
        table.has_folders = not self.sweep.layout.is_flat
        starts = range(0, len(records), CHUNK_ROWS)
        chunks = [table.chunk_of(records[start : start + CHUNK_ROWS]) for start in starts]
        for chunk in chunks:
            table.rules.survey(chunk)
        table.rules.settle()
        assert table.rules.converter is not None
        yield Restarted(rewritten=False)
        yield from table.rules.describe()
        unsettled, self._is_under_way = [], False
        for start, chunk in zip(starts, chunks, strict=True):
            columns, some = table.convert(table.rules.converter, chunk), candidates[start : start + CHUNK_ROWS]
            self._add_files(columns, some, records[start : start + CHUNK_ROWS])
            statuses = [STATUSES[code] for code in columns.status_codes.tolist()]
            unsettled += [one.folder for one, status in zip(some, statuses, strict=True) if status is not Status.OK]
            self._is_under_way |= not UNDER_WAY.isdisjoint(statuses)
            self.progress = start / len(records)
            yield columns
        self.sweep.tree.likely_to_change = [*self.sweep.tree.upper_folders(), *dict.fromkeys(reversed(unsettled))]
        yield from table.rules.describe()
        yield from table.notices()
        damaged = [f"{one.folder}/{name}" for one in candidates for name in one.damaged]
        yield _left_out("half-written", "Half-written or damaged", damaged)
        yield _left_out("runs", "With many results or too large a one", self.sweep.unreadable)

    def _add_files(self, columns: ImportedColumns, candidates: list[Candidate], records: list[Record]) -> None:
        """Attaches each row's files, and adds to each failure what its logs say."""
        assert columns.errors is not None and columns.names is not None
        named = columns.files or [()] * len(candidates)
        if self.sweep.layout.is_flat:
            own = [
                [*(f"{one.folder}/{name}" for name in one.stamps if not one.parts or "/" not in name), *one.parts]
                for one in candidates
            ]
            columns.folders = [next(iter(one.parts), None) for one in candidates]
            ids = [columns.names[0][code] if code >= 0 else None for code in columns.names[1].tolist()]
            columns.names = coded((name or one.cells[NAME] for name, one in zip(ids, records, strict=True)), str)
        else:
            columns.folders = [one.folder for one in candidates]
            own = [[one.folder, *one.parts] for one in candidates]
        columns.files = [[*first, *others] for first, others in zip(own, named, strict=True)]
        known, codes = columns.errors
        errors: list[Failure | None] = [known[code] if code >= 0 else None for code in codes.tolist()]
        for row in np.flatnonzero(failed_mask(columns)).tolist():
            if (said := errors[row]) is not None:
                cells, status = records[row].cells, STATUSES[columns.status_codes[row]]
                has_reason = any(cell.lstrip().startswith(said.summary) for cell in cells.values()) or bool(said.trace)
                status, errors[row] = candidates[row].explained(status, said, has_reason=has_reason)
                columns.status_codes[row] = STATUS_CODE[status]
        columns.errors = coded(errors, lambda error: error)


def _left_out(topic: str, why: str, paths: list[str]) -> Noticed:
    listed = ", ".join(paths[:MAX_NAMED]) + f" and {len(paths) - MAX_NAMED:,} more" * (len(paths) > MAX_NAMED)
    return Noticed(topic, text(f"{why}, and so left out: {listed}.") * bool(paths), NoticeKind.DAMAGE)
