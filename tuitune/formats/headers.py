"""Finds a table's header row, and tells from a column's name whether it is a time."""

import csv
import io
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, zip_longest

from tuitune.formats.limits import MAX_HEADER_CHARS
from tuitune.formats.values import per_second

DELIMITERS = "\t,;|"
# A title and notes above the header may take this many lines.
MAX_PREAMBLE_LINES = 40
_NUMERIC = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_OTHER_UNIT = re.compile(r"\[.+\]|\(.+\)|\w+/s|%")
_WORD = re.compile(r"(?<![A-Za-z])[Pp]\d\d(?!\d)|[A-Z]?[a-zµμ]+|[A-ZΜ]+(?![a-z])|[^\W_]+")
_TIME_WORDS = frozenset({"time", "times", "timing", "timings", "runtime", "walltime", "latency", "duration", "elapsed"})
STATISTIC_WORDS = frozenset(
    {"mean", "median", "min", "max", "avg", "average", "best"}
    | {f"p{percent}" for percent in (10, 20, 25, 50, 75, 80, 90, 95, 99)}
)
# Words that mark a time as something other than the kernel's run time.
_ASIDE_WORDS = frozenset(
    {"compile", "compilation", "build", "timeout", "limit", "warmup", "setup", "baseline", "start", "end"}
    | {"std", "stddev", "stdev", "sd", "dev", "deviation", "err", "error", "verification", "stamp", "timestamp"}
)
# Names of measured quantities other than time.
_MEASURED = re.compile(
    r"flop|[gtm]ops|throughput|bandwidth|[gm]bps|speedup|energy|joules|score|cycles|util|occupancy|/s(?:ec)?\b|per_s|%"
    r"|(?:^|_)(?:fps|qps|[gtm]i?b_s|mfu|cost|loss|accuracy|perf|performance|efficiency)(?:_|$)"
)


def words_of(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text[:200])]


def spaced_words(text: str) -> str:
    """Returns the words in lower case with a space between them: blockSize_x gives "block size x"."""
    return " ".join(words_of(text))


def is_measure(name: str) -> bool:
    return bool(_MEASURED.search(fold(name)))


@dataclass(frozen=True)
class Name:
    """A column's name, split into its words and its unit of time, if it has one."""

    stem: tuple[str, ...]
    per_second: float | None

    @classmethod
    def of(cls, header: str) -> "Name":
        words = words_of(header)
        is_rate = "per" in words[-2:-1] or "/" in header
        if is_rate and words and per_second(words[-1]) and _TIME_WORDS.isdisjoint(words):
            return cls(tuple(words), None)
        for place in (len(words) - 1, 0, len(words) - 2, len(words) - 3):
            if 0 <= place < len(words) and (units := per_second(words[place])):
                stem = [word for word in words[:place] + words[place + 1 :] if word != "in"]
                if place == len(words) - 1 or units > 1:
                    return cls(tuple(stem), units)
        return cls(tuple(words), None)

    @property
    def says_time(self) -> bool:
        return not _TIME_WORDS.isdisjoint(self.stem) and _ASIDE_WORDS.isdisjoint(self.stem)

    @property
    def is_time(self) -> bool:
        """Whether the column has a unit of time, and could be the kernel's run time."""
        if self.per_second is None or not _ASIDE_WORDS.isdisjoint(self.stem):
            return False
        # A lone "s" ends many names that are no time, such as block_s.
        return self.per_second > 1 or self.says_time or not self.stem or bool(STATISTIC_WORDS & {*self.stem})


@dataclass(frozen=True)
class Header:
    names: list[str]
    delimiter: str = ","
    # The header as it was written, and where in the text it ends.
    line: str = ""
    end: int = 0
    # The next row has a plausible number of cells for this header.
    fits_rows: bool = field(default=True, compare=False)
    # One name looks like several cells with another delimiter, as when a row is split at its message's commas.
    is_mixed: bool = False

    @cached_property
    def folded(self) -> list[str]:
        return [fold(name) for name in self.names]

    @property
    def is_own_export(self) -> bool:
        return self.names[:2] == ["id", "status"] and {"time_s", "device", "error"} <= {*self.names}


