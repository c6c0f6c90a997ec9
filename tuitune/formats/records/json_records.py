"""A script's own results in one file: JSON Lines, or a list or an object of records."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from tuitune.formats import values
from tuitune.formats.files import HEAD_BYTES, Tail, head_of
from tuitune.formats.json_stream import GAP, Item
from tuitune.formats.limits import MAX_CELLS, MAX_ROWS, ContentError, require_at_most
from tuitune.formats.passed_over import Reason, reason_by_name
from tuitune.formats.reader import READ_ERRORS, FileReader, Probe, ReadOptions, state_without_end
from tuitune.formats.records.fields import Flattener, Record
from tuitune.formats.records.keys import UNIT_KEYS, Figure, Kind, key_named
from tuitune.formats.records.names import is_sweep
from tuitune.formats.records.rows import NAME, PROGRESS, Columns, RecordTable
from tuitune.formats.records.stream import Placed, RecordStream
from tuitune.formats.tables.problems import is_tuned
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.statuses import states_failure
from tuitune.model.candidate import FAILED, RunState, Status
from tuitune.model.events import Noticed
from tuitune.model.imported import Progressed, ReaderUpdate, Restarted
from tuitune.model.notices import NoticeKind
from tuitune.model.text import count_of

# "lines" has one object on each line, "bare" has objects one after another, and "held" has a list or an object that
# contains them.
Shape = Literal["lines", "bare", "held"]
_LINES_SUFFIX = re.compile(r".*\.(?:jsonl|ndjson|jsonlines)(?:\.gz)?", re.IGNORECASE)
_OBJECT_LINE = re.compile(r'^[ \t]*\{[ \t]*".*\}[ \t,\r]*$', re.MULTILINE)
# Matches a fragment of a JSON record, as opposed to text that a script prints between its records.
_OF_A_RECORD = re.compile(r"""^\{|\}$|\{\s*["']|["']\s*:\s*[\d"'\[{]|\x00""")
_CUT = "The file ends in the middle of a record, which is left out."
_decode = json.JSONDecoder().raw_decode


def shape_of(path: Path, head: str, flattener: Flattener) -> Shape:
    head = head.lstrip()
    if re.match(r"\[\s*(?:[{\]]|\Z)", head):
        return "held"
    try:
        first, end = _decode(head)
    except (ValueError, RecursionError):
        is_whole = head.startswith("{") and not _OBJECT_LINE.match(head.partition("\n")[2])
        is_lines = _LINES_SUFFIX.fullmatch(path.name) and not re.match(r"\{\s*\n", head)
        return "held" if is_whole and not is_lines else "lines"
    if not isinstance(first, dict):
        return "lines"
    if head[end:].strip() or _LINES_SUFFIX.fullmatch(path.name):
        return "bare" if "\n" in head[:end] or head[end:].lstrip(" \t,").startswith("{") else "lines"
    if _is_by_columns(first):
        raise ContentError("holds columns, and no records. From pandas, save it with to_json(orient='records').")
    record = flattener.record(first)
    return "held" if record.has_list or record.has_many or not record.figure else "bare"


def _is_by_columns(members: dict[str, Any]) -> bool:
    columns = [one for one in members.values() if isinstance(one, list) or (isinstance(one, dict) and "0" in one)]
    are_alike = len(columns) == len(members) > 1 and len(set(map(len, columns))) == 1
    return are_alike and any(key_named(name).figure for name in members)


class _NewColumnError(Exception):
    """A record has a field that the table lacks."""


class _LateUnitError(Exception):
    """The file's unit of time came after some of its records had been read without it."""


class JsonRecordsReader(FileReader):
    source = "records"
    last_resort = True
    heeds_options = True

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        if "{" not in probe.head or probe.has_table_suffix or reason_by_name(probe.path.name) is Reason.PROJECT:
            return None
        flattener = Flattener(probe.options)
        try:
            shape = shape_of(probe.path, probe.head, flattener)
            if shape == "lines":
                items: list[Item] = []
                for line in probe.head.split("\n", 100)[:100]:
                    _take_objects(line, items)
            else:
                items = RecordStream(Tail(probe.path), is_bare=shape == "bare").items_in(probe.head)
            records = [flattener.record(placed.members) for placed, _ in items]
        except READ_ERRORS:
            return probe.path if probe.named and probe.head.lstrip().startswith(("{", "[")) else None
        is_lines_file = bool(_LINES_SUFFIX.fullmatch(probe.path.name))
        is_list = is_lines_file or len(records) > 1 or any(not placed.name and shape == "held" for placed, _ in items)
        if probe.named:
            has_rows = is_list and any(not placed.name for placed, _ in items)
            return probe.path if has_rows or any(record.figure for record in records) else None
        # A log may have some JSON among its lines.
        if not is_list or not (is_lines_file or probe.head.lstrip().startswith(("{", "["))):
            return None
        # No record needs to have a time yet, because every candidate so far may have failed or still be running.
        holds_results = is_sweep(probe.path.name.partition(".")[0])
        has_result = any(
            record.figure is Figure.PLAIN
            or (record.figure and (is_lines_file or record.has_inputs or "time" in record.cells))
            or (record.has_inputs and record.ending in FAILED)
            or (holds_results and record.ending not in (None, Status.OK) and any(map(is_tuned, record.cells)))
            for record in records
        )
        return probe.path if has_result else None

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._flattener = Flattener(options)

    def start(self) -> None:
        self._shape: Shape | None = None
        self._columns, self._groups = Columns(), set[str]()
        self._table: RecordTable | None = None
        # The units that are stated beside the list of records. They are kept from one pass to the next.
        self._units: dict[str, Any] = {}
        self._rewind()

    def _rewind(self) -> None:
        self.rewind()
        self._stream = RecordStream(self.tail, is_bare=self._shape != "held")
        self._rows = self._damaged = self._other = self._left_out = 0
        self._unread: Record | None = None

    def read_on(self) -> Iterator[ReaderUpdate]:
        shape = shape_of(self.tail.path, head_of(self.tail.path, HEAD_BYTES), self._flattener)
        if shape != self._shape:
            yield from [Restarted()] * (self._shape is not None)
            self.start()
            self._shape = shape
            self._rewind()
        yield from self._follow_with_units()
        self.torn = bool(self.tail.rest.strip(b", \t\r\n")) or not self._rows or self._is_open
        if not self._rows:
            raise self._no_records()
        damaged, left_out = count_of(self._damaged, "line"), count_of(self._left_out, "record")
        yield Noticed("cut", _CUT * self._is_cut, NoticeKind.DAMAGE)
        yield Noticed("damage", f"Left out as damaged: {damaged}." * bool(self._damaged), NoticeKind.DAMAGE)
        yield Noticed("not json", f"Left out as not JSON: {count_of(self._other, 'line')}." * bool(self._other))
        yield Noticed("passed", f"Left out for having no result and no status: {left_out}." * bool(self._left_out))

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        if self._table is not None and self._table.rules.have_logs_changed():
            self.start()
            yield Restarted(rewritten=False)
            yield from self.read_on()

    def state(self) -> RunState:
        return state_without_end(filter(None, [self.stamp])) if self._is_open else super().state()

    @property
    def _is_open(self) -> bool:
        return self._shape == "held" and not self._stream.closed

    @property
    def _is_cut(self) -> bool:
        return bool(self.tail.rest.strip(b", \t\r\n"))

    def _follow_with_units(self) -> Iterator[ReaderUpdate]:
        try:
            yield from self._follow()
        except _LateUnitError:
            self._columns, self._table = Columns(), None
            self._rewind()
            yield Restarted(rewritten=False)
            yield from self._follow_with_units()

    def _follow(self) -> Iterator[ReaderUpdate]:
        """Yields the new records' updates. A new field changes the header, and then all records are converted again."""
        while True:
            batches = filter(None, self._batches())
            if (first := next(batches, None)) is None:
                return
            table = self._table = self._table or self._new_table()
            try:
                yield from table.rules.follow(self._chunks(chain([first], batches)), self._from_start, table.convert)
            except _NewColumnError:
                yield from (Progressed() for _ in self._batches())
                self._table = None
                self._rewind()
                yield Restarted(rewritten=False)
            else:
                yield from table.notices()
                return

    def _chunks(self, batches: Iterable[list[Record]]) -> Iterator[Chunk]:
        assert self._table is not None
        for records in batches:
            if self._layout() != self._table.layout:
                raise _NewColumnError
            yield self._table.chunk_of(records)

    def _from_start(self) -> Iterator[Chunk]:
        self._rewind()
        return self._chunks(filter(None, self._batches()))

    def _layout(self) -> list[tuple[str, Kind]]:
        """Returns the columns. A list's key becomes the `problem` column only if there are several such lists."""
        return [item for item in self._columns.layout if item != ("problem", Kind.PROBLEM) or len(self._groups) != 1]

    def _new_table(self) -> RecordTable:
        return RecordTable(self._layout(), self.options, name=self.name, folder=self.tail.path.parent)

    def _batches(self) -> Iterator[list[Record]]:
        for items in self._lines() if self._shape == "lines" else self._stream.batches():
            self._take_units()
            records = list(filter(None, (self._record(placed, text) for placed, text in items)))
            self._columns.take(records)
            if records and not self._rows:
                _require_within_limits(self.tail, records, len(self._columns.layout))
            self._rows += len(records)
            require_at_most(MAX_ROWS, self._rows, "rows")
            require_at_most(MAX_CELLS, self._rows * len(self._columns.layout), "cells")
            yield records

    def _take_units(self) -> None:
        units = {name: value for name, value in self._stream.members.items() if name.endswith(("unit", "units"))}
        is_new = any(name in units and name not in self._units for name in UNIT_KEYS)
        self._units |= units
        if is_new and self._rows:
            raise _LateUnitError

    def _lines(self) -> Iterator[list[Item]]:
        for data in self.tail.blocks():
            items: list[Item] = []
            *lines, unended = codecs.utf_8_decode(data)[0].split("\n")
            for line in lines:
                rest = line[_take_objects(line, items) :].strip()
                if rest and not rest.startswith(("#", "//")):
                    is_damaged = bool(_OF_A_RECORD.search(rest))
                    self._damaged, self._other = self._damaged + is_damaged, self._other + (not is_damaged)
            # An object is whole once it is closed, with or without its newline.
            self.tail.take(data.rfind(b"\n") + 1 + len(unended[: _take_objects(unended, items)].encode()))
            yield items

    def _record(self, placed: Placed, text: str) -> Record | None:
        record = self._flattener.record(self._units | placed.members if self._units else placed.members, text)
        if not record.figure and record.ending is None:
            if states_failure(placed.group):
                record.add("error", f"listed under '{values.text(placed.group)}'")
            elif record.has_inputs and not _has_figure_unknown(record):
                record.add(PROGRESS, Status.BENCHMARKING)
            elif not record.has_inputs:
                self._left_out, self._unread = self._left_out + (not placed.name), self._unread or record
                return None
        if placed.name:
            record.add(NAME, values.text(placed.name))
        if placed.is_problem:
            self._groups.add(placed.group)
            record.add("problem", values.text(placed.group), Kind.PROBLEM)
        return record

    def _no_records(self) -> ContentError:
        if self._unread is None:
            return ContentError("has no whole record yet" if self._is_open or self._is_cut else "has no records")
        keys = ", ".join(f"'{name}'" for name in list(self._unread.cells)[:24])
        return ContentError(
            f"no record has a time. The first has {keys}. Name one with --time-column NAME:UNIT, "
            "or rank by another with --objective NAME:max or NAME:min."
        )


def _require_within_limits(tail: Tail, first: list[Record], width: int) -> None:
    """Refuses an oversized file early.

    If the first records suggest that the file exceeds a limit, its records are counted, which is far quicker than
    parsing them.
    """
    start = first[0].text[: first[0].text.find(":") + 1]
    are_told_by_start = start and all(record.text.count(start) == 1 for record in first)
    if not are_told_by_start or 4 * len(first) < min(MAX_ROWS, MAX_CELLS / width) * tail.progress:
        return
    counting, rows = Tail(tail.path), 0
    for data in counting.blocks():
        rows += counting.take(len(data)).count(start.encode())
        require_at_most(MAX_ROWS, rows, "rows")
        require_at_most(MAX_CELLS, rows * width, "cells")


def _has_figure_unknown(record: Record) -> bool:
    """Whether the record has a fraction outside its configuration, which is probably a result with an unknown name."""
    return any("." in cell and values.number(cell) for name, cell in record.cells.items() if name not in record.kinds)


def _take_objects(line: str, items: list[Item]) -> int:
    """Appends a line's objects to `items`, and returns where they end. Two writers may put two objects on one line."""
    end = 0
    with suppress(ValueError):
        while line.startswith("{", end := GAP.match(line, end).end()):  # type: ignore[union-attr]
            value, after = _decode(line, end)
            items.append((Placed(value, "", "", False), line[end:after]))
            end = after
    return end
