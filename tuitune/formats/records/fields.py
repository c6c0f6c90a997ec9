"""Flattens a record of nested objects into one row of named cells."""

import json
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tuitune.formats import values
from tuitune.formats.headers import fold
from tuitune.formats.limits import MAX_COLUMNS, MAX_NAME_CHARS, require_at_most
from tuitune.formats.reader import ReadOptions
from tuitune.formats.records.keys import UNIT_KEYS, Figure, Kind, ending_in, key_named
from tuitune.formats.tables.numbers import are_fractions, is_number, rough_number, split_unit
from tuitune.formats.tables.statuses import is_blank, status_named
from tuitune.model.candidate import FAILED, Status
from tuitune.model.objective import split_objective

# YAML aliases can repeat a list many times inside another, so a small file can expand to any number of values.
MAX_VALUES = 1_000_000
_SAMPLE_KEYS = frozenset({"samples", "runs", "measurements", "values", "raw", "repeats"})
_UNIT_NAMES = {1.0: "s", 1e3: "ms", 1e6: "us", 1e9: "ns"}
_CHECKS = re.compile("check|test|verif|valid", re.IGNORECASE)
_LATER_STAGES = ("run", "bench", "benchmark", "runtime", "done")
_STATUS_OF_STAGE = {"compile": Status.COMPILE_ERROR, "check": Status.WRONG}


@dataclass(slots=True)
class Record:
    cells: dict[str, str] = field(default_factory=dict)
    # The kind of each cell that is not `PLAIN`.
    kinds: dict[str, Kind] = field(default_factory=dict)
    # In the unit in which they were written.
    samples: list[float] = field(default_factory=list)
    figure: Figure = Figure.NONE
    # Whether the record contained a list of results, and whether it holds the results of several candidates.
    has_list: bool = False
    has_many: bool = False
    text: str = ""

    def add(self, name: str, cell: str, kind: Kind = Kind.PLAIN, source: str = "result") -> None:
        """Adds a cell. If the name already has a different value, the new cell's name gets `source` as a prefix."""
        if (before := self.cells.get(name)) and before != cell:
            if not cell:
                return
            name = f"{source}_{name}"
        self.cells[name] = cell
        if kind is not Kind.PLAIN and kind < self.kinds.get(name, Kind.MEASURED + 1):
            self.kinds[name] = kind

    def join(self, other: "Record", source: str) -> None:
        for name, cell in other.cells.items():
            self.add(name, cell, other.kinds.get(name, Kind.PLAIN), source)
        self.samples, self.figure = self.samples or other.samples, max(self.figure, other.figure)

    @property
    def has_inputs(self) -> bool:
        return any(kind < Kind.PLAIN for kind in self.kinds.values())

    @property
    def ending(self) -> Status | None:
        """The record's status, if any field gives one. A failure in any field takes precedence."""
        cells = (item for item in self.cells.items() if self.kinds.get(item[0], Kind.PLAIN) >= Kind.PLAIN)
        said = [status for name, cell in cells if (status := ending_in(name, cell[:100]))]
        return max(said, key=FAILED.__contains__, default=None)


