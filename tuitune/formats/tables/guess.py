"""Infers the column roles of a table from an unknown tool, from its names and its cells."""

import re
import shlex
from collections.abc import Container
from contextlib import suppress

from tuitune.formats.headers import Header, could_be_name, fold, is_measure, spaced_words, words_of
from tuitune.formats.limits import ContentError
from tuitune.formats.reader import ReadOptions
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables import flags, identity
from tuitune.formats.tables.choices import add_metric, place_named, settled_places, split_prefix
from tuitune.formats.tables.export_notes import NOTES, heed_notes
from tuitune.formats.tables.metrics import is_metric
from tuitune.formats.tables.numbers import are_fractions, is_number, rough_time
from tuitune.formats.tables.problems import is_stated_problem
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import is_statistic_label
from tuitune.formats.tables.statuses import STATUS_HEADERS, is_blank, mentions_failure, truth_of
from tuitune.formats.tables.times import choose_time, time_columns, unit_column
from tuitune.model.objective import certain_direction, split_objective

ROW_NAME = "row_name"
_ERROR = re.compile(
    r"(?:(?:compil\w*|build|run|runtime|launch|last) )?"
    r"(?:errors?|err|exception|traceback|fail(?:ure)?)"
    r"(?: (?:message|msg|text|string|str|type|kind|reason|cause))?|reason"
)
# Unlike an error column, a remark column can have text in it without the row being a failure.
_REMARKS = frozenset(
    {"comment", "comments", "message", "msg", "note", "notes", "remark", "remarks", "stderr", "stdout", "log"}
)
# An export adds a prefix to a parameter or metric that has one of these names.
_RESERVED = {"time", "time_s", "device", "stale", "id", "#", "index", "idx", "candidate_id", "trial", "date"}.union(
    {"timestamp", "datetime", "state", "result", "outcome", "ok", "success", "passed", "valid", "correct", "verified"},
    {"is_correct", "failed", "exit_code", "exit_status", "returncode", "return_code", "error", "errors", "err"},
    {"error_message", "error_msg", "failure", "reason", "exception", *NOTES, ROW_NAME},
    _REMARKS - {"msg", "stdout", "log"},
    STATUS_HEADERS,
)


def is_reserved(name: str) -> bool:
    """Whether a parameter or a metric of this name would be read back as something else."""
    folded = fold(name)
    return folded in _RESERVED or folded.endswith("_status") or not could_be_name(name) or bool(split_prefix(name)[0])


def guess_roles(header: Header, sample: Sample, options: ReadOptions) -> Roles:
    """Infers every role: first the time or another objective, and then the other columns."""
    settled = settled_places(header, options)
    objective = place_named(split_objective(options.objective)[0], header) if options.objective else None
    times, asked = time_columns(header, settled), options.time_column
    if asked is None and objective in times:
        asked = header.names[objective]
    time: tuple[int | None, float | None] = None, None
    if options.time_column is None and (objective is not None or (not times and _measures(header, sample))):
        # Another column is the objective, so an ambiguous time is just a metric.
        with suppress(ContentError):
            time = choose_time(header, sample, asked, settled)
    else:
        time = choose_time(header, sample, asked, settled)
    inputs = [place for place, role in settled.items() if role in ("parameter", "workload")]
    return _Guess(header, sample, Roles(*time), objective).of_all_but(settled, inputs)


def choose_roles(header: Header, sample: Sample, time: int | None, time_per_second: float | None) -> Roles:
    """Infers the other columns' roles, for a reader that knows which column is the time."""
    return _Guess(header, sample, Roles(time, time_per_second), None).of_all_but((), [])


def _measures(header: Header, sample: Sample) -> list[int]:
    """The columns that could rank a table that has no time."""
    last = max(place for place, name in enumerate(header.names) if name)
    has_fractions = are_fractions([cell for cell in set(sample[last]) if not is_blank(cell)])
    return [place for place, name in enumerate(header.names) if is_measure(name)] or [last] * has_fractions


