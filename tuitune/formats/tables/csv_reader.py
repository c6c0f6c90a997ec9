"""The base class for a table format with one row for each candidate."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import ClassVar

from tuitune.formats.files import Stamp, Tail, head_of
from tuitune.formats.headers import MAX_PREAMBLE_LINES, Header, find_header
from tuitune.formats.limits import MAX_COLUMNS, MAX_HEADER_CHARS, ContentError, require_at_most
from tuitune.formats.reader import FileReader
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.export_notes import UNFINISHED
from tuitune.formats.tables.guess import guess_roles
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk, require_within_limits, split_rows
from tuitune.formats.tables.rules import TableRules
from tuitune.model.candidate import RunState
from tuitune.model.events import Noticed
from tuitune.model.imported import ImportedColumns, ReaderUpdate, Restarted
from tuitune.model.notices import NoticeKind
from tuitune.model.text import count_of

# A last line with no newline counts once the file has not changed for this long.
SETTLED_S = 0.6
# A one-off read waits this long to see whether a file that has just changed is still growing.
GROWTH_CHECK_S = 0.15
_MAX_BYTES_PER_CHAR = 4
_CUT = "The table ends in the middle of a row or of a quoted cell. That row is left out."
_GARBLED = "Lines such as '{}' are left out: they hold numbers, but not in the header's columns."


class CsvReader(FileReader):
    heeds_options = True
    converter_type: ClassVar[type[Converter]] = Converter
    # A notice that is shown for every file in this format.
    notice: ClassVar[str] = ""
    _rules: TableRules | None

    def roles_of(self, header: Header, sample: Sample) -> Roles:
        """Decides each column's role. `sample` has each column's first cells, and any later ones of a new kind."""
        return guess_roles(header, sample, self.options)

    def header_of(self, head: str) -> Header | None:
        """Finds the header in the start of the file."""
        return find_header(head, self.options.time_column)

    def names_of(self, header: Header) -> list[str]:
        """Returns the column names. Override this and `cells_of` if the rows must be reshaped before they get roles."""
        return header.names

    def cells_of(self, header: Header, chunk: Chunk) -> Chunk:
        return chunk

    def columns_of(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        return converter.convert(chunk)

    def updates_of(
        self, header: Header, chunks: Iterable[Chunk], from_start: Callable[[], Iterable[Chunk]]
    ) -> Iterator[ReaderUpdate]:
        if self._rules is None:
            self._rules = TableRules(
                replace(header, names=self.names_of(header)),
                self.options,
                name=self.name,
                folder=self.tail.path.parent,
                roles_of=self.roles_of,
                converter_type=self.converter_type,
            )
        return self._rules.follow(chunks, from_start, self.columns_of)

    def state(self) -> RunState:
        is_unfinished = self._header is not None and UNFINISHED in self._header.folded
        return "interrupted" if is_unfinished else super().state()

    def start(self) -> None:
        self._has_read = False
        self._header: Header | None = None
        self._rules = None
        # Enough of the file has been seen that appending to it cannot change the header.
        self._is_header_final = False
        self._passed = self._unclosed = 0
        self._garbled = ""
        # The file's last bytes, if they were read as rows although they had no newline.
        self._unended = b""
        self._is_cut = False

    def read_on(self) -> Iterator[ReaderUpdate]:
        self._seen_at, self._settled, self._is_cut = time.monotonic(), False, False
        if not self._is_header_kept() or not self._did_last_line_end():
            yield from self._start_again()
        if self._header is not None:
            yield from self._follow(self._chunks(), to_the_end=False)
        self.torn = bool(self.tail.rest.strip()) or self._rules is None or self._rules.converter is None

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        if self._rules is not None and self._rules.have_logs_changed():
            yield from self._start_again()
            yield from self.read_on()
        if self._settled or not self.torn or not self._stopped_growing():
            return
        self._settled = True
        if self._header is None:
            raise self._no_header()
        yield from self._follow(self._last_chunk(), to_the_end=True)

    def _start_again(self) -> Iterator[ReaderUpdate]:
        self.tail = Tail(self.tail.path, self.stamp)
        self.start()
        self._is_header_kept()
        yield Restarted()

    def _stopped_growing(self) -> bool:
        assert self.stamp is not None
        if max(self.stamp.age_s, time.monotonic() - self._seen_at) > SETTLED_S:
            return True
        if self.options.follow:
            return False
        time.sleep(GROWTH_CHECK_S)
        return Stamp.of(self.tail.path) == self.stamp

    def _head(self) -> str:
        return head_of(self.tail.path, _MAX_BYTES_PER_CHAR * MAX_HEADER_CHARS)

    def _is_header_kept(self) -> bool:
        """Finds the header. Returns False if rows were already read under a different one."""
        if self._is_header_final:
            return True
        before, self._header = self._header, (header := self.header_of(head := self._head()))
        self._is_header_final = len(head) > MAX_HEADER_CHARS or head.count("\n") > 2 * MAX_PREAMBLE_LINES
        if header is None and self._is_header_final:
            raise self._no_header()
        if header is not None:
            require_at_most(MAX_COLUMNS, len(header.names), "columns")
            # The search stops at the limit, so a header that ends there was cut by it.
            require_at_most(MAX_HEADER_CHARS, header.end + 1, "characters in and above the header")
        return not self._has_read or header == before

    def _no_header(self) -> ContentError:
        if not self._head().strip():
            return ContentError("the file is empty")
        return ContentError(
            f"no header row was found among the first {MAX_PREAMBLE_LINES} rows, which is the limit: "
            "one with a name for each parameter and for the time"
        )

    def _did_last_line_end(self) -> bool:
        """Whether the rows that were read without a newline are unchanged now. If so, they are taken from the tail."""
        if not self._unended:
            return True
        rest = next((data for data in self.tail.blocks() if len(data) > len(self._unended)), b"")
        is_whole = rest.startswith((self._unended + b"\n", self._unended + b"\r")) and not self._unended.count(b'"') % 2
        if is_whole:
            self.tail.take(len(self._unended))
            self._unended = b""
        return is_whole

    def _follow(self, chunks: Iterable[Chunk], *, to_the_end: bool) -> Iterator[ReaderUpdate]:
        assert self._header is not None
        self._has_read = True

        def from_start() -> Iterator[Chunk]:
            self.rewind()
            self._passed = self._unclosed = 0
            yield from self._chunks()
            yield from self._last_chunk() if to_the_end else ()

        yield from self.updates_of(self._header, chunks, from_start)
        passed, unclosed = count_of(self._passed, "line"), count_of(self._unclosed, "row")
        yield Noticed("format", self.notice)
        yield Noticed("cut", _CUT if self._is_cut else "", NoticeKind.DAMAGE)
        yield Noticed("garbled", self._garbled and _GARBLED.format(self._garbled[:80]), NoticeKind.DAMAGE)
        yield Noticed("passed", f"Left out as notes or totals: {passed}." if self._passed else "")
        yield Noticed(
            "unclosed", f"A quote is not closed, and ends with its line: {unclosed}." if self._unclosed else ""
        )

    def _chunks(self) -> Iterator[Chunk]:
        """Yields the new complete rows, in chunks."""
        assert self._header is not None
        for data in self.tail.blocks():
            lines = data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]
            if (text := self._below_header(lines)) is None:
                continue
            chunk = split_rows(text, self._header)
            if not self.tail.offset:
                require_within_limits(self.tail, self._header, len(chunk.records))
            self.tail.take(len(lines) - len(chunk.unused.encode()))
            if (chunk := self._counted(chunk)).records:
                yield chunk

    def _last_chunk(self) -> Iterator[Chunk]:
        assert self._header is not None
        self._unended = self.tail.rest
        chunk = split_rows(self._below_header(self._unended) or "", self._header, is_end=True)
        self.torn = self._is_cut = bool(chunk.unused.strip())
        self._unended = b"" if self._is_cut and not chunk.records else self._unended
        yield self._counted(chunk)

    def _counted(self, chunk: Chunk) -> Chunk:
        assert self._header is not None
        self._passed, self._unclosed = self._passed + chunk.passed, self._unclosed + chunk.unclosed
        self._garbled = self._garbled or chunk.garbled
        return self.cells_of(self._header, chunk)

    def _below_header(self, data: bytes) -> str | None:
        """Decodes new bytes, leaving out the header. Returns None if the header is not complete yet."""
        assert self._header is not None
        try:
            text = data.decode("utf-8" if self.tail.offset else "utf-8-sig")
        except UnicodeDecodeError as error:
            place = self.tail.offset + error.start
            raise ContentError(f"byte {place:,} is not UTF-8 text. Save the table as UTF-8.") from None
        if self.tail.offset:
            return text
        return text[self._header.end :] if len(text) >= self._header.end else None
