"""Batches of imported rows, stored by column so that they can be written to a table quickly."""

import os
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuitune.formats.limits import MAX_COLUMNS, require_at_most
from tuitune.formats.originals import Original, pack
from tuitune.formats.values import text
from tuitune.model.candidate import FAILED, STATUS_CODE, Status
from tuitune.model.columns import MISSING, Coded, Floats, Mask, Rows
from tuitune.model.imported import Imported, ImportedColumns
from tuitune.model.samples import spread
from tuitune.model.table import Table

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)


@dataclass(slots=True)
class Batch:
    rows: Rows
    columns: ImportedColumns
    # Further columns of the table, by name.
    plain: dict[str, NDArray[Any]] = field(default_factory=dict)
    packed_originals: bytes = b""
    samples_s: dict[int, Floats] = field(default_factory=dict)
    # The rows came as a table's columns, so having no parameters is real, and such rows can repeat each other.
    is_table: bool = False


def coded(cells: Iterable[Hashable], read: Callable[[Any], T | None]) -> tuple[list[T], NDArray[np.int32]]:
    """Returns the distinct values and a code for each cell. `read` is called once for each distinct cell."""
    cells, distinct = list(cells), list[T]()
    codes = dict.fromkeys(cells, MISSING)
    for cell in codes:
        if (value := read(cell)) is not None:
            codes[cell] = len(distinct)
            distinct.append(value)
    return distinct, np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))


def failed_mask(columns: ImportedColumns) -> Mask:
    return np.isin(columns.status_codes, [STATUS_CODE[status] for status in FAILED])


def _coded_values(values: Sequence[H | None]) -> tuple[list[H], NDArray[np.int32]]:
    if bool in set(map(type, values)):  # True == 1 in Python, but they are different values of a parameter.
        return coded([(value, isinstance(value, bool)) for value in values], lambda pair: pair[0])
    return coded(values, lambda value: value)


def batch_of(rows: Rows, candidates: Sequence[Imported], *, keep_originals: bool) -> Batch:
    params, metrics = [one.params for one in candidates], [one.metrics for one in candidates]
    param_names, metric_names = (dict.fromkeys(chain.from_iterable(some)) for some in (params, metrics))
    require_at_most(MAX_COLUMNS, len(param_names) + len(metric_names), "columns")
    workloads: dict[str, tuple[int, Any]] = {}
    workload_codes = [workloads.setdefault(repr(one.workload), (len(workloads), one.workload))[0] for one in candidates]
    columns = ImportedColumns(
        status_codes=np.array([STATUS_CODE[one.status] for one in candidates], np.int8),
        time_s=np.array([one.time_s for one in candidates], np.float64),
        params={text(name): _coded_values([values.get(name) for values in params]) for name in param_names},
        metrics={text(name): np.array([values.get(name) for values in metrics], np.float64) for name in metric_names},
        errors=_coded_values([one.error for one in candidates]),
        devices=_coded_values([one.device for one in candidates]),
        names=_coded_values([one.name and text(one.name) for one in candidates]),
        workloads=([workload for _, workload in workloads.values()], np.array(workload_codes)),
    )
    spreads = [spread(one.samples_s) if one.status is Status.OK else None for one in candidates]
    plain = {
        "spread": np.array(spreads, np.float32),
        "checked": np.array([one.checked for one in candidates]),
        "baseline": np.array([one.baseline for one in candidates]),
        "stale": np.array([one.stale for one in candidates]),
    }
    if not keep_originals:
        return Batch(rows, columns, plain)
    originals = [
        Original(text(one.record), list(map(bytes, one.files)), bytes(one.folder) if one.folder else b"")
        for one in candidates
    ]
    samples_s = {
        row: np.array(one.samples_s) for row, one in zip(rows.tolist(), candidates, strict=True) if one.samples_s
    }
    return Batch(rows, columns, plain, pack(originals), samples_s)


def batch_of_columns(rows: Rows, columns: ImportedColumns, *, keep_originals: bool) -> Batch:
    batch = Batch(rows, columns, {} if columns.stale is None else {"stale": columns.stale}, is_table=True)
    if columns.samples_s:
        is_ok = columns.status_codes == STATUS_CODE[Status.OK]
        batch.plain["spread"] = np.where(is_ok, np.array(list(map(spread, columns.samples_s)), np.float32), np.nan)
        each_s = zip(rows.tolist(), columns.samples_s, strict=True) if keep_originals else ()
        batch.samples_s = {row: np.array(samples_s) for row, samples_s in each_s}
    if keep_originals and (columns.files or columns.folders):
        each = zip_longest(columns.records, columns.files, columns.folders, fillvalue="")
        originals = [
            Original(columns.heading + record, list(map(os.fsencode, files)), os.fsencode(folder or ""))
            for record, files, folder in each
        ]
        batch.packed_originals = pack(originals)
    elif keep_originals and columns.records:
        batch.packed_originals = pack(columns.records, columns.heading)
    columns.records, columns.files, columns.folders, columns.keys = [], (), (), ()
    return batch


def write_batch(table: Table, batch: Batch) -> None:
    rows, columns = batch.rows, batch.columns
    replaced = rows[rows < table.size]
    table.add_rows(max(int(rows.max()) + 1 - table.size, 0))
    if len(replaced):
        all_coded: list[Coded[Any]] = [*table.params.values(), table.errors, table.devices, table.names]
        for column in all_coded:
            column.codes[replaced] = MISSING
        for numbers in table.metrics.values():
            numbers[replaced] = np.nan
        table.spread[replaced] = np.nan
    table.status[rows] = columns.status_codes
    has_time = (columns.status_codes == STATUS_CODE[Status.OK]) & np.isfinite(columns.time_s)
    table.time_s[rows] = np.where(has_time, columns.time_s, np.nan)
    for name, values in batch.plain.items():
        getattr(table, name)[rows] = values
    for name, param in columns.params.items():
        _write_coded(table.param_column(name), rows, param)
    for name, metric in columns.metrics.items():
        table.metric_column(name)[rows] = np.where(np.isfinite(metric), metric, np.nan)
    _write_coded(table.errors, rows, columns.errors)
    _write_coded(table.devices, rows, columns.devices)
    _write_coded(table.names, rows, columns.names)
    table.version += 1


def _write_coded(column: Coded[H], rows: Rows, given: tuple[list[H], NDArray[np.integer]] | None) -> None:
    if given is not None:
        values, codes = given
        column.codes[rows] = np.array([*map(column.code, values), MISSING], np.int32)[codes]
