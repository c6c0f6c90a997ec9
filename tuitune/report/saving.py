"""Writing an export to a file."""

import contextlib
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import TextIO, cast

from tuitune.model.columns import Rows
from tuitune.model.errors import InputError
from tuitune.report.exporting import write_export
from tuitune.report.protected_files import require_replaceable
from tuitune.sources.source import Source
from tuitune.store.files import replacing

_STDOUT_AND_STDERR = (1, 2)


class _GivingWay(io.TextIOBase):
    def __init__(self, write: Callable[[str], int], give_way: Callable[[], None]) -> None:
        self._write, self._give_way = write, give_way

    def write(self, text: str) -> int:
        self._give_way()
        return self._write(text)


def save_export(
    source: Source, rows: Rows, format_name: str, path: Path, give_way: Callable[[], None] | None = None
) -> None:
    """A file that is already there is replaced only by a whole export, and keeps its mode.

    `give_way` is called before each line.
    """
    try:
        require_replaceable(path, source)
        opened = path.open("a", encoding="utf-8", newline="") if _is_a_stream(path) else None
        with opened or replacing(Path(os.path.realpath(path)), "w", durable=True) as file:
            out = cast(TextIO, _GivingWay(file.write, give_way)) if give_way else file
            write_export(source.table, rows, format_name, out, source.samples_of)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _is_a_stream(path: Path) -> bool:
    """A pipe or a device cannot be replaced, and /dev/stdout may lead to a log that is being added to."""
    for fd in _STDOUT_AND_STDERR:
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(fd)):
                return True
    return path.exists() and not path.is_file()
