"""Puts records into one table, whose columns get their roles by the same rules as a CSV's."""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tuitune.formats.headers import STATISTIC_WORDS, Header, Name, words_of
from tuitune.formats.limits import MAX_COLUMNS, require_at_most
from tuitune.formats.reader import ReadOptions
from tuitune.formats.records.fields import Record
from tuitune.formats.records.keys import Kind
from tuitune.formats.records.names import pattern_of
from tuitune.formats.tables import identity
from tuitune.formats.tables.choices import add_metric, settled_places
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.guess import guess_roles
from tuitune.formats.tables.numbers import are_fractions, is_number
from tuitune.formats.tables.problems import may_be_problem
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.rules import TableRules
from tuitune.formats.tables.statuses import is_blank
from tuitune.formats.tables.times import time_columns
from tuitune.model.candidate import Status
from tuitune.model.events import Noticed
from tuitune.model.imported import ImportedColumns

# Two columns that tuitune adds: the candidate's folder or file name, and the status of one that has no result.
NAME = "candidate"
PROGRESS = "progress_status"
_PREFIXES = {Kind.PROBLEM: "workload.", Kind.CONFIG: "config."}
_DERIVED = re.compile(r"command|cmd|argv|hash|sha|checksum|digest", re.IGNORECASE)


@dataclass
class RecordChunk(Chunk):
    samples: tuple[list[float], ...] = ()


class Columns:
    """Collects the field names of all the records so far."""

    def __init__(self) -> None:
        self._kinds: dict[str, Kind] = {}
        self._has_figure = self._has_sound_row = False

    def take(self, records: Iterable[Record]) -> None:
        kinds = self._kinds
        for record in records:
            if not record.cells.keys() <= kinds.keys():
                kinds |= {name: record.kinds.get(name, Kind.PLAIN) for name in record.cells if name not in kinds}
                require_at_most(MAX_COLUMNS, len(kinds), "columns")
            if not record.kinds.items() <= kinds.items():
                kinds |= {name: min(kind, kinds[name]) for name, kind in record.kinds.items() if name in kinds}
            if not self._has_figure:
                self._has_figure = bool(record.figure)
                self._has_sound_row |= record.ending in (None, Status.OK)

    @property
    def layout(self) -> list[tuple[str, Kind]]:
        # Until a candidate succeeds, no record shows the name of the time column, so add a placeholder.
        lacks_time = not self._has_figure and not self._has_sound_row and not time_columns(Header([*self._kinds]))
        return sorted([*self._kinds.items(), *[("time_s", Kind.PLAIN)] * lacks_time], key=lambda item: item[1])


class RecordTable:
    def __init__(self, layout: list[tuple[str, Kind]], options: ReadOptions, *, name: str, folder: Path) -> None:
        self.layout = layout
        # Whether rows are named after their folders, even if they have ids.
        self.has_folders = False
        self._is_named = (NAME, Kind.PLAIN) in layout
        self._header = Header([_PREFIXES.get(kind, "") + name for name, kind in layout])
        self._chosen_time = _typical_time(self._header, options)
        asked = replace(options, time_column=self._chosen_time or options.time_column)
        roles_of = partial(self._roles_of, options=asked)
        self.rules = TableRules(self._header, options, name=name, folder=folder, roles_of=roles_of)

    def chunk_of(self, records: list[Record]) -> RecordChunk:
        rows = [record.cells for record in records]
        columns = [[cells.get(name, "") for cells in rows] for name, _ in self.layout]
        return RecordChunk(columns, [one.text for one in records], samples=tuple(one.samples for one in records))

    def convert(self, converter: Converter, chunk: Chunk) -> ImportedColumns:
        assert isinstance(chunk, RecordChunk)
        columns = converter.convert(chunk)
        if any(chunk.samples):
            columns.samples_s = list(map(_in_seconds, chunk.samples, columns.time_s.tolist()))
        return columns

    def notices(self) -> Iterator[Noticed]:
        chosen = f"The time is '{self._chosen_time}'. Give --time-column NAME for another."
        yield Noticed("time", chosen if self._chosen_time else "")

    def _roles_of(self, header: Header, sample: Sample, *, options: ReadOptions) -> Roles:
        # Fix the name column's role, so that a candidate called `broken` is not taken for a failure.
        settled = (*options.roles, (NAME, "name")) if self._is_named else options.roles
        roles = guess_roles(header, sample, replace(options, roles=settled))
        places = {kind: [place for place, item in enumerate(self.layout) if item[1] is kind] for kind in Kind}
        stated = identity.configurations(sample, [*places[Kind.CONFIG], *roles.workload.values()])
        for name, place in list(roles.params.items()):
            if self.layout[place][1] < Kind.PLAIN or place in roles.doubts or may_be_problem(name):
                continue
            # A field that the stated configuration determines is an outcome of it, and not a parameter.
            follows = bool(places[Kind.CONFIG]) and identity.determines(stated, sample[place])
            cells = {cell for cell in sample[place] if not is_blank(cell)}
            # Nor is a fraction that varies from row to row, even between re-runs of one configuration.
            is_figure = bool(places[Kind.CONFIG]) and len(cells) > 0.6 * len(stated) and are_fractions([*cells])
            if (follows or is_figure or place in places[Kind.MEASURED]) and cells and all(map(is_number, cells)):
                roles.release(place)
                add_metric(roles, name, place)
            elif follows and place != roles.name and (len(cells) < 2 or _DERIVED.search(name)):
                roles.release(place)
        if self._is_named:
            self._name_rows(roles, sample, header.names.index(NAME))
        return roles

    def _name_rows(self, roles: Roles, sample: Sample, place: int) -> None:
        if self.has_folders or roles.name is None or not identity.is_id(self._header.names[roles.name]):
            roles.name, roles.key = place, []
        measure = roles.time if roles.time is not None else roles.metrics.get(roles.objective or "", (place,))[0]
        rows = identity.configurations(sample, [*roles.params.values(), *roles.workload.values()])
        measured = [row for row, cell in zip(rows, sample[measure], strict=True) if cell]
        varies = any(len(set(sample[other]) - {""}) > 1 for other in roles.params.values())
        # Candidates with equal parameters and different names differ in something that was not recorded, so they are
        # not repeats. The exception is a search that numbers its candidates, and tried a configuration twice.
        are_repeats = varies and len(set(map(pattern_of, sample[place]))) == 1
        if not roles.params or (len(set(measured)) < len(measured) and not are_repeats):
            roles.params[roles.unused(NAME)] = place


def _typical_time(header: Header, options: ReadOptions) -> str | None:
    """If the time columns are several statistics of one time, returns the median's name, or else the mean's."""
    found = [header.names[place] for place in time_columns(header, settled_places(header, options))]
    stems = {tuple(word for word in Name.of(name).stem if word not in STATISTIC_WORDS) for name in found}
    if options.time_column or options.objective or len(found) < 2 or len(stems) > 1:
        return None
    typical = ("median", "p50", "mean", "avg", "average")
    return next((name for word in typical for name in found if word in words_of(name)), None)


def _in_seconds(samples: list[float], time_s: float) -> list[float]:
    """Converts samples to seconds, using the unit that puts `time_s` among them. Returns [] if no unit does."""
    if samples and time_s > 0:
        middle = statistics.median(samples)
        for per_second in (1.0, 1e3, 1e6, 1e9):
            if min(min(samples), middle / 2) <= time_s * per_second <= max(max(samples), middle * 2):
                return [sample / per_second for sample in samples]
    return []
