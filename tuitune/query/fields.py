"""Every column of a run under its name, for filters, sorting, plots and the table."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Value
from tuitune.model.columns import MISSING, Coded, Floats
from tuitune.model.conclusions import losses, speedups
from tuitune.model.errors import FilterError
from tuitune.model.samples import STATISTIC_NAMES
from tuitune.model.table import Table
from tuitune.model.text import format_metric, format_time, format_value, is_time

Kind = Literal["status", "name", "count", "time", "share", "ratio", "metric", "param", "workload", "text"]
T = TypeVar("T", bound=np.generic)
# A longer tuple's items are not offered as fields, though a filter can still name them.
MAX_ITEMS = 20
_INDEXED = re.compile(r"([^\[\]]+)\[(-?\d{1,6})\]")


@dataclass(frozen=True)
class Field:
    """One column of a table. It is valid only until the table changes."""

    # Unique in the run, and what a filter calls it.
    name: str
    kind: Kind
    values: Callable[[], NDArray[Any]]
    # If set, `values` are its codes.
    coded: Coded[Any] | None = None
    # Whether `values` compares every row with other rows, which is slow in a large run.
    is_costly: bool = False

    @property
    def label(self) -> str:
        return self.name.removeprefix("param.").removeprefix("metric.").removeprefix("workload.")

    def spread(self, by_code: NDArray[T]) -> NDArray[T]:
        """Expands an array by code into an array by row. The last entry of `by_code` is for rows with no value."""
        by_row: NDArray[T] = by_code[self.values()]
        return by_row

    def numbers(self) -> Floats:
        return self.values() if self.coded is None else self.spread(self.coded.numbers())

    def sort_keys(self) -> NDArray[Any]:
        """Returns a number for each row to sort by, or NaN for a row with no value."""
        if self.coded is None:
            return self.values()
        ranks = self.coded.ranks().astype(np.float32 if len(self.coded.values) < 1 << 24 else np.float64)
        ranks[-1] = np.nan
        return self.spread(ranks)

    def format(self, value: Any) -> str:
        """`value` is an entry of `values`."""
        if self.coded is not None:
            return format_value(self.coded.values[value]) if value >= 0 else ""
        if self.kind == "count":
            return str(value)
        if math.isnan(value):
            return ""
        if self.kind in ("share", "ratio"):
            return f"{value:.{int(value < 0.9995)}%}" if self.kind == "share" else f"{value:.2f}×"
        return format_time(value) if self.name == "time" else format_metric(self.label, value)


def fields_of(table: Table) -> Mapping[str, Field]:
    shape = len(table.params), len(table.metrics), len(table.workloads), bool(table.names.values)
    return _fields_of(table, table.size, shape)


@functools.lru_cache(maxsize=2)
def _fields_of(table: Table, size: int, shape: tuple[int, ...]) -> Mapping[str, Field]:
    """Builds the fields. They are cached, because one repaint asks for them many times."""
    built_in = [
        Field("id", "count", lambda: np.arange(size)),
        Field("status", "status", lambda: table.column("status")),
        Field("time", "time", lambda: table.column("time_s")),
        Field("spread", "share", lambda: table.column("spread")),
        Field("speedup", "ratio", lambda: speedups(table), is_costly=True),
        Field("attempt", "count", lambda: table.column("attempt")),
        Field("workload", "count", lambda: table.column("workload")),
        Field("device", "text", lambda: table.devices.codes[:size], table.devices),
    ]
    keys = list(dict.fromkeys(key for workload in table.workloads for key in workload))
    # A run that has a `loss` of its own keeps the name.
    is_taken = any(name.casefold() == "loss" for name in (*keys, *table.params, *table.metrics))
    built_in.insert(5, Field("row.loss" if is_taken else "loss", "share", lambda: losses(table), is_costly=True))
    names = [*(field.name for field in built_in), "time_s", *keys, *table.params, *table.metrics]

    def unique(prefix: str, name: str) -> str:
        return name if names.count(name) == 1 else f"{prefix}.{name}"

    def param(name: str, column: Coded[Value]) -> Field:
        return Field(unique("param", name), "param", lambda: column.codes[:size], column)

    def metric(name: str) -> Field:
        return Field(unique("metric", name), "time" if is_time(name) else "metric", lambda: table.numbers(name))

    def workload_key(key: str) -> Field:
        column: Coded[Value] = Coded(len(table.workloads))
        for index, workload in enumerate(table.workloads):
            value = workload.get(key)
            column[index] = "x".join(map(str, value)) if isinstance(value, list) else value
        return Field(unique("workload", key), "workload", lambda: column.codes[table.column("workload")], column)

    if table.names.values:
        built_in.insert(2, Field(table.heading_of_names, "name", lambda: table.names.codes[:size], table.names))
    found = [*built_in, *map(workload_key, keys), *(param(*item) for item in table.params.items())]
    return {field.name: field for field in [*found, *map(metric, table.metrics)]}


def field_names(table: Table) -> list[str]:
    return list(fields_of(table))


def objective_name(table: Table) -> str:
    objective = table.facts.about.objective
    return "time" if objective == "time_s" else objective if objective in fields_of(table) else f"metric.{objective}"


def find_field(table: Table, name: str) -> Field | None:
    """Finds a field by its name, also with an optional prefix or in another letter case."""
    fields = fields_of(table)
    if name in fields or name == "time_s":
        return fields.get(name, fields["time"])
    prefixes = {"param": "param", "workload": "workload", "metric": "metric", "time": "metric"}
    for same in (str, str.casefold):
        spellings = {
            field.name: (field.label, f"{prefixes.get(field.kind)}.{field.label}") for field in fields.values()
        }
        found = [key for key, ways in spellings.items() if same(name) in map(same, ways)]
        if len(found) > 1:
            raise FilterError(f"'{name}' could be {' or '.join(found)}. Say which.")
        if found:
            return fields[found[0]]
    if (indexed := _INDEXED.fullmatch(name)) and (whole := find_field(table, indexed[1])) and whole.coded:
        if (item := _item_of(whole, int(indexed[2]))).coded and (item.coded.values or not whole.coded.values):
            return item
        raise FilterError(f"no value of {whole.label} has an item {indexed[2]}. The first is {whole.label}[0].")
    return None


def with_items(table: Table) -> dict[str, Field]:
    """Returns every field, with each tuple parameter followed by a field for each of its items."""
    return {each.name: each for field in fields_of(table).values() for each in (field, *_items_of(field))}


def _items_of(field: Field) -> list[Field]:
    """Returns SHAPE[0], SHAPE[1] and so on, for equal-length tuples or for permutations of one word, such as ijk."""
    values = field.coded.values if field.coded and field.kind == "param" else []
    if not values or not isinstance(first := values[0], tuple | str) or not 1 < len(first) <= MAX_ITEMS:
        return []
    if isinstance(first, tuple):
        are_alike = all(isinstance(value, tuple) and len(value) == len(first) for value in values)
    else:
        are_alike = len(values) > 2 and all(isinstance(each, str) and sorted(each) == sorted(first) for each in values)
    return [_item_of(field, index) for index in range(len(first))] if are_alike else []


def _item_of(whole: Field, index: int) -> Field:
    assert whole.coded is not None
    items: Coded[Value] = Coded(0)
    codes = [
        items.code(value[index]) if isinstance(value, tuple | str) and -len(value) <= index < len(value) else MISSING
        for value in whole.coded.values
    ]
    by_code = np.array([*codes, MISSING], np.int32)
    return Field(f"{whole.name}[{index}]", whole.kind, lambda: whole.spread(by_code), items)


def shown_by_default(table: Table, field: Field) -> bool:
    """Whether a column is shown by default. One that is empty, or the same in every row, is hidden."""
    if field.name in ("id", "status", objective_name(table)):
        return True
    if field.kind == "name":
        # Hide names that only repeat the id, or that equal a parameter's values.
        is_parameter = any(column.values == table.names.values for column in table.params.values())
        return not is_parameter and any(table.names[row] != str(row) for row in range(table.size))
    if field.name in ("attempt", "workload") or field.name in STATISTIC_NAMES:
        return False
    if field.name == "speedup":
        return bool(table.column("baseline").any())
    if field.is_costly:
        # This is the loss column. With one workload it adds nothing to the objective's order.
        return len(table.workloads) > 1 and not table.facts.about.unranked
    if field.coded is not None:
        return len(field.coded.values) > 1 or (field.kind == "param" and table.size == 1)
    values = field.values()
    lowest, highest = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return bool(lowest < highest or (lowest == highest and np.count_nonzero(values == lowest) < 3))
