"""A table's text, split into cells."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat

from tuitune.formats.files import Tail
from tuitune.formats.headers import DELIMITERS, Header
from tuitune.formats.limits import MAX_CELLS, MAX_RECORD_BYTES, MAX_ROWS, ContentError, require_at_most
from tuitune.formats.tables.numbers import is_number
from tuitune.formats.tables.statuses import STATUS_HEADERS, states_failure, status_named

# A cell may hold a compiler's whole output.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
_END_MARK = "\0"
# Short rows are padded with empty cells, up to this many cells in one chunk.
_MAX_FILLED_CELLS = 2_000_000
_FREE_TEXT_HEADERS = ("error", "comments", "message")
# If a quoted cell starts with this many lines that look like rows, its closing quote is missing.
_SWALLOWED_ROWS = 20
_SUMMARY_LABELS = frozenset({"total", "totals", "grand total", "subtotal"})
# These may also be a parameter's values, so such a row is not simply left out.
_STATISTIC_LABEL = re.compile(
    r"(?:std?\.?|standard)[ _]?(?:dev\w*|err\w*)|std|sd|var|variance|sum|count", re.IGNORECASE
)


@dataclass(slots=True)
class Chunk:
    """Some rows, as a list of cells for each column."""

    columns: list[list[str]]
    records: list[str]
    # The end of the text, if it is an incomplete row.
    unused: str = ""
    # How many lines were skipped as notes or totals.
    passed: int = 0
    # How many rows have a quote that was never closed.
    unclosed: int = 0
    # The first line that looks like a row with the wrong separator, or like a fragment of a row.
    garbled: str = ""


def split_rows(text: str, header: Header, *, is_end: bool = False) -> Chunk:
    if "\0" * 8 in text:
        raise ContentError("holds a run of NUL bytes, as a crash leaves in place of rows. Remove those lines.")
    width, delimiter = len(header.names), header.delimiter
    if '"' not in text:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        if set(map(str.count, lines, repeat(delimiter))) == {width - 1}:
            # Several times faster than a list for each row.
            cells = delimiter.join(lines).split(delimiter)
            if not any(_may_be_no_row(cell, header) for cell in set(cells[::width])):
                return Chunk([cells[place::width] for place in range(width)], lines)
    return _split_carefully(text, header, is_end)


def is_summary_label(cell: str) -> bool:
    return cell.casefold().rstrip(":") in _SUMMARY_LABELS


def is_statistic_label(cell: str) -> bool:
    """Whether a cell names a statistic that, unlike a mean, can beat every row that it summarises."""
    return bool(_STATISTIC_LABEL.fullmatch(cell.strip().rstrip(":")))


def _may_be_no_row(first_cell: str, header: Header) -> bool:
    cell = first_cell.strip()
    return cell[:1] in ("", "#", "\ufeff") or cell == header.names[0] or is_summary_label(cell)


def _split_carefully(text: str, header: Header, is_end: bool) -> Chunk:
    lines, width = list(io.StringIO(text, newline="")), len(header.names)
    rows, chunk, lacking = [], Chunk([], []), 0
    for cells, written in _records(lines, header, chunk, is_end):
        record = written.rstrip("\r\n")
        if len(cells) != width or _may_be_no_row(cells[0], header):
            filled = [cell.strip().lstrip("\ufeff") for cell in cells if cell.strip()]
            if not filled or filled == list(filter(None, header.names)) or record.lstrip().startswith("# "):
                continue
            if record == written and _is_short(cells, header):
                chunk.unused = record
                continue
            if len(cells) == 1 and _is_garbled(record, width):
                chunk.garbled = chunk.garbled or record
                continue
            if len(cells) == 1 or _is_total(filled[0], cells, header):
                chunk.passed += 1
                continue
            if (lacking := lacking + width - len(cells)) > _MAX_FILLED_CELLS:
                raise ContentError(f"rows such as '{record[:80]}' have far fewer cells than the header's {width:,}")
            cells = _fitted([cells[0].lstrip("\ufeff"), *cells[1:]], header, record)
        rows.append(cells)
        chunk.records.append(record)
    chunk.columns = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in range(width)]
    return chunk


def _is_garbled(line: str, width: int) -> bool:
    """Whether a one-cell line is a damaged row. A note has mostly words, and a damaged row mostly numbers."""
    splits = [line.strip('"').split(delimiter) for delimiter in DELIMITERS]
    are_rows = any(len(cells) == width and any(map(is_number, cells)) for cells in splits)
    words = line.split()
    return are_rows or (len(words) in (1, width) and 2 * sum(map(is_number, words)) > len(words))


def _records(lines: list[str], header: Header, chunk: Chunk, is_end: bool) -> Iterator[tuple[list[str], str]]:
    """Yields each row's cells and its text. Problems with quotes are recorded in `chunk`."""
    start = 0
    while start < len(lines):
        first, rest = start, chain(map(lines.__getitem__, range(start, len(lines))), [_END_MARK])
        reader = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True)
        for cells in reader:
            end = first + reader.line_num
            is_open, own = end > len(lines), lines[start:end]
            if own[1:] and _swallows_rows(own, header, is_open, is_end):
                chunk.unclosed, start = chunk.unclosed + 1, start + 1
                yield _closed(own[0], header), own[0]
                break
            if is_open:
                chunk.unused += "".join(own)
                return
            yield cells, "".join(own)
            start = end


