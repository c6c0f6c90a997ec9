"""Reads a CSV file of workloads or configurations, as a spreadsheet saves it. An ambiguous cell is an error."""

import csv
import io
import math
import re
from pathlib import Path
from typing import NamedTuple

from tuitune.formats.headers import DELIMITERS, MAX_PREAMBLE_LINES
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables.numbers import LEADING_ZERO, is_number, readings
from tuitune.formats.tables.rows import is_summary_label
from tuitune.formats.values import typed
from tuitune.model.candidate import Params, Value
from tuitune.model.errors import StudyError
from tuitune.model.tuples import read_tuple
from tuitune.study.conversion import check_plain
from tuitune.study.schema import MAX_PARAMETERS
from tuitune.study.text_files import read_text

# What a program writes where it has no value.
_NO_VALUE = re.compile(r"na|nan|inf|null", re.IGNORECASE)
_EXACT_BELOW = 2**53


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def read_rows(path: Path, most_rows: int, *, mixes_kinds: bool) -> list[Params]:
    """With `mixes_kinds`, a column of numbers may have keywords too, such as `auto`."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise StudyError("only CSV is read. Save the sheet as CSV.")
    text = read_text(path, f"no such file (looked in {path.parent})")
    try:
        delimiter, header, rows = _split(text)
    except csv.Error as error:
        raise StudyError(f"not CSV: {error}. Look for a quote that is not closed.") from None
    if not rows:
        raise StudyError(f"it has no rows below the names in line {header.line}")
    if len(rows) > most_rows or len(header.filled) > MAX_PARAMETERS:
        raise StudyError(f"it can have at most {most_rows:,} rows and {MAX_PARAMETERS} columns")
    columns = _named_columns(header, rows, delimiter)
    mark = _decimal_mark([cell for cells in columns.values() for cell in cells], delimiter)
    lines = [row.line for row in rows]
    # In a file with one column, a title could be taken for the header, and the real header for a keyword.
    mixes_kinds &= len(columns) > 1
    values = [_values(name, cells, lines, mark, mixes_kinds) for name, cells in columns.items()]
    check_plain([list(columns), values], "a cell")
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _split(text: str) -> tuple[str, _Row, list[_Row]]:
    """Returns the delimiter, the header and the rows. It picks the delimiter that gives the widest header.

    The delimiter is "" for a single column.
    """
    tables = []
    for delimiter in (*(each for each in DELIMITERS if each in text), ""):
        rows = _rows(text, delimiter, strict=False)
        if (start := _header_among(rows)) is not None:
            names = rows[start].cells
            tables.append((len(rows[start].filled), len(names), not delimiter, delimiter, start))
    if not tables:
        raise StudyError("no row names the columns. Put the names, such as M,N, above the values.")
    *_, delimiter, start = max(tables)
    rows = _rows(text, delimiter)
    header = rows[start]
    return delimiter, header, _without_notes([row for row in rows[start + 1 :] if row.filled != header.filled], header)


def _rows(text: str, delimiter: str, *, strict: bool = True) -> list[_Row]:
    delimiter = delimiter or "\0"
    # A space after a closing quote is no mistake.
    lines = io.StringIO(re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows = [_Row(reader.line_num, [cell.strip().strip("\ufeff\u200b") for cell in cells]) for cells in reader]
    return [row for row in rows if row.filled and not re.match(r"#(\s|$)|sep=", row.filled[0])]


def _header_among(rows: list[_Row]) -> int | None:
    """Finds the header: the first row of names that is as wide as most rows below it. A title is narrower."""
    too_narrow = None
    for index, row in enumerate(rows[:MAX_PREAMBLE_LINES]):
        if any(map(is_number, row.filled)):
            break
        below = sorted(len(each.filled) for each in rows[index + 1 : index + 1 + MAX_PREAMBLE_LINES])
        spare = len(row.filled) - (below[len(below) // 2] if below else 0)
        are_names = all(map(str.isidentifier, row.filled))
        if (spare >= 0 and are_names) or (spare == 0 and len(row.filled) > 1):
            return index
        if are_names and len(row.cells) > 1:
            too_narrow = index
    return too_narrow


def _without_notes(rows: list[_Row], header: _Row) -> list[_Row]:
    """Drops totals and notes from the end, unless they could be data rows whose first value is text."""
    while len(rows) > 1:
        *above, last = rows
        first = last.filled[0]
        is_note = len(last.filled) == 1 and " " in first and _is_text(first)
        place = last.cells.index(first)
        is_apart = len(last.filled) < len(header.filled) and last.line > above[-1].line + 1
        if not (is_note or is_summary_label(first)) or (
            _is_text("".join(above[0].cells[place : place + 1])) and not is_apart
        ):
            break
        rows = above
    return rows


def _is_text(cell: str) -> bool:
    return not is_number(cell) and read_tuple(cell) is None


def _named_columns(header: _Row, rows: list[_Row], delimiter: str) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for row in rows:
        if any(row.cells[len(header.cells) :]):
            raise StudyError(
                f"line {row.line} has more cells than line {header.line} has names. "
                f"Put quotes round a cell that holds {delimiter!r}, such as a list."
            )
    for place, name in enumerate(header.cells):
        cells = [row.cells[place] if place < len(row.cells) else "" for row in rows]
        if name in columns:
            raise StudyError(f"two columns are named '{name}'. Rename one.")
        if name:
            columns[name] = cells
        # pandas writes its row numbers as a first column with no name.
        elif any(cells) and not (place == 0 and cells == [str(index) for index in range(len(cells))]):
            raise StudyError(f"column {place + 1} has no name in line {header.line}. Name it, or remove it.")
    return columns


def _decimal_mark(cells: list[str], delimiter: str) -> str:
    """The decimal mark that the cells use, or "" if that is unclear.

    8,8 counts as a number, and not as a pair, only in a file that is separated by semicolons.
    """
    marks = set()
    for cell in set(cells):
        by_point, by_comma = readings(cell)
        if by_point is not None and (by_comma is None or (delimiter == "," and LEADING_ZERO.search(cell))):
            marks.add(".")
        elif by_point is None and by_comma is not None and (delimiter == ";" or abs(by_comma) < 1):
            marks.add(",")
    if not marks and delimiter != ";" and not any("," in cell for cell in cells if is_number(cell)):
        return "."
    return marks.pop() if len(marks) == 1 else ""


def _values(name: str, cells: list[str], lines: list[int], mark: str, mixes_kinds: bool) -> list[Value]:
    values = [_value(cell, mark, f"line {line}, column '{name}'") for cell, line in zip(cells, lines, strict=True)]
    numbers = [value for value in values if type(value) in (int, float)]
    for value, line in zip(values, lines, strict=True):
        is_keyword = isinstance(value, str) and value.isidentifier()
        if numbers and isinstance(value, str) and not (mixes_kinds and is_keyword and not _NO_VALUE.fullmatch(value)):
            raise StudyError(f"line {line}, column '{name}' has '{value[:40]}' among numbers. Write a number.")
    # A spreadsheet may save 2.0 as 2, or 2 as 2.00, so the column's type is decided by its values.
    kind = (
        int if all(isinstance(each, int | float) and each % 1 == 0 and abs(each) < 2**63 for each in numbers) else float
    )
    return [kind(value) if type(value) is float or type(value) is int else value for value in values]


def _value(cell: str, mark: str, where: str) -> Value:
    if not cell:
        raise StudyError(f"{where} is empty. Give each row a value in each column.")
    if (items := read_tuple(cell)) is not None:
        return items
    if cell[0] in "[(" and cell[-1] not in "])":
        raise StudyError(f"{where}: the list '{cell[:40]}' is not closed. Put quotes round it.")
    if not is_number(cell) or (cell.isascii() and cell.lstrip("+-").isdecimal()):
        return typed(from_cell(cell))
    by_point, by_comma = readings(cell)
    number = by_point if by_point == by_comma else {".": by_point, ",": by_comma}.get(mark)
    if number is None and "," not in cell and by_comma is None:
        number = by_point
    if number is None or not math.isfinite(number) or _EXACT_BELOW < abs(number) < 2**63:
        raise StudyError(
            f"{where}: '{cell[:40]}' can be read in more than one way. "
            "Write a number in full, with no thousands mark, as 4096 or 0.5, and a pair as [8, 8]."
        )
    return number
