"""A run's rows, written for other programs and for people."""

from collections.abc import Callable
from importlib import import_module
from typing import TextIO

from tuitune.model.columns import Rows
from tuitune.model.errors import InputError, suggest
from tuitune.model.table import Table

# Each format's file suffix. Its writer is `write` in the module `to_<format>`.
FORMATS = {"json": ".json", "csv": ".csv", "markdown": ".md", "t4": ".t4.json", "hexagon": ".tsv"}

SamplesOf = Callable[[int], list[float]]


def write_export(table: Table, rows: Rows, format: str, out: TextIO, samples_of: SamplesOf | None = None) -> None:
    """Writes the rows in the order given. Open a file for it with `newline=""`."""
    if format not in FORMATS:
        raise InputError(f"unknown export format '{format}'. {suggest(format, FORMATS)}")
    import_module(f"{__name__}.to_{format}").write(table, rows, out, samples_of or (lambda _: []))
