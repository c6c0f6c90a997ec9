"""A table's text, split into cells."""

import csv
import io
from dataclasses import dataclass
from itertools import repeat

from tuitune.formats.files import MAX_RECORD_BYTES
from tuitune.formats.tables.headers import Header

# A cell may hold a compiler's whole output.
csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
_END_MARK = "\0"
_SUMMARY_LABELS = frozenset({"total", "totals", "grand total", "subtotal"})


class TableError(ValueError):
    """A table cannot be read as it is. The message leaves out the file's name."""


@dataclass(slots=True)
class Chunk:
    """Some rows, as a list of cells for each column."""

    columns: list[list[str]]
    records: list[str]
    # How many of the text's lines were used. The others belong to a quoted cell that is still open.
    used_lines: int | None = None
    # Lines that are not rows: notes, totals.
    passed: int = 0


def split_rows(text: str, header: Header, *, free_text_last: bool = False) -> Chunk:
    """With `free_text_last`, delimiters in the last column need no quotes."""
    width, delimiter = len(header.names), header.delimiter
    if '"' not in text:
        lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        if set(map(str.count, lines, repeat(delimiter))) == {width - 1}:
            # Several times faster than a list for each row.
            cells = delimiter.join(lines).split(delimiter)
            if not any(_may_be_no_row(cell, header) for cell in set(cells[::width])):
                return Chunk([cells[place::width] for place in range(width)], lines)
    return _split_carefully(text, header, free_text_last)


def _may_be_no_row(first_cell: str, header: Header) -> bool:
    cell = first_cell.strip().lstrip("\ufeff")
    return cell[:1] in ("", "#") or cell == header.names[0] or cell.casefold().rstrip(":") in _SUMMARY_LABELS


def _split_carefully(text: str, header: Header, free_text_last: bool) -> Chunk:
    lines, width = list(io.StringIO(text, newline="")), len(header.names)
    reader = csv.reader([*lines, _END_MARK], delimiter=header.delimiter, skipinitialspace=True)
    rows, chunk, start = [], Chunk([], []), 0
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
            if len(cells) == 1 or filled[0].casefold().rstrip(":") in _SUMMARY_LABELS:
                chunk.passed += 1
                continue
            cells = _fitted(cells, header, free_text_last, record)
        rows.append(cells)
        chunk.records.append(record)
    chunk.columns = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in range(width)]
    return chunk


def _fitted(cells: list[str], header: Header, free_text_last: bool, record: str) -> list[str]:
    width = len(header.names)
    if not any(cell.strip() for cell in cells[width:]):
        return (cells + [""] * width)[:width]
    if free_text_last and not cells[width - 1].strip().isdigit() and cells[width - 1].strip():
        return [*cells[: width - 1], header.delimiter.join(cells[width - 1 :])]
    raise TableError(
        f"the row '{record[:80]}' has {len(cells)} cells, and the header has {width}. "
        f"Put quotes round any cell that holds {header.delimiter!r}."
    )
