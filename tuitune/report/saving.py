"""Writing an export to a file."""

from pathlib import Path

from tuitune.model.columns import Rows
from tuitune.model.errors import InputError
from tuitune.report.exporting import write_export
from tuitune.sources.source import Source
from tuitune.store.files import replacing
from tuitune.store.run_directory import RunDirectory


def save_export(source: Source, rows: Rows, format_name: str, path: Path) -> None:
    """A file that is already there is replaced only by a whole export."""
    own = RunDirectory(source.path.resolve())
    if path.resolve() in (own.path, own.journal, own.settings, own.lock.path, own.lock.watch.path):
        raise InputError(f"{path} is part of what is being exported, and is not overwritten")
    try:
        # A pipe or a device cannot be replaced.
        opened = path.open("w", encoding="utf-8", newline="") if path.exists() and not path.is_file() else None
        with opened or replacing(path.resolve(), "w") as file:
            write_export(source.table, rows, format_name, file, source.samples_of)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
