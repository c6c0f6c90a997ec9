"""The CSV export, with one row for each candidate. Times are in seconds, at full precision."""

import csv
from typing import TextIO

from tuitune.formats.exports import SamplesOf
from tuitune.formats.exports.columns import Cells, cell_rows, coded_cells, lookup, named_cells, number_cells
from tuitune.formats.exports.doubts import ranking_cells
from tuitune.formats.spreadsheet import to_cell
from tuitune.formats.tables.guess import ROW_NAME, is_reserved
from tuitune.model.candidate import STATUSES
from tuitune.model.columns import Rows
from tuitune.model.table import Table


def write(table: Table, rows: Rows, out: TextIO, samples_of: SamplesOf) -> None:
    inputs, metrics = named_cells(table, is_reserved, to_cell, lambda _: repr)
    columns: dict[str, Cells] = {
        "id": lambda chunk: chunk.tolist(),
        "status": lookup(STATUSES, table.status, str),
        **inputs,
        "time_s": number_cells(table.time_s, repr),
        **metrics,
        "device": coded_cells(table.devices, to_cell),
        "error": coded_cells(table.errors, lambda error: to_cell(error.summary)),
    }
    if table.column("stale").any():
        columns["stale"] = lookup([False, True], table.stale.view("i1"), to_cell)
    if table.names.values:
        columns[ROW_NAME] = coded_cells(table.names, to_cell)
    columns |= ranking_cells(table)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(to_cell, columns))
    writer.writerows(cell_rows(list(columns.values()), rows))