def could_be_name(cell: str) -> bool:
    return not _NUMERIC.fullmatch(cell)


def fold(name: str) -> str:
    return "_".join(name.casefold().replace("-", " ").split())


def has_header_too_low(text: str, found: Header | None) -> bool:
    """Whether a header with a time column comes after the first MAX_PREAMBLE_LINES, where none is searched for."""
    if found is not None and any(Name.of(name).is_time for name in found.names):
        return False
    lines = list(islice(io.StringIO(text[:MAX_HEADER_CHARS], newline=""), MAX_PREAMBLE_LINES, 25 * MAX_PREAMBLE_LINES))
    starts = (
        row for row, line in enumerate(lines) if any(map(per_second, words_of(line))) and not re.search(r"\d", line)
    )
    lower = (find_header("".join(lines[row : row + 2])) for row in islice(starts, 20))
    return any(
        one and one.fits_rows and any(Name.of(name).is_time and Name.of(name).says_time for name in one.names)
        for one in lower
    )


def find_header(text: str, time_column: str | None = None) -> Header | None:
    """Returns the likeliest header: of the rows with only names, the widest that fits the next and names a time."""
    lines = list(islice(io.StringIO(text[:MAX_HEADER_CHARS], newline=""), 2 * MAX_PREAMBLE_LINES))
    found = [header for delimiter in DELIMITERS if delimiter in text for header in _headers(lines, delimiter)]
    wanted = {fold(time_column), fold(time_column.rpartition(":")[0])} - {""} if time_column else set()

    def rank(header: Header) -> tuple[bool, bool, bool, int, int]:
        names = [Name.of(name) for name in header.names]
        has_time = not wanted.isdisjoint(header.folded) or any(name.is_time for name in names)
        has_time = has_time or any(name.says_time for name in names) or any(map(is_measure, header.names))
        return not header.fits_rows, not has_time, header.is_mixed, -sum(map(bool, header.names)), header.end

    return min(found, key=rank, default=None)


def _headers(lines: list[str], delimiter: str) -> list[Header]:
    """The rows that could be a header: they have two names or more, and no number."""
    rows, start = [], 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            rows.append((cells, start, reader.line_num))
        start = reader.line_num
    headers = []
    for place, (cells, start, end) in enumerate(rows[:MAX_PREAMBLE_LINES]):
        named = [cell for cell in cells if cell]
        if len(named) < 2 or not all(map(could_be_name, named)):
            continue
        below, _, below_end = rows[place + 1] if place + 1 < len(rows) else rows[place]
        fits = len(below) > 1 and 2 * len(named) > sum(map(bool, below))
        others = DELIMITERS.replace(delimiter, "") if place else ""  # The first line cannot be a data row.
        is_mixed = any(_are_cells(cell.split(other)) for cell in named for other in others)
        names = [" ".join(cell.split()) for cell in (cells[0].lstrip("# ") or cells[0], *cells[1:])]
        if below is not cells and _are_units(below):
            names, end = [_with_unit(*pair) for pair in zip_longest(names, below, fillvalue="")], below_end
        line = "".join(lines[start:end]).rstrip("\r\n")
        headers.append(Header(names, delimiter, line, sum(map(len, lines[:end])), fits, is_mixed))
    return headers


def _are_cells(parts: list[str]) -> bool:
    """Whether `parts` look like a row's cells, and not like the pieces of one name such as "tile (m,n,k)"."""
    return len(parts) > 2 and not all(part and could_be_name(part) for part in parts)


def _are_units(cells: list[str]) -> bool:
    """Whether a row holds the units of the header above it, or is a line of dashes that underlines it."""
    units = [cell for cell in cells if cell.strip("()[]-–=: ")]
    has_time_unit = any(per_second(unit.strip("()[]-–=: ")) for unit in units)
    return (has_time_unit or all(map(_OTHER_UNIT.fullmatch, units))) and not re.search(r"\d", "".join(units))


def _with_unit(name: str, cell: str) -> str:
    unit = cell.strip("()[] ")
    return f"{name} ({unit})" if per_second(unit) and Name.of(name).per_second is None else name
