"""A table's cells, made into columns by their roles."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import msgspec
import numpy as np

from tuitune.formats import values
from tuitune.formats.batch import coded
from tuitune.formats.headers import Header
from tuitune.formats.limits import ContentError
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables.numbers import Notation, is_number, split_unit
from tuitune.formats.tables.roles import CHECK_HEADERS, FAILURE_HEADERS, SUCCESS_HEADERS, Roles
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.statuses import is_blank, is_true, status_named
from tuitune.model.candidate import FAILED, STATUS_CODE, Failure, Status, Value, Workload
from tuitune.model.columns import Floats
from tuitune.model.events import Noticed
from tuitune.model.imported import ImportedColumns

Ending = tuple[Status, Failure | None]
# No kernel takes this long: 1e10 and the like stand for a failure.
SENTINEL_S = 1e6
_THOUSANDS = re.compile(r",\d{3}(?!\d)")
# No pair is written so.
_LEADING_ZERO = re.compile(r",0\d\d")


class Converter:
    def __init__(self, header: Header, roles: Roles, sample: list[list[str]]) -> None:
        self.header = header
        self.roles = roles
        # In a table separated by commas, a parameter such as "4,4" is no evidence of a decimal comma.
        telling = [roles.time, *(place for place, _ in roles.metrics.values())]
        telling += roles.params.values() if header.delimiter == ";" else []
        self._notation = Notation(header.delimiter, (sample[place] for place in telling if place is not None))
        inputs = [*roles.params.values(), *roles.workload.values()]
        self._unknown_statuses: set[str] = set()
        self._maybe_pairs: dict[str, str] = {}
        self._numeric = {
            place for place in inputs if not header.is_own_export and self._is_numeric(place, sample[place])
        }

    def _is_numeric(self, place: int, cells: list[str]) -> bool:
        """Where the decimal mark is a point, a column of cells such as "4,4" or "128,128" holds pairs."""
        filled = [cell for cell in dict.fromkeys(cells) if not is_blank(cell)]
        if not all(map(is_number, filled)):
            return False
        with_commas = [cell for cell in filled if "," in cell]
        if not with_commas or self._notation.mark == "," or self.header.delimiter == ";":
            return True
        if not all(map(_THOUSANDS.search, with_commas)):
            return False
        if any(map(_LEADING_ZERO.search, with_commas)) or (self._notation.mark and len(with_commas) < len(filled)):
            return True
        self._maybe_pairs[self.header.names[place]] = with_commas[0].strip()
        return False

    def notices(self) -> Iterator[Noticed]:
        for name, cell in self._maybe_pairs.items():
            advice = "If it is one number, write the column without commas."
            yield Noticed(f"pairs {name}", f"'{cell}' in column '{name}' could be a pair, so it stays text. {advice}")
        if words := ", ".join(f"'{word}'" for word in sorted(self._unknown_statuses)):
            yield Noticed("statuses", f"These statuses are not known, and count as failures: {words}.")

    def convert(self, chunk: Chunk) -> ImportedColumns:
        roles, cells, names = self.roles, chunk.columns, self.header.names
        time_s = self._times(chunk)
        has_time = (time_s > 0) & (time_s < SENTINEL_S)
        # The time's cell says something only where it holds no time.
        instead: list[str | None] = [None] * len(time_s)
        if roles.time is not None:
            for row in np.flatnonzero(~has_time).tolist():
                instead[row] = cells[roles.time][row]
        places = [*roles.statuses, roles.error, roles.remark]
        telling = [[""] * len(time_s) if place is None else cells[place] for place in places]
        endings, codes = coded(zip(instead, *telling, strict=True), lambda row: self.ending(*row))
        errors, error_codes = coded((error for _, error in endings), lambda error: error)
        columns = ImportedColumns(
            status_codes=np.array([STATUS_CODE[status] for status, _ in endings], np.int8)[codes],
            time_s=np.where(has_time, time_s, np.nan),
            params={name: coded(cells[place], partial(self._value, place)) for name, place in roles.params.items()},
            metrics={
                name: self._notation.numbers(cells[place], names[place]) / divisor
                for name, (place, divisor) in roles.metrics.items()
            },
            errors=(errors, error_codes[codes]),
            records=chunk.records,
            heading=self.header.line + "\n",
        )
        if roles.device is not None:
            columns.devices = coded(cells[roles.device], lambda cell: from_cell(cell.strip()) or None)
        if roles.stale is not None:
            columns.stale = np.array([cell.strip().casefold() == "true" for cell in cells[roles.stale]])
        if roles.workload:
            columns.workloads = coded(
                zip(*(cells[place] for place in roles.workload.values()), strict=True), self._workload
            )
        return columns

    def ending(self, instead_of_time: str | None, *cells: str) -> Ending:
        """`cells` are the statuses, the error and the remark. A failure in any of them outweighs a time."""
        *words, error, remark = (from_cell(cell.strip()) for cell in cells)
        said = [
            (self._status(place, word), place, word)
            for place, word in zip(self.roles.statuses, words, strict=True)
            if not is_blank(word)
        ]
        error = "" if is_blank(error) or error.casefold() in ("0", "false", "no", "ok") else error
        if bad := next((one for one in said if one[0] is not Status.OK), None):
            status, reason = bad[0], f"{self.header.names[bad[1]]}: {bad[2]}"
        elif error and not said:
            status, reason = status_named(error) or Status.RUN_ERROR, error
            status = status if status in FAILED else Status.RUN_ERROR
        elif instead_of_time is not None and not (said and is_blank(instead_of_time)):
            status = status_named(instead_of_time) or Status.RUN_ERROR
            status = Status.RUN_ERROR if status is Status.OK else status
            reason = "no time" if is_blank(instead_of_time) else f"no time: {instead_of_time.strip()}"
        else:
            return Status.OK, None
        if status not in FAILED and not (status is Status.SKIPPED and (error or remark)):
            return status, None
        return status, values.failure(values.stage_of(status), error or remark or reason)

    def _status(self, place: int, word: str) -> Status:
        column = self.header.folded[place]
        if column in FAILURE_HEADERS:
            return Status.OK if word.casefold() in ("0", "0.0", "false", "no", "n") else Status.RUN_ERROR
        if column in SUCCESS_HEADERS:
            return Status.OK if is_true(word) else Status.WRONG if column in CHECK_HEADERS else Status.RUN_ERROR
        if word in ("0", "1"):
            raise ContentError(
                f"'{word}' in column '{self.header.names[place]}' could mean success or failure. "
                "Rename the column 'exit_code' if 0 is success, or 'success' if 1 is."
            )
        if (status := status_named(word)) is None and len(self._unknown_statuses) < 5:
            self._unknown_statuses.add(word[:40])
        return status or Status.RUN_ERROR

    def _times(self, chunk: Chunk) -> Floats:
        if self.roles.time is None:
            return np.full(len(chunk.records), np.nan)
        cells, name = chunk.columns[self.roles.time], self.header.names[self.roles.time]
        time_s = self._notation.numbers(cells, name) / (self.roles.time_per_second or math.nan)
        for row in np.flatnonzero(np.isnan(time_s)).tolist():
            amount, units = split_unit(cells[row])
            if units is not None:
                time_s[row] = self._notation.number(amount, name) / units
            if math.isnan(time_s[row]) and cells[row].strip()[:1].isdigit():
                raise ContentError(f"'{cells[row].strip()[:40]}' in column '{name}' is not a time with a known unit")
        return time_s

    def _value(self, place: int, cell: str) -> Value | None:
        if not (cell := cell.strip()):
            return None
        value = from_cell(cell) if "'" in cell else values.typed(cell)
        # Digits that stayed text are a code, such as 007, or too long for a number.
        if place not in self._numeric or (cell.isascii() and cell.isdigit()):
            return value
        if not math.isfinite(number := self._notation.number(cell, self.header.names[place])):
            return value
        return int(number) if number.is_integer() and number != value and abs(number) < 2**53 else number

    def _workload(self, cells: tuple[str, ...]) -> Workload:
        named = zip(self.roles.workload, map(self._value, self.roles.workload.values(), cells), strict=True)
        return {name: _listed(value) for name, value in named if value is not None}


def _listed(value: Value) -> Value | list[Value]:
    """A workload's value may be a list, which a cell holds as JSON."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(msgspec.DecodeError):
            return list(map(values.scalar, msgspec.json.decode(value, type=list[Value])))
    return value
