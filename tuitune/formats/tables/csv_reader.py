"""The base for a format that is a table with a row a candidate."""

import io
import time
from abc import abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

from tuitune.formats.files import Stamp
from tuitune.formats.headers import Header, find_header
from tuitune.formats.limits import MAX_COLUMNS, MAX_HEADER_CHARS, ContentError, require_at_most
from tuitune.formats.reader import FileReader
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.roles import Roles
from tuitune.formats.tables.rows import Chunk, split_rows
from tuitune.model.events import Described, Noticed
from tuitune.model.imported import ImportedColumns, ReaderUpdate
from tuitune.model.text import count_of

SAMPLE_ROWS = 1000
# A last line with no newline counts once the file has not changed for this long.
SETTLED_S = 0.6
# A single read waits this long to see whether a file that has just changed is still growing.
GROWTH_CHECK_S = 0.15


class CsvReader(FileReader):
    heeds_options = True
    converter_type: ClassVar[type[Converter]] = Converter
    # What a user should know of any file in this format.
    notice: ClassVar[str] = ""

    @abstractmethod
    def roles_of(self, header: Header, sample: list[list[str]]) -> Roles:
        """What each column is. The sample has the first cells of each."""

    def columns_of(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        return converter.convert(chunk)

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
        text, preamble = data.decode("utf-8-sig", "replace"), ""
        if self._converter is not None:
            header = self._converter.header
        elif found := self._find_header(text, is_all=not ended):
            header, preamble, text = found, text[: found.end], text[found.end :]
        else:
            return
        chunk = split_rows(text, header)
        if not ended and chunk.records and _is_short(chunk.records[-1], header):
            chunk = Chunk([[] for _ in header.names], [])
        if self._converter is None:
            # The columns' roles follow from the first rows, so the header is read again until there is one.
            if ended and not chunk.records:
                return
            sample = [cells[:SAMPLE_ROWS] for cells in chunk.columns]
            converter = self.converter_type(header, self.roles_of(header, sample), sample)
            self._converter = converter if ended else None
            yield Described(name=self.name, parameters=list(converter.roles.params))
            yield Noticed("format", self.notice)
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
                raise ContentError("the file is empty")
            raise ContentError("no header row was found: one with a name for each parameter and for the time")
        if header is not None:
            require_at_most(MAX_COLUMNS, len(header.names), "columns")
            # The search stops at the limit, so a header that ends there was cut by it.
            require_at_most(MAX_HEADER_CHARS, header.end + 1, "characters in and above the header")
        return header

    def _remarks(self, converter: Converter, chunk: Chunk, *, is_cut: bool) -> Iterator[ReaderUpdate]:
        cut = "The table ends in the middle of a row or of a quoted cell. That row is left out."
        yield Noticed("cut", cut if is_cut else "")
        if chunk.passed and self._passed:
            yield Noticed("passed", f"Left out as notes or totals: {count_of(self._passed, 'line')}.")
        yield from converter.notices()


def _is_short(record: str, header: Header) -> bool:
    """Whether a line with no newline stops before a column that could change what its row means."""
    missing = header.folded[record.count(header.delimiter) + 1 :]
    return any(name not in ("", "error", "comment", "comments", "note", "notes") for name in missing)


def _bytes_in_lines(data: bytes, preamble: str, count: int) -> int:
    count += sum(1 for _ in io.StringIO(preamble, newline=""))
    return sum(map(len, islice(data.splitlines(keepends=True), count)))
