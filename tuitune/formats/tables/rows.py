"""A table's text, split into cells."""

import csv
import io
from dataclasses import dataclass
from itertools import repeat

from tuitune.formats.headers import Header
from tuitune.formats.limits import MAX_RECORD_BYTES, ContentError
from tuitune.formats.tables.statuses import STATUS_HEADERS, status_named

# A cell may hold a compiler's whole output.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
_END_MARK = "\0"
# Short rows are filled up with empty cells, up to this many at a time.
_MAX_FILLED_CELLS = 2_000_000
_FREE_TEXT_HEADERS = ("error", "comments", "message")
_SUMMARY_LABELS = frozenset({"total", "totals", "grand total", "subtotal"})


@dataclass(slots=True)
class Chunk:
    """Some rows, as a list of cells for each column."""

    columns: list[list[str]]
    records: list[str]
    # How many of the text's lines were used. The others belong to a quoted cell that is still open.
    used_lines: int | None = None
    # Lines that are not rows: notes, totals.
    passed: int = 0


def split_rows(text: str, header: Header) -> Chunk:
    width, delimiter = len(header.names), header.delimiter
    if '"' not in text:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        if set(map(str.count, lines, repeat(delimiter))) == {width - 1}:
            # Several times faster than a list for each row.
            cells = delimiter.join(lines).split(delimiter)
            if not any(_may_be_no_row(cell, header) for cell in set(cells[::width])):
                return Chunk([cells[place::width] for place in range(width)], lines)
    return _split_carefully(text, header)


def _may_be_no_row(first_cell: str, header: Header) -> bool:
    cell = first_cell.strip().lstrip("\ufeff")
    return cell[:1] in ("", "#") or cell == header.names[0] or cell.casefold().rstrip(":") in _SUMMARY_LABELS


def _split_carefully(text: str, header: Header) -> Chunk:
    lines, width = list(io.StringIO(text, newline="")), len(header.names)
    reader = csv.reader([*lines, _END_MARK], delimiter=header.delimiter, skipinitialspace=True)
    rows, chunk, start, lacking = [], Chunk([], []), 0, 0
    for cells in reader:
        if reader.line_num > len(lines):
            chunk.used_lines = None if start == len(lines) else start
            break
        if not cells:
            start = reader.line_num
            continue
        record, start = "".join(lines[start : reader.line_num]).rstrip("\r\n"), reader.line_num
        if len(cells) != width or _may_be_no_row(cells[0], header):
            filled = [cell.strip().lstrip("\ufeff") for cell in cells if cell.strip()]
            if not filled or filled == list(filter(None, header.names)) or record.lstrip().startswith("# "):
                continue
            if len(cells) == 1 or _is_total(filled[0], cells, header):
                chunk.passed += 1
                continue
            if (lacking := lacking + width - len(cells)) > _MAX_FILLED_CELLS:
                raise ContentError(f"rows such as '{record[:80]}' have far fewer cells than the header's {width:,}")
            cells = _fitted(cells, header, record)
        rows.append(cells)
        chunk.records.append(record)
    chunk.columns = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in range(width)]
    return chunk


def _is_total(label: str, cells: list[str], header: Header) -> bool:
    """A row that has a status is a candidate, whatever its first parameter is called."""
    statuses = (cell for name, cell in zip(header.folded, cells, strict=False) if name in STATUS_HEADERS)
    return label.casefold().rstrip(":") in _SUMMARY_LABELS and not any(map(status_named, statuses))


def _fitted(cells: list[str], header: Header, record: str) -> list[str]:
    width = len(header.names)
    if not any(cell.strip() for cell in cells[width:]):
        return (cells + [""] * width)[:width]
    # A message in the last column needs no quotes round its delimiters.
    if header.folded[-1] in _FREE_TEXT_HEADERS and not cells[width - 1].strip().isdigit() and cells[width - 1].strip():
        return [*cells[: width - 1], header.delimiter.join(cells[width - 1 :])]
    raise ContentError(
        f"the row '{record[:80]}' has {len(cells)} cells, and the header has {width}. "
        f"Put quotes round any cell that holds {header.delimiter!r}."
    )