def _cells(line: str, header: Header) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=header.delimiter, skipinitialspace=True), [])


def _swallows_rows(lines: list[str], header: Header, is_open: bool, is_end: bool) -> bool:
    """Whether the first line's open quote was never closed, so that the cell wrongly takes in the rows below."""
    below = [_cells(line, header) for line in lines[1 : 2 * _SWALLOWED_ROWS] if line.strip()][:_SWALLOWED_ROWS]
    # A script may leave out the empty cells at the end of a row.
    are_rows = [0 <= len(header.names) - len(cells) <= 1 < len(cells) and any(map(is_number, cells)) for cells in below]
    if is_open:
        return sum(are_rows) == _SWALLOWED_ROWS or (is_end and any(are_rows))
    if len(are_rows) > 1 and all(are_rows):
        return True
    try:
        next(csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return any(are_rows)
    return False


def _closed(line: str, header: Header) -> list[str]:
    for mended in (line, "".join(line.rsplit('"', 1))):
        if len(cells := _cells(mended, header)) == len(header.names):
            return cells
    raise ContentError(f"a quote is not closed in the row '{line.strip()[:80]}'. Close it, or remove the row.")


def _is_short(cells: list[str], header: Header) -> bool:
    """Whether a line with no newline stops before a column that could change what its row means."""
    return any(
        name not in ("", "error", "comment", "comments", "note", "notes") for name in header.folded[len(cells) :]
    )


def require_within_limits(tail: Tail, header: Header, first_rows: int) -> None:
    """Refuses an oversized table early.

    If the first rows suggest that the table exceeds a limit, its rows are counted, which is far quicker than parsing
    them.
    """
    width = len(header.names)
    if 4 * first_rows < min(MAX_ROWS, MAX_CELLS / width) * tail.progress:
        return
    counting, is_quoted, lines, delimiters = Tail(tail.path), False, 0, 0
    for data in counting.blocks():
        parts = counting.take(len(data)).split(b'"')
        unquoted, is_quoted = b"".join(parts[is_quoted::2]), is_quoted == bool(len(parts) % 2)
        lines += unquoted.count(b"\n") or unquoted.count(b"\r")
        delimiters += unquoted.count(header.delimiter.encode())
        rows = min(lines, delimiters // max(width - 1, 1)) - 1
        require_at_most(MAX_ROWS, rows, "rows")
        require_at_most(MAX_CELLS, rows * width, "cells")


def _is_total(label: str, cells: list[str], header: Header) -> bool:
    """Whether a row is a total. A row that has a status is a candidate, even if its first cell is "total"."""
    statuses = (cell for name, cell in zip(header.folded, cells, strict=False) if name in STATUS_HEADERS)
    return is_summary_label(label) and not any(map(status_named, statuses))


def _fitted(cells: list[str], header: Header, record: str) -> list[str]:
    width = len(header.names)
    if not any(cell.strip() for cell in cells[width:]):
        return (cells + [""] * width)[:width]
    # A message in the last column may contain the delimiter without being quoted.
    last = cells[width - 1].strip()
    if states_failure(last) or (header.folded[-1] in _FREE_TEXT_HEADERS and last and not last.isdigit()):
        return [*cells[: width - 1], header.delimiter.join(cells[width - 1 :])]
    raise ContentError(
        f"the row '{record[:80]}' has {len(cells)} cells, and the header has {width}. "
        f"Put quotes round any cell that holds {header.delimiter!r}."
    )
