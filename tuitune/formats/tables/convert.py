"""Converts a table's cells to typed columns, according to their roles."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from tuitune.formats import values
from tuitune.formats.batch import coded
from tuitune.formats.headers import Header, Name, words_of
from tuitune.formats.limits import ContentError
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables.endings import Ending, Endings
from tuitune.formats.tables.named_files import NamedFiles
from tuitune.formats.tables.numbers import LEADING_ZERO, THOUSANDS, Notation, is_number, split_unit
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.statuses import is_blank
from tuitune.model.candidate import STATUS_CODE, Scalar, Value, Workload
from tuitune.model.columns import Floats
from tuitune.model.events import Noticed
from tuitune.model.imported import ImportedColumns

# No kernel takes this long: 1e10 and the like stand for a failure.
SENTINEL_S = 1e6


class Converter:
    # Whether a parameter's cell such as [8, 8] is a tuple, as in our own exports, and not just text.
    has_tuples = False

    def __init__(self, header: Header, roles: Roles, sample: Sample, folder: Path) -> None:
        self.header = header
        self.roles = roles
        # The columns that can reveal the decimal mark. A parameter such as "4,4" may be a pair, so parameters count
        # only in a table separated by semicolons.
        telling = [roles.time, *(place for place, _ in roles.metrics.values())]
        telling += roles.params.values() if header.delimiter == ";" else []
        self._notation = Notation(header.delimiter, (sample[place] for place in telling if place is not None))
        inputs = [*roles.params.values(), *roles.workload.values()]
        self._maybe_pairs: dict[str, str] = {}
        self._numeric = {
            place for place in inputs if not header.is_own_export and self._is_numeric(place, sample[place])
        }
        self.endings = Endings(header)
        self.files = NamedFiles(header, roles, sample, folder)

    @property
    def settings(self) -> tuple[object, ...]:
        """Two converters with equal settings convert every row in the same way."""
        roles = replace(self.roles, doubts={}, unranked="")
        return roles, self._notation.mark, self._numeric, self._maybe_pairs, self.files.log_columns

    def forget(self) -> None:
        """Clears what was learnt from the rows so far, before they are converted again."""
        self.endings = Endings(self.header)
        self.files.forget()

    def _is_numeric(self, place: int, cells: list[str]) -> bool:
        """Whether an input column holds numbers. If the decimal mark is a point, "4,4" and "128,128" are pairs."""
        filled = [cell for cell in dict.fromkeys(cells) if not is_blank(cell)]
        if not all(map(is_number, filled)):
            return False
        with_commas = [cell for cell in filled if "," in cell]
        if not with_commas or self._notation.mark == "," or self.header.delimiter == ";":
            return True
        if not all(map(THOUSANDS.search, with_commas)):
            return False
        if any(map(LEADING_ZERO.search, with_commas)) or (self._notation.mark and len(with_commas) < len(filled)):
            return True
        self._maybe_pairs[self.header.names[place]] = with_commas[0].strip()
        return False

    def notices(self) -> Iterator[Noticed]:
        for name, cell in self._maybe_pairs.items():
            advice = "If it is one number, write the column without commas."
            yield Noticed(f"pairs {name}", f"'{cell}' in column '{name}' could be a pair, so it stays text. {advice}")
        yield from self.endings.notices()

    def convert(self, chunk: Chunk) -> ImportedColumns:
        roles, cells, names = self.roles, chunk.columns, self.header.names
        time_s = self._times(chunk)
        time_s = np.where((time_s > 0) & (time_s < SENTINEL_S), time_s, np.nan)
        metrics = {
            name: self._notation.numbers(cells[place], names[place]) / divisor
            for name, (place, divisor) in roles.metrics.items()
        }
        places = [*roles.statuses, roles.error, *roles.remarks]
        telling = [[""] * len(time_s) if place is None else cells[place] for place in places]
        rows = zip(self._instead_of_values(chunk, time_s, metrics), *telling, strict=True)
        endings, codes = coded(rows, lambda row: self.ending(*row))
        errors, error_codes = coded((error for _, error in endings), lambda error: error)
        columns = ImportedColumns(
            status_codes=np.array([STATUS_CODE[status] for status, _ in endings], np.int8)[codes],
            time_s=time_s,
            params={name: coded(cells[place], partial(self._parameter, place)) for name, place in roles.params.items()},
            metrics=metrics,
            errors=(errors, error_codes[codes]),
            records=chunk.records,
            heading=self.header.line and self.header.line + "\n",
        )
        if roles.device is not None:
            columns.devices = coded(cells[roles.device], _text)
        if roles.name is not None:
            columns.names = coded(cells[roles.name], _text)
        if roles.key:
            keys = zip(*(map(str.strip, cells[place]) for place in roles.key), strict=True)
            columns.keys = [None if is_blank(key[0]) else "\0".join(key) for key in keys]
        if roles.stale is not None:
            columns.stale = np.array([cell.strip().casefold() == "true" for cell in cells[roles.stale]])
        if roles.workload:
            columns.workloads = coded(
                zip(*(cells[place] for place in roles.workload.values()), strict=True), self._workload
            )
        self.files.add_to(columns, chunk)
        return columns

    def ending(self, instead_of_time: str | None, *cells: str) -> Ending:
        """Returns a row's status and failure. `cells` are its statuses, its error and its remarks."""
        return self.endings.of(self.roles, instead_of_time, cells)

    def _instead_of_values(self, chunk: Chunk, time_s: Floats, metrics: dict[str, Floats]) -> list[str | None]:
        """Returns, for each row, None if it has its time and objective, and otherwise the text in that cell."""
        roles, name = self.roles, self.roles.objective or ""
        instead: list[str | None] = [None] * len(time_s)
        if name in metrics:
            is_there = np.isfinite(metrics[name])
            # As with a time, 0 or -1 in these metrics means that nothing was measured.
            if Name.of(name).says_time or Name.of(name).is_time or {"cycles", "energy"} & {*words_of(name)}:
                is_there &= (metrics[name] > 0) | self.header.is_own_export
            for row in np.flatnonzero(~is_there).tolist():
                instead[row] = chunk.columns[roles.metrics[name][0]][row]
        if roles.time is not None:
            for row in np.flatnonzero(np.isnan(time_s)).tolist():
                if not is_blank(cell := chunk.columns[roles.time][row]) or name not in metrics:
                    instead[row] = cell
        return instead

    def _times(self, chunk: Chunk) -> Floats:
        if self.roles.time is None:
            return np.full(len(chunk.records), np.nan)
        cells, name = chunk.columns[self.roles.time], self.header.names[self.roles.time]
        per_second: Floats | float = self.roles.time_per_second or math.nan
        if self.roles.time_unit is not None:
            known, codes = coded(chunk.columns[self.roles.time_unit], values.per_second)
            per_second = np.array([*known, math.nan])[codes]
        time_s = self._notation.numbers(cells, name) / per_second
        for row in np.flatnonzero(np.isnan(time_s)).tolist():
            amount, units = split_unit(cells[row])
            if units is not None:
                time_s[row] = self._notation.number(amount, name) / units
            if math.isnan(time_s[row]) and cells[row].strip()[:1].isdigit():
                raise ContentError(f"'{cells[row].strip()[:40]}' in column '{name}' is not a time with a known unit")
        return time_s

    def _parameter(self, place: int, cell: str) -> Value | None:
        value = self._value(place, cell)
        if value is not None and (self.has_tuples or self.header.is_own_export):
            return values.exported(_listed(value))
        return value

    def _value(self, place: int, cell: str) -> Scalar | None:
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


def _text(cell: str) -> str | None:
    return from_cell(cell.strip()) or None


def _listed(value: Scalar) -> Scalar | list[Scalar]:
    """Decodes a cell that holds a list as JSON. Any other value is returned unchanged."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(msgspec.DecodeError):
            return list(map(values.scalar, msgspec.json.decode(value, type=list[Scalar])))
    return value
