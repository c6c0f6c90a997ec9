"""Turns a table's header and cells into a reader's updates. CSV files, JSON records and folders all use this."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from tuitune.formats.headers import Header
from tuitune.formats.limits import ColumnsError, ContentError
from tuitune.formats.reader import ReadOptions
from tuitune.formats.tables.choices import obey
from tuitune.formats.tables.convert import Converter
from tuitune.formats.tables.guess import guess_roles
from tuitune.formats.tables.identity import complete_key
from tuitune.formats.tables.numbers import Notation, is_number
from tuitune.formats.tables.problems import split_problems
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.sample import Sampler
from tuitune.model.events import Described, Noticed
from tuitune.model.imported import ImportedColumns, Progressed, ReaderUpdate, Restarted
from tuitune.model.objective import ask_for_direction


class TableRules:
    """Decides one table's column roles from all its rows, so later rows may change them."""

    def __init__(
        self,
        header: Header,
        options: ReadOptions,
        *,
        name: str,
        folder: Path,
        roles_of: Callable[[Header, Sample], Roles] | None = None,
        converter_type: type[Converter] = Converter,
    ) -> None:
        """`name` is the run's name. File names in the cells are relative to `folder`."""
        self._header, self._options, self._name, self._folder = header, options, name, folder
        self._roles_of = roles_of or partial(guess_roles, options=options)
        self._converter_type = converter_type
        self._sampler = Sampler(len(header.names))
        self.converter: Converter | None = None
        # The size of the sample from which the roles were decided, and how many rows had been read by then.
        self._decided_from = self._decided_at = -1
        self._rows_read = 0

    def survey(self, chunk: Chunk) -> None:
        """Adds new rows to the sample from which the roles are decided."""
        if chunk.records:
            self._sampler.add(chunk.columns)

    def settle(self) -> bool:
        """Decides the roles from every row surveyed. True if that changes how a row is converted."""
        if self._decided_from == self._sampler.rows_kept:
            return False
        header, sample = self._header, self._sampler.sample
        try:
            roles = self._roles_of(header, sample)
            obey(self._options, roles, header, sample)
        except ContentError as error:
            raise ColumnsError(str(error), list(filter(None, header.names))) from error
        unclear = split_problems(roles, _with_decimal_points(sample, roles.time))
        complete_key(roles, header, sample, unclear)
        self._decided_from, self._decided_at = self._sampler.rows_kept, self._sampler.rows_seen
        converter = self._converter_type(header, roles, sample, self._folder)
        if self.converter is not None and converter.settings == self.converter.settings:
            self.converter.roles = roles
            return False
        self.converter = converter
        return True

    def convert(self, chunk: Chunk) -> ImportedColumns:
        assert self.converter is not None
        return self.converter.convert(chunk)

    def have_logs_changed(self) -> bool:
        """Whether the latest failures' causes are out of date."""
        return self.converter is not None and self.converter.files.have_logs_changed()

    def describe(self) -> Iterator[Described | Noticed]:
        """Yields the run's description and notices.

        Send them before the first rows, and again after each conversion.
        """
        assert self.converter is not None
        roles = self.converter.roles
        doubted_remarks = self.converter.endings.doubts
        reasons = [roles.unranked, *roles.doubts.values(), *doubted_remarks.values(), _ask_for_objective(roles)]
        yield Described(
            name=self._name,
            parameters=list(roles.params),
            objective=roles.objective or "time_s",
            direction=roles.direction or "min",
            unranked=" ".join(dict.fromkeys(filter(None, reasons))),
            columns=roles.listed(self._header) | dict.fromkeys(doubted_remarks, "unclear"),
        )
        yield from self.converter.notices()

    def follow(
        self,
        chunks: Iterable[Chunk],
        from_start: Callable[[], Iterable[Chunk]],
        convert: Callable[[Converter, Chunk], ImportedColumns] | None = None,
    ) -> Iterator[ReaderUpdate]:
        """Yields the updates for new rows. If those change the roles, the table is read again with `from_start`."""
        is_last_pass = False
        while True:
            is_outdated = False
            for chunk in chunks:
                is_last_pass &= not self._survey_unseen(chunk)
                try:
                    is_due = self.converter is None or self._rows_read > 2 * self._decided_at
                    if not is_outdated and is_due and self.settle():
                        is_outdated = self._rows_read > len(chunk.records)
                        yield from () if is_outdated else self.describe()
                    if is_outdated or self.converter is None or not chunk.records:
                        yield Progressed()
                    else:
                        yield convert(self.converter, chunk) if convert else self.convert(chunk)
                except ContentError:
                    # A later row may yet show the unit or the decimal mark.
                    if is_last_pass:
                        raise
                    is_outdated = True
            if self.converter is None and not is_outdated:
                return
            if not self.settle() and not is_outdated:
                yield from self.describe()
                return
            assert self.converter is not None
            self.converter.forget()
            self._rows_read, chunks, is_last_pass = 0, from_start(), True
            yield Restarted(rewritten=False)
            yield from self.describe()

    def _survey_unseen(self, chunk: Chunk) -> bool:
        seen = self._sampler.rows_seen - self._rows_read
        self._rows_read += len(chunk.records)
        if seen >= len(chunk.records):
            return False
        self._sampler.add([cells[seen:] for cells in chunk.columns] if seen else chunk.columns)
        return True


def _with_decimal_points(sample: Sample, time: int | None) -> Sample:
    """Respells the numbers of a table whose times have decimal commas, in which a size of 4.096 is 4096."""
    if time is None or (notation := Notation(";", [sample[time]])).mark != ",":
        return sample
    return [[repr(notation.number(cell, "")) if is_number(cell) else cell for cell in cells] for cells in sample]


def _ask_for_objective(roles: Roles) -> str:
    if roles.unranked or (roles.objective and roles.direction):
        return ""
    if roles.objective:
        return ask_for_direction(roles.objective)
    names = ", ".join(f"'{name}'" for name in [*(["time_s"] if roles.time is not None else []), *roles.metrics][:8])
    among = f", where NAME is one of {names}" if names else ""
    return f"Nothing says what ranks these rows. Give --objective NAME:max or NAME:min{among}."
