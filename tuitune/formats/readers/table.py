"""Any CSV or TSV with a row a candidate."""

import io
import re
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from tuitune.formats.files import MAX_COLUMNS, Stamp
from tuitune.formats.reader import FileReader, Probe
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.headers import MAX_HEADER_CHARS, Header, Name, find_header, fold
from tuitune.formats.tables.numbers import is_number
from tuitune.formats.tables.roles import choose_roles, choose_time
from tuitune.formats.tables.rows import Chunk, TableError, split_rows
from tuitune.model.errors import InputError
from tuitune.model.events import Described, Noticed
from tuitune.model.imported import ImportedColumns, ReaderUpdate
from tuitune.model.text import count_of

SAMPLE_ROWS = 1000
# A last line with no newline counts once the file has not changed for this long.
SETTLED_S = 0.6
# A single read waits this long to see whether a file that has just changed is still growing.
GROWTH_CHECK_S = 0.15
# Markup, or JSON with anything above it.
_NO_TABLE = re.compile(r'\s*(<|\[\s*[\[{"\d])|(.*\n){0,2}\s*\{')


def header_of(probe: Probe) -> Header | None:
    if _NO_TABLE.match(probe.head):
        return None
    if "header" not in probe.notes:
        probe.notes["header"] = find_header(probe.head, probe.options.time_column)
    header: Header | None = probe.notes["header"]
    return header


class TableReader(FileReader):
    source = "table"
    last_resort = True

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        is_table = probe.path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))
        if (header := header_of(probe)) is None:
            return probe.path if is_table and probe.named else None
        asked = fold((probe.options.time_column or "").partition(":")[0])
        names = [Name.of(name) for name in header.names if len(name) < 60]
        has_time = (bool(asked) and asked in header.folded) or any(name.is_time for name in names)
        if probe.named or is_table:
            return probe.path if probe.named or has_time or any(name.says_time for name in names) else None
        # Logs and prose have commas and the word "ms" too.
        rows = [row.split(header.delimiter) for row in probe.head[header.end :].splitlines()[:3]]
        is_regular = all(len(row) == len(header.names) for row in rows)
        has_numbers = any(is_number(cell) for row in rows for cell in row)
        is_terse = not any(re.search(r"\s\d|(\S+\s){4}", name) for name in header.names)
        return probe.path if has_time and is_regular and has_numbers and is_terse else None

    def converter_for(self, header: Header, sample: list[list[str]]) -> Converter:
        time_column = choose_time(header, sample, self.options.time_column)
        return Converter(header, choose_roles(header, sample, *time_column), sample)

    def columns_of(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        return converter.convert(chunk)

    def notices(self) -> list[Noticed]:
        return []

    def start(self) -> None:
        self._converter: Converter | None = None
        self._passed = 0
        # The last row came from a line that had not ended.
        self._provisional = False

    def read_on(self) -> Iterator[ReaderUpdate]:
        self._seen_at, self._settled = time.monotonic(), False
        for data in self.tail.blocks():
            yield from self._read_lines(data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1], ended=True)
        self.torn = bool(self.tail.rest.strip()) or self._converter is None

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        if self._settled or not self.torn or not self._stopped_growing():
            return
        self._settled = True
        yield from self._read_lines(self.tail.rest, ended=False)

    def _stopped_growing(self) -> bool:
        assert self.stamp is not None
        if max(self.stamp.age_s, time.monotonic() - self._seen_at) > SETTLED_S:
            return True
        if self.options.follow:
            return False
        time.sleep(GROWTH_CHECK_S)
        return Stamp.of(self.tail.path) == self.stamp

    def _read_lines(self, data: bytes, *, ended: bool) -> Iterator[ReaderUpdate]:
        try:
            yield from self._convert(data, ended)
        except TableError as error:
            raise InputError(f"{self.tail.path}: {error}") from None

    def _convert(self, data: bytes, ended: bool) -> Iterator[ReaderUpdate]:
        text, preamble = data.decode("utf-8-sig", "replace"), ""
        if self._converter is not None:
            header = self._converter.header
        elif found := self._find_header(text, is_all=not ended):
            header, preamble, text = found, text[: found.end], text[found.end :]
        else:
            return
        chunk = split_rows(text, header, free_text_last=header.folded[-1] in ("error", "comments", "message"))
        if not ended and chunk.records and _is_short(chunk.records[-1], header):
            chunk = Chunk([[] for _ in header.names], [])
        if self._converter is None:
            # The columns' roles follow from the first rows, so the header is read again until there is one.
            if ended and not chunk.records:
                return
            converter = self.converter_for(header, [cells[:SAMPLE_ROWS] for cells in chunk.columns])
            self._converter = converter if ended else None
            yield Described(name=self.name, parameters=list(converter.roles.params))
            yield from self.notices()
        else:
            converter = self._converter
        if chunk.records:
            columns = self.columns_of(converter, chunk)
            columns.replaces_last, self._provisional = self._provisional, not ended
            yield columns
        if ended:
            self._passed += chunk.passed
            self.tail.take(len(data) if chunk.used_lines is None else _bytes_in_lines(data, preamble, chunk.used_lines))
        else:
            self.torn = not chunk.records
        yield from self._remarks(converter, chunk, is_cut=not ended and not chunk.records and bool(text.strip()))

    def _find_header(self, text: str, *, is_all: bool) -> Header | None:
        header = find_header(text, self.options.time_column)
        if header is None and (is_all or len(text) > MAX_HEADER_CHARS):
            if not text.strip():
                raise TableError("the file is empty")
            raise TableError("no header row was found: one with a name for each parameter and for the time")
        if header is not None and len(header.names) > MAX_COLUMNS:
            raise TableError(f"more than the limit of {MAX_COLUMNS:,} columns")
        return header

    def _remarks(self, converter: Converter, chunk: Chunk, *, is_cut: bool) -> Iterator[ReaderUpdate]:
        cut = "The table ends in the middle of a row or of a quoted cell. That row is left out."
        yield Noticed("cut", cut if is_cut else "")
        if chunk.passed and self._passed:
            yield Noticed("passed", f"Left out as notes or totals: {count_of(self._passed, 'line')}.")
        if converter.unknown_statuses:
            words = ", ".join(f"'{word}'" for word in sorted(converter.unknown_statuses))
            yield Noticed("statuses", f"These statuses are not known, and count as failures: {words}.")


def _is_short(record: str, header: Header) -> bool:
    """Whether a line with no newline stops before a column that could change what its row means."""
    missing = header.folded[record.count(header.delimiter) + 1 :]
    return any(name not in ("", "error", "comment", "comments", "note", "notes") for name in missing)


def _bytes_in_lines(data: bytes, preamble: str, count: int) -> int:
    count += sum(1 for _ in io.StringIO(preamble, newline=""))
    return sum(map(len, islice(data.splitlines(keepends=True), count)))
