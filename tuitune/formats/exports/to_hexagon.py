"""The tab-separated benchmark table of TVM's Hexagon tests."""

import csv
import math
from typing import TextIO

from tuitune.formats.exports import SamplesOf
from tuitune.formats.exports.columns import cell_rows, coded_cells, lookup, named_cells, number_cells
from tuitune.formats.exports.doubts import ranking_cells
from tuitune.formats.headers import fold
from tuitune.formats.spreadsheet import to_cell
from tuitune.formats.tables.guess import is_reserved
from tuitune.formats.values import US_PER_S
from tuitune.model.candidate import FAILED, STATUSES, Status
from tuitune.model.columns import Rows
from tuitune.model.samples import summary
from tuitune.model.table import Table

STATISTICS = {
    "min": "time_min_s",
    "max": "time_max_s",
    "median": "time_s",
    "mean": "time_mean_s",
    "stddev": "time_std_s",
}


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    timings = [f"timings_{name}_usecs" for name in STATISTICS]
    inputs, _ = named_cells(table, lambda name: is_reserved(name) or fold(name) in timings, to_cell, lambda _: repr)
    # TVM's tests add columns of their own, so the format allows these extra ones.
    ranking = ranking_cells(table)
    if (objective := table.facts.about.objective) != "time_s":
        ranking[f"metric.{objective}"] = number_cells(table.numbers(objective), repr)
    statuses = lookup(STATUSES, table.status, _row_status)
    reasons = coded_cells(table.errors, lambda error: to_cell(error.summary))
    writer = csv.writer(out, dialect="excel-tab")
    writer.writerow([*map(to_cell, inputs), "row_status", *timings, *map(to_cell, ranking), "comments"])
    cells = cell_rows([*inputs.values(), statuses, reasons, *ranking.values()], rows)
    for row, row_cells in zip(rows.tolist(), cells, strict=True):
        params, (status, reason, *others) = row_cells[: len(inputs)], row_cells[len(inputs) :]
        figures = {}
        if status == "SUCCESS":
            figures = summary(samples_of(row)) | table.metrics_of(row) | {"time_s": float(table.time_s[row])}
        elif not reason:
            reason = table.status_of(row)
        times = [_microseconds(figures.get(name)) for name in STATISTICS.values()]
        writer.writerow([*params, status, *times, *others, reason])


def _row_status(status: Status) -> str:
    return "SUCCESS" if status is Status.OK else "FAIL" if status in FAILED else "SKIP"


def _microseconds(time_s: float | None) -> str:
    """Formats a time with three decimals, as TVM does, or with more if three would round it."""
    if time_s is None or not math.isfinite(time_s * US_PER_S):
        return ""
    exact = float(f"{time_s * US_PER_S:.15g}")
    return f"{exact:.3f}" if round(exact, 3) == exact else repr(exact)
