"""The files and folders that a table's cells name."""

import os
from collections import deque
from itertools import islice
from pathlib import Path

import numpy as np

from tuitune.formats.batch import coded, failed_mask
from tuitune.formats.files import Stamp, stamps_of
from tuitune.formats.headers import Header, words_of
from tuitune.formats.logs import base_of, logs_among, with_logs
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.formats.tables.rows import Chunk
from tuitune.formats.tables.statuses import is_blank
from tuitune.model.imported import ImportedColumns

# A script may write a row before its log, so this many of the latest failures' files are looked at again.
WATCHED_FAILURES = 32
_FOLDER_WORDS = frozenset({"dir", "directory", "folder", "workdir", "outdir"})


class NamedFiles:
    def __init__(self, header: Header, roles: Roles, sample: Sample, folder: Path) -> None:
        self._roles, self._folder = roles, folder
        filled = {place: [cell for cell in sample[place] if not is_blank(cell)] for place in roles.files}
        # A log that every row names belongs to the whole sweep, so its first error is not any one row's cause.
        self.log_columns = [place for place, cells in filled.items() if len(cells) < 2 or len(set(cells)) > 1]
        folders = (place for place in self.log_columns if _FOLDER_WORDS.intersection(words_of(header.names[place])))
        self._folder_column = next(folders, None)
        self._watched: deque[tuple[list[str], dict[Path, Stamp]]] = deque(maxlen=WATCHED_FAILURES)

    def forget(self) -> None:
        self._watched.clear()

    def have_logs_changed(self) -> bool:
        return any(stamps_of(self._logs(cells)) != stamps for cells, stamps in self._watched)

    def add_to(self, columns: ImportedColumns, chunk: Chunk) -> None:
        """Gives each row its files, and each failure the cause that is in its logs."""
        if not self._roles.files or columns.errors is None:
            return
        paths = {place: self._paths(chunk.columns[place]) for place in self._roles.files}
        columns.files = [list(filter(None, row)) for row in zip(*paths.values(), strict=True)]
        columns.folders = () if self._folder_column is None else paths[self._folder_column]
        known, codes = columns.errors
        errors = list(map([*known, None].__getitem__, codes.tolist()))
        reasons = [chunk.columns[place] for place in (self._roles.error, *self._roles.remarks) if place is not None]
        for row in np.flatnonzero(failed_mask(columns)).tolist():
            cells = [cell.strip() for place in self.log_columns if not is_blank(cell := chunk.columns[place][row])]
            if cells and (error := errors[row]) is not None:
                self._watched.append((cells, stamps_of(logs := self._logs(cells))))
                has_reason = any(column[row].strip().startswith(error.summary) for column in reasons)
                errors[row] = with_logs(error, logs, has_reason=has_reason)
        columns.errors = coded(errors, lambda error: error)

    def _logs(self, cells: list[str]) -> list[Path]:
        return logs_among(base_of([cell], self._folder) / cell for cell in cells)

    def _paths(self, cells: list[str]) -> list[str]:
        """Returns each cell's full path as a string, because a million `Path` objects would dominate the read."""
        names = ["" if is_blank(cell) else cell.strip() for cell in cells]
        base = str(base_of(list(islice(filter(None, names), 20)), self._folder))
        return [name and os.path.join(base, name) for name in names]  # noqa: PTH118