class Flattener:
    def __init__(self, options: ReadOptions) -> None:
        time_column = options.time_column or ""
        asked = (time_column, time_column.rpartition(":")[0], split_objective(options.objective or "")[0])
        self.asked = set(map(fold, filter(None, asked)))
        self._values_left = 0

    def record(self, members: dict[Any, Any], text: str = "", kind: Kind = Kind.PLAIN, stage: str = "") -> Record:
        self._values_left = MAX_VALUES
        return self._record(members, text, kind, stage and f"{stage}_")

    def _record(self, members: dict[Any, Any], text: str, kind: Kind, prefix: str) -> Record:
        record, lists = Record(text=text), dict[str, list[float]]()
        self._take(record, members, kind, prefix, lists)
        if lists:
            name, record.samples = next(iter(lists.items()))
            if not any(key_named(other).is_time and is_number(cell) for other, cell in record.cells.items()):
                for name, samples in lists.items():
                    unit = _UNIT_NAMES.get(key_named(name).per_second or 0)
                    name = f"time_{unit}" if unit and len(lists) == 1 else name
                    self._take_cell(record, name, repr(statistics.median(samples)), Kind.PLAIN)
                    record.figure = max(record.figure, Figure.DOUBTFUL)
        _name_the_stage(record)
        return record

    def _take(
        self, record: Record, members: dict[Any, Any], kind: Kind, prefix: str, lists: dict[str, list[float]]
    ) -> None:
        self._spend(len(members))
        require_at_most(MAX_NAME_CHARS, len(prefix), "characters in the names of nested objects")
        if kind >= Kind.PLAIN and not members.keys().isdisjoint(UNIT_KEYS):
            members = _in_seconds(members, prefix)
        items, traces, scored = list(members.items()), [], 0
        # The inputs come first, so that they keep their names.
        for word, value in sorted(items, key=_holds_no_inputs) if dict in map(type, members.values()) else items:
            key = key_named(word := values.text(word))
            name = _joined(prefix, word) if prefix else word
            if kind < Kind.PLAIN:
                if type(value) is dict:
                    inner = min(kind, key.group or Kind.PLAIN)
                    self._take(record, value, inner, prefix if key.group else f"{name}.", lists)
                else:
                    record.add(name, self._cell(value), Kind.PLAIN if key.is_label and not prefix else kind)
            elif key.is_error and isinstance(value, dict | list):
                self._take_error(record, value)
            elif key.is_trace and type(value) is str and "\n" in value:
                traces.append(values.text(value))
            elif type(value) is dict:
                if word in ("device", "gpu", "host"):
                    record.add("device", self._cell(value.get("name")), source=word)
                elif key.stage or key.group:
                    inner = key.group or kind
                    self._take(record, value, inner, f"{key.stage}_" if key.stage and not key.group else prefix, lists)
                elif not key.is_aside:
                    scored += not key.is_time and any(key_named(str(inner)).figure for inner in value)
                    self._take(record, value, kind, f"{name}.", lists)
            elif type(value) is list and value and type(value[0]) is dict:
                self._take_rows(record, value, prefix, word)
            elif type(value) is list and (key_named(name).is_time or key.per_second or word in _SAMPLE_KEYS):
                if (key_named(name).figure or name in _SAMPLE_KEYS) and (samples := values.samples(value)):
                    lists[name] = samples
                elif key_named(name).is_time and not value:
                    record.figure = max(record.figure, Figure.DOUBTFUL)
            else:
                self._take_cell(record, name, "" if value == [] else self._cell(value), kind)
        if traces:
            record.cells["error"] = "\n\n".join(filter(None, [record.cells.get("error"), *traces]))
        record.has_many |= scored > 1 and not record.has_inputs and all(map(_is_nested, record.cells))
        require_at_most(MAX_COLUMNS, len(record.cells), "columns")

    def _take_cell(self, record: Record, name: str, cell: str, kind: Kind) -> None:
        record.add(name, cell, kind)
        key = key_named(name)
        figure = Figure.PLAIN if self.asked and fold(name) in self.asked else key.figure
        if figure and record.figure is not Figure.PLAIN:
            if is_number(cell):
                record.figure = figure
            elif key.is_time and split_unit(cell)[1]:
                record.figure = Figure.PLAIN
            elif figure is Figure.PLAIN:
                record.figure = Figure.DOUBTFUL

    def _take_error(self, record: Record, error: dict[Any, Any] | list[Any]) -> None:
        if isinstance(error, list):
            record.add("error", "\n".join(map(self._cell, error)))
            return
        cells = {str(name): self._cell(value) for name, value in error.items() if value is not None}
        if stage := cells.pop("stage", cells.pop("phase", "")):
            record.add("stage", stage)
        traces = [cells.pop(name) for name in list(cells) if key_named(name).is_trace]
        kind = cells.pop("type", "")
        record.add("error", "\n\n".join(filter(None, [": ".join(filter(None, [kind, *cells.values()])), *traces])))

    def _take_rows(self, record: Record, items: list[Any], prefix: str, word: str) -> None:
        """Takes a list of objects that is under the key `word`: checks, repeats, attempts or several candidates."""
        rows = [self._record(item, "", Kind.PLAIN, prefix) for item in items if type(item) is dict]
        if _CHECKS.search(word) and not any(row.figure is Figure.PLAIN for row in rows):
            if failed := next((row for row in rows if row.ending in FAILED), None):
                record.add("check_status", Status.WRONG)
                record.add("error", ", ".join(f"{name}: {cell}" for name, cell in failed.cells.items()))
        elif any(row.figure for row in rows):
            record.has_list = True
            if (one := as_one(rows, are_repeats=word in _SAMPLE_KEYS)) is None:
                record.has_many = True
            elif not record.figure:
                record.join(one, "runs")
            else:
                # The record has its own time, but a failed repeat still fails it.
                for name, cell in one.cells.items():
                    if ending_in(name, cell[:100]) in FAILED:
                        record.add(name, cell, source="runs")

    def _cell(self, value: object) -> str:
        if type(value) is str:
            return values.text(value)
        if isinstance(value, list | dict):
            self._spend_on(value)
            return values.text(json.dumps(value, ensure_ascii=False, default=str))
        return "" if value is None else str(value).lower() if type(value) is bool else str(value)

    def _spend_on(self, container: list[Any] | dict[Any, Any]) -> None:
        self._spend(len(container))
        for value in container.values() if isinstance(container, dict) else container:
            if isinstance(value, list | dict):
                self._spend_on(value)
            elif isinstance(value, str):
                self._spend(len(value) >> 4)

    def _spend(self, count: int) -> None:
        self._values_left -= count
        require_at_most(MAX_VALUES, MAX_VALUES - self._values_left, "values in one record")