class _Guess:
    def __init__(self, header: Header, sample: Sample, roles: Roles, objective: int | None) -> None:
        self._header, self._sample, self._roles, self._objective = header, sample, roles, objective
        self._names = list(map(from_cell, header.names))
        self._cells = [[cell.strip() for cell in dict.fromkeys(cells) if not is_blank(cell)] for cells in sample]
        self._measures = _measures(header, sample)
        # The first result column. Tables usually have their parameters before it, and other results after it.
        self._result = next((one for one in (roles.time, objective, *self._measures) if one is not None), len(sample))
        self._inputs: list[int] = []
        self._switches: list[int] = []
        self._counters: list[int] = []
        self._labels: list[int] = []

    def of_all_but(self, settled: Container[int], inputs: list[int]) -> Roles:
        roles, others = self._roles, []
        if roles.time is not None and roles.time_per_second is None:
            roles.time_unit = unit_column(self._header, self._sample)
        is_own = self._header.is_own_export
        for place, name in enumerate(self._names):
            is_unnamed = (
                not name or self._header.folded[place].startswith("unnamed:") or self._header.folded[place] in NOTES
            )
            if is_unnamed or place in (roles.time, roles.time_unit) or self._take_prefixed(place) or place in settled:
                continue
            if is_own:
                self._take_exported(place)
            elif place == self._objective:
                add_metric(roles, name, place)
            elif self._is_number_of_something(place) and self._take_identity(place):
                continue
            elif not self._take_outcome(place) and not self._take_identity(place):
                others.append(place)
        self._inputs = inputs
        self._judge_numbers(others)
        self._judge_switches()
        self._judge_labels()
        roles.params = dict(sorted(roles.params.items(), key=lambda item: item[1]))
        self._choose_objective()
        self._doubt_summary_rows()
        heed_notes(roles, self._header, self._sample)
        return roles

    def _follows_result(self, place: int) -> bool:
        return 0 < self._result < place

    def _judge_numbers(self, places: list[int]) -> None:
        """Makes each of the remaining columns a parameter or a metric."""
        roles, measured = self._roles, []
        for place in places:
            is_only = len(places) == 1 and not self._configurations()
            name, cells = self._names[place], self._sample[place]
            if place == self._result or (not is_only and is_metric(name, cells, self._follows_result(place))):
                measured.append(place)
            else:
                self._add_parameter(place)
        configurations = identity.configurations(self._sample, self._configurations())
        for place in measured:
            # A few integers that vary across otherwise equal rows are a parameter, even with a name like `occupancy`.
            cells = self._cells[place]
            is_few = place < self._result and all(map(str.isdigit, cells)) and 2 * len(cells) <= len(configurations)
            if is_few and len(set(zip(configurations, self._sample[place], strict=True))) > len(set(configurations)):
                self._add_parameter(place)
            else:
                add_metric(roles, self._names[place], place)

    def _add_parameter(self, place: int) -> None:
        self._roles.params[self._roles.unused(split_prefix(self._names[place])[1])] = place
        self._roles.maybe_problem.append(place)

    def _take_prefixed(self, place: int) -> bool:
        kind, bare = split_prefix(self._names[place])
        if kind == "metric":
            self._roles.metrics[bare] = (place, 1.0)
        elif kind == "config":
            self._add_parameter(place)
        elif kind:
            (self._roles.workload if kind == "workload" else self._roles.params)[bare] = place
        return bool(kind)

    def _take_exported(self, place: int) -> None:
        roles, name = self._roles, self._names[place]
        if name in ("device", "stale", "error", ROW_NAME):
            setattr(roles, "name" if name == ROW_NAME else name, place)
        elif name == "status":
            roles.statuses.append(place)
        elif place > self._names.index("error") and self._take_outcome(place):
            return
        elif 0 < place < self._names.index("time_s"):
            roles.params[name] = place
        else:
            roles.metrics[roles.unused(name)] = (place, 1.0)

    def _is_number_of_something(self, place: int) -> bool:
        """Whether a numeric column is tried as an index before a flag. A repeat's or a device's 0 and 1 are not a flag.

        Those of `run` and `pass` may be.
        """
        return all(map(is_number, self._cells[place])) and self._header.folded[place] not in ("run", "pass", "stale")

    def _take_outcome(self, place: int) -> bool:
        """Gives the column a role if it holds a row's status, error or files. Returns whether it did."""
        roles, name, cells = self._roles, self._names[place], self._cells[place]
        if identity.names_files(name, cells) and not is_stated_problem(name):
            roles.files.append(place)
        elif _ERROR.fullmatch(spaced_words(name)) and (not are_fractions(cells) or _are_flags(cells)):
            if roles.error is not None and words_of(name)[-1] in ("message", "msg"):
                roles.error, place = place, roles.error
            if roles.error is None:
                roles.error = place
            else:
                roles.add_flag(place, "failed")
        elif self._header.folded[place] in _REMARKS and not (cells and all(map(is_number, cells))):
            roles.remarks.append(place)
        elif (telling := self._telling(place)) is None:
            return False
        elif telling == "status":
            roles.statuses.append(place)
        elif telling == "passed" or telling == "failed":
            roles.add_flag(place, telling)
        else:
            self._add_parameter(place)
            if telling == "switch":
                self._switches.append(place)
            else:
                roles.doubts[place] = flags.ask_about_flag(name)
        return True

    def _telling(self, place: int) -> flags.Telling | None:
        cells, time = self._sample[place], self._roles.time
        # An empty cell counts as a gap only in a row that has a time.
        has_gaps = any(
            is_blank(cell) and (time is None or rough_time(self._sample[time][row]) > 0)
            for row, cell in enumerate(cells)
        )
        return flags.telling_of(
            self._names[place], self._cells[place], has_gaps=has_gaps, follows_result=self._follows_result(place)
        )

    def _take_identity(self, place: int) -> bool:
        roles, name, cells, folded = self._roles, self._names[place], self._cells[place], self._header.folded[place]
        if (folded == "stale" and not all(map(is_number, cells))) or (
            folded in ("device", "host", "hostname") and roles.device is None
        ):
            setattr(roles, "stale" if folded == "stale" else "device", place)
            # gpu0 and gpu1 are comparable, but "A100" and "cpu" are not, so each of those is its own workload.
            if folded == "device" and len({re.sub(r"[\W_]*\b\d+$|(?<=[a-z])\d$", "", cell) for cell in cells}) > 1:
                roles.workload[name] = place
        elif identity.counts_repeats(name, cells) and not self._is_serial(place):
            self._counters.append(place)
        elif identity.is_id(name) or identity.is_name(name) or name == ROW_NAME:
            self._labels.append(place)
        elif identity.counts_repeats(name, cells):
            self._counters.append(place)
        else:
            return identity.is_date(name, cells)
        return True

    def _is_serial(self, place: int) -> bool:
        """Whether nearly all of the column's cells are distinct."""
        return 4 * len(self._cells[place]) > 3 * len(self._sample[place])

    def _configurations(self) -> list[int]:
        return [*self._roles.params.values(), *self._roles.workload.values(), *self._inputs]

    def _judge_switches(self) -> None:
        if not self._switches:
            return
        hashes = {place: [hash((place, cell)) for cell in self._sample[place]] for place in self._configurations()}
        totals = list(map(sum, zip(*hashes.values(), strict=True)))
        results = self._sample[min(self._result, len(self._sample) - 1)]
        are_measured = [not is_blank(cell) for cell in results]
        for place in self._switches:
            name, others = self._names[place], [total - own for total, own in zip(totals, hashes[place], strict=True)]
            telling = flags.telling_of_switch(
                name, self._sample[place], others, are_measured, follows_result=self._follows_result(place)
            )
            if telling == "unclear":
                self._roles.doubts[place] = flags.ask_about_flag(name)
            elif telling is not None:
                self._roles.release(place)
                self._roles.add_flag(place, telling)
            elif identity.counts_repeats(name, self._cells[place]):
                self._roles.release(place)
                self._counters.append(place)

    def _judge_labels(self) -> None:
        """Chooses the name column. A name or a file is also a parameter if nothing else tells its rows apart."""
        roles, names, cells = self._roles, self._names, self._cells
        ids = [place for place in self._labels if identity.is_id(names[place]) or all(map(is_number, cells[place]))]
        sources = [place for place in roles.files if not identity.is_log(names[place], cells[place])]
        shared = []
        for place in [place for place in self._labels if place not in ids] + sources:
            if identity.are_numbered(cells[place]):
                continue
            configurations = identity.configurations(self._sample, self._configurations())
            if not identity.determines(self._sample[place], list(map(repr, configurations))):
                shared.append(place)
            is_choice = place in shared and (len(cells[place]) > 1 or place in self._labels)
            if is_choice or not identity.determines(configurations, self._sample[place]):
                self._add_parameter(place)
        roles.name = next((place for place in [*ids, *self._labels] if cells[place] and place not in shared), None)
        stand_ins = [*([] if roles.name is None else [roles.name]), *roles.files, *self._counters]
        if stand_ins and not self._configurations():
            self._add_parameter(stand_ins[0])
        for place in [*self._counters, *ids]:
            if place != roles.name and place not in roles.params.values() and all(map(is_number, cells[place])):
                roles.metrics[roles.unused(names[place])] = (place, 1.0)
        roles.counters = [place for place in self._counters if not identity.is_attempt(names[place])]
        if roles.name is not None and names[roles.name] != ROW_NAME:
            roles.key = [roles.name]

    def _doubt_summary_rows(self) -> None:
        """A label such as "StdDev" below a first column of numbers is probably a spreadsheet's summary row."""
        label = next(filter(is_statistic_label, self._cells[0]), None)
        if label and any(map(is_number, self._cells[0])) and not self._header.is_own_export:
            flag = shlex.quote(f"{self._names[0]}=parameter")
            self._roles.doubts[0] = (
                f"The row '{label}' may be a summary of the others. Remove it, "
                f"or give --column {flag} if it is a candidate."
            )

    def _choose_objective(self) -> None:
        roles = self._roles
        if roles.time is None:
            measures = [name for name, (place, _) in roles.metrics.items() if place in self._measures]
            roles.objective = measures[0] if len(measures) == 1 else None
            roles.direction = certain_direction(roles.objective or "")


def _are_flags(cells: list[str]) -> bool:
    return all(truth_of(cell) is not None or mentions_failure(cell) for cell in cells)
