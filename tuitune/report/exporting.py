"""The formats of `export`, and the writer of each."""

from importlib import import_module
from typing import TextIO

from tuitune.formats.exports import SamplesOf
from tuitune.model.columns import Rows
from tuitune.model.errors import InputError, suggest
from tuitune.model.table import Table

# Each format's file suffix.
FORMATS = {"json": ".json", "csv": ".csv", "markdown": ".md", "t4": ".t4.json", "hexagon": ".tsv"}


def write_export(table: Table, rows: Rows, format: str, out: TextIO, samples_of: SamplesOf | None = None) -> None:
    """Writes the rows in the order given. Open a file for it with `newline=""`."""
    if format not in FORMATS:
        raise InputError(f"unknown export format '{format}'. {suggest(format, FORMATS)}")
    writer = "tuitune.report.run_markdown" if format == "markdown" else f"tuitune.formats.exports.to_{format}"
    import_module(writer).write(table, rows, out, samples_of or (lambda _: []))
