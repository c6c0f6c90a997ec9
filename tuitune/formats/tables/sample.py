"""Samples the rows that decide a table's roles. The sample does not depend on how the table was cut into chunks."""

import functools
import re
from itertools import islice

from tuitune.formats.tables.numbers import form_of, split_unit
from tuitune.formats.tables.roles import Sample
from tuitune.formats.tables.rows import is_statistic_label
from tuitune.formats.tables.statuses import is_blank, mentions_failure, states_failure

FIRST_ROWS = 1000
# The sample has each column's first FIRST_VALUES distinct values, each in up to ROWS_PER_VALUE rows.
FIRST_VALUES = 16
ROWS_PER_VALUE = 3
# Cells that differ only in their digits are of one kind. A leading zero, in a number or after a comma, is kept because
# it affects how the column is read.
_LEADING_ZEROS = (("\n0", "\n\1"), (",0", ",\1"))
_DIGITS = bytes.maketrans(b"\x010123456789", b"01111111111")
_SEPARATOR = "\n"


class Sampler:
    """Keeps the first rows, and each later row that has one of a column's first values or a new kind of cell."""

    def __init__(self, width: int) -> None:
        self.sample: Sample = [[] for _ in range(width)]
        self.rows_seen = 0
        self.rows_kept = 0
        self._rows_wanted: list[dict[str, int]] = [{} for _ in range(width)]
        self._kinds: list[set[object]] = [set() for _ in range(width)]

    def add(self, columns: list[list[str]]) -> None:
        rows = set(range(min(FIRST_ROWS - self.rows_seen, len(columns[0]))))
        for cells, wanted, kinds in zip(columns, self._rows_wanted, self._kinds, strict=True):
            distinct = set(cells)
            if len(wanted) < FIRST_VALUES or not distinct <= wanted.keys():
                rows.update(_rows_of_new_kinds(cells, distinct - wanted.keys(), kinds))
            rows.update(_rows_of_first_values(cells, distinct, wanted))
        self.rows_seen += len(columns[0])
        self.rows_kept += len(rows)
        for kept, cells in zip(self.sample, columns, strict=True):
            kept.extend(map(cells.__getitem__, sorted(rows)))


def _rows_of_first_values(cells: list[str], distinct: set[str], wanted: dict[str, int]) -> list[int]:
    if len(wanted) < FIRST_VALUES and not distinct <= wanted.keys():
        new = (cell for cell in dict.fromkeys(cells) if cell not in wanted)
        wanted |= dict.fromkeys(islice(new, FIRST_VALUES - len(wanted)), ROWS_PER_VALUE)
    rows = []
    for value, count in wanted.items():
        if count and value in distinct:
            found = list(islice((row for row, cell in enumerate(cells) if cell == value), count))
            wanted[value] -= len(found)
            rows += found
    return rows


def _rows_of_new_kinds(cells: list[str], distinct: set[str], kinds: set[object]) -> list[int]:
    rows = []
    if new := set(map(_kind_of, set(_shapes(distinct)))) - kinds:
        kinds |= new
        for row, shape in enumerate(_shapes(cells)):
            if (kind := _kind_of(shape)) in new:
                new.remove(kind)
                rows.append(row)
    return rows


def _shapes(cells: set[str] | list[str]) -> list[bytes]:
    """Returns the cells with their digits replaced by ones. One pass over the joined text is quick for a million."""
    text = _SEPARATOR.join(["", *cells])
    if text.count(_SEPARATOR) != len(cells):
        text = _SEPARATOR.join(["", *(cell.replace(_SEPARATOR, " ") for cell in cells)])
    for zero, mark in _LEADING_ZEROS:
        text = text.replace(zero, mark)
    return text.encode(errors="replace").translate(_DIGITS).split(_SEPARATOR.encode())[1:]


def _kind_of(shape: bytes) -> object:
    return _kind_of_start(shape[:200])


@functools.lru_cache(maxsize=1 << 12)
def _kind_of_start(shape: bytes) -> object:
    cell = shape.decode(errors="replace")
    amount, units = split_unit(cell)
    if is_blank(cell) or (form := form_of(amount)):
        return "blank" if is_blank(cell) else (form, units is None)
    if is_statistic_label(cell):
        return "statistic"
    return mentions_failure(cell), states_failure(cell), bool(re.search(r"[./]", cell)), " " in cell.strip()
