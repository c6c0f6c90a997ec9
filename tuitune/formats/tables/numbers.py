"""Numbers as people write them: with a decimal point or a decimal comma, and with grouped thousands."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from tuitune.formats.limits import ContentError
from tuitune.formats.values import per_second
from tuitune.model.columns import Floats

_MAX_NUMBER_CHARS = 400
_SPACES = dict.fromkeys(map(ord, " '’")) | {ord("−"): "-"}
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_WITH_POINT = re.compile(rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:,\d{{3}})+|\d+)(?:\.\d*)?|\.\d+){_EXPONENT}", re.ASCII)
_WITH_COMMA = re.compile(rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+)(?:,\d+)?|,\d+){_EXPONENT}", re.ASCII)
_GROUPED_BY_SPACES = re.compile(r"[+−-]?\d{1,3}(?:[ '’]\d{3})*(?:[.,]\d+)?")
THOUSANDS = re.compile(r",\d{3}(?!\d)")
# A group with a leading zero, as in 4,096, shows that the cell is a number and not a pair.
LEADING_ZERO = re.compile(r",0\d\d")
_WITH_UNIT = re.compile(r"(.*\d)\s*([^\W\d_]+)")


def readings(cell: str) -> tuple[float | None, float | None]:
    """Returns a cell's value if the decimal mark is a point, and its value if the mark is a comma."""
    return _readings_of_short(cell) if len(cell := cell.strip()) <= _MAX_NUMBER_CHARS else (None, None)


@functools.lru_cache(maxsize=1 << 14)
def _readings_of_short(cell: str) -> tuple[float | None, float | None]:
    cell = unicodedata.normalize("NFKC", cell).strip()
    if _GROUPED_BY_SPACES.fullmatch(cell):
        cell = cell.translate(_SPACES)
    by_point = float(cell.replace(",", "")) if _WITH_POINT.fullmatch(cell) else None
    by_comma = float(cell.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(cell) else None
    return by_point, by_comma


def split_unit(cell: str) -> tuple[str, float | None]:
    """Splits a cell into its number and its units per second: '1.5 ms' gives ('1.5', 1000.0)."""
    match = _WITH_UNIT.fullmatch(cell.strip()[:100])
    return (match[1], units) if match and (units := per_second(match[2])) else (cell, None)


def is_number(cell: str) -> bool:
    return readings(cell) != (None, None)


def rough_number(cell: str) -> float:
    """Returns a cell's number or NaN. It reads an ambiguous 1,234 either way, so use it only to classify columns."""
    return next((value for value in readings(cell) if value is not None), math.nan)


def rough_time(cell: str, units_per_second: float | None = None) -> float:
    """As `rough_number`, for a time whose cell may have its own unit. It is in seconds if either unit is known."""
    amount, own_units = split_unit(cell)
    return rough_number(amount) / (own_units or units_per_second or 1.0)


def are_fractions(cells: list[str]) -> bool:
    return all(map(is_number, cells)) and any(not cell.strip().lstrip("+-").isdigit() for cell in cells)


def form_of(cell: str) -> tuple[bool, ...] | None:
    """Returns the features of a number's spelling that can affect how its column is read. None if it is no number."""
    by_point, by_comma = readings(cell)
    if by_point is None and by_comma is None:
        return None
    marks = (
        "," in cell,
        "." in cell,
        "e" in cell.lower(),
        bool(THOUSANDS.search(cell)),
        bool(LEADING_ZERO.search(cell)),
    )
    return by_point is None, by_comma is None, *marks


class Notation:
    """Reads one table's numbers. The decimal mark is inferred from the cells that can be read only one way."""

    def __init__(self, delimiter: str, columns: Iterable[list[str]]) -> None:
        self._delimiter = delimiter
        self.mark: str | None = None
        for cells in columns:
            found = [readings(split_unit(cell)[0]) for cell in set(cells)]
            marks = {"," if point is None else "." for point, comma in found if (point is None) != (comma is None)}
            if len(marks) == 1:
                self.mark = marks.pop()
                break

    def number(self, cell: str, column: str) -> float:
        """Returns a cell's number, or NaN if it has none. Raises ContentError if it is ambiguous."""
        by_point, by_comma = readings(cell)
        if by_point is None or by_comma is None or by_point == by_comma:
            return next((value for value in (by_point, by_comma) if value is not None), math.nan)
        if self.mark is None and "," in cell and self._delimiter != ";":
            raise ContentError(
                f"'{cell.strip()}' in column '{column}' could be {by_comma:g} or {by_point:.0f}. "
                "Write it with a decimal point and no thousands mark."
            )
        return by_comma if (self.mark or ("," if "," in cell else ".")) == "," else by_point

    def numbers(self, cells: list[str], column: str) -> Floats:
        if self.mark != ",":
            try:
                return np.array([cell or "nan" for cell in cells], np.float64)
            except ValueError:
                pass
        values = {cell: self.number(cell, column) for cell in set(cells)}
        return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))