def as_one(rows: list[Record], *, are_repeats: bool = False) -> Record | None:
    """Merges rows that are repeated measurements of one candidate. Returns None if they are different candidates."""
    columns = {name: [row.cells.get(name, "") for row in rows] for row in rows for name in row.cells}
    inputs = {name for row in rows for name, kind in row.kinds.items() if kind < Kind.PLAIN}
    varying = {name: cells for name, cells in columns.items() if len(_filled(cells)) > 1}
    if any(name in inputs or not _comes_of_measuring(name, _filled(cells)) for name, cells in varying.items()):
        return None
    are_counted = any(key_named(name).is_label and all(map(is_number, varying[name])) for name in varying)
    # Rows with a status and no repeat counter are successive attempts, unless their key says that they are
    # repeats. The last attempt counts.
    if "attempt" in varying or (rows[-1].ending and not (are_counted or are_repeats)):
        return rows[-1]
    if failed := next((row for row in rows if row.ending in FAILED), None):
        return failed
    one = Record(kinds=rows[-1].kinds, figure=max(row.figure for row in rows), text=rows[-1].text)
    for name, cells in columns.items():
        if name in varying and key_named(name).is_label:
            continue
        one.cells[name] = cells[-1]
        if name in varying and all(map(is_number, _filled(cells))):
            numbers = [rough_number(cell) for cell in cells if not is_blank(cell)]
            one.cells[name] = repr(statistics.median(numbers))
            one.samples = one.samples or (numbers if key_named(name).is_time else [])
    return one


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell for cell in dict.fromkeys(cells) if not is_blank(cell)]


def _comes_of_measuring(name: str, cells: list[str]) -> bool:
    key = key_named(name)
    is_count = key.is_label and (all(map(is_number, cells)) or "name" not in name)
    return bool(key.figure or is_count or name == "i" or are_fractions(cells) or any(ending_in(name, c) for c in cells))


def _holds_no_inputs(item: tuple[object, object]) -> bool:
    return type(item[1]) is not dict or (key_named(str(item[0])).group or Kind.PLAIN) >= Kind.PLAIN


def _is_nested(name: str) -> bool:
    return "." in name or not key_named(name).figure


def _joined(prefix: str, word: str) -> str:
    """Names a nested field. Inside `latency_ms`, `mean` inherits the prefix and so the unit, but `count` does not."""
    if prefix.endswith("_"):
        return word if word in ("stderr", "stdout", "message") or word.startswith(prefix) else prefix + word
    if word in ("value", "value_s"):
        return prefix[:-1] + word.removeprefix("value")
    is_no_time = key_named(prefix).per_second and not key_named(word).is_statistic and word not in _SAMPLE_KEYS
    return word if is_no_time else prefix + word


def _in_seconds(members: dict[Any, Any], prefix: str) -> dict[Any, Any]:
    """Converts the times next to a `unit` key to seconds, and adds `_s` to their names. The `unit` key is dropped."""
    per_second = next(filter(None, (values.per_second(str(members.get(name))) for name in UNIT_KEYS)), None)
    converted: dict[Any, Any] = {}
    for word, value in members.items():
        if word in UNIT_KEYS:
            continue
        key = key_named(str(word))
        is_time = key.is_time or key.is_statistic or word in _SAMPLE_KEYS or str(word).endswith("_time")
        if per_second and is_time and not key.per_second and type(value) is dict:
            converted[word] = {"unit": _UNIT_NAMES[per_second]} | value
        elif per_second and is_time and not key.per_second and not key_named(prefix).per_second:
            amount = values.number(value)
            name = "time" if word == "value" and not prefix else word
            in_seconds = value if amount is None else amount / per_second
            converted[f"{name}_s"] = values.samples(value, per_second) if type(value) is list else in_seconds
        else:
            converted[word] = value
    return converted


def _name_the_stage(record: Record) -> None:
    """Merges a stage into the status: `failed` at stage `compile` is a compile error. Phase `crashed` is a status."""
    cells = record.cells
    if status_named(cells.get("compile_status", "ok")) is Status.RUN_ERROR:
        cells["compile_status"] = Status.COMPILE_ERROR
        cells["stage"] = "compile"
    for name in ("stage", "phase", "failed_stage", "error_stage"):
        if name in cells and name not in record.kinds and not is_number(cells[name]):
            stage = key_named(cells[name]).stage
            if not stage and not cells.get("status") and fold(cells[name]) != "runtime" and status_named(cells[name]):
                cells["status"] = cells.pop(name)
            elif stage or is_blank(cells[name]) or fold(cells[name]) in _LATER_STAGES:
                del cells[name]
            if stage and record.ending is Status.RUN_ERROR:
                cells["status"] = _STATUS_OF_STAGE[stage]
