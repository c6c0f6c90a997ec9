"""Another tool's run, as a viewer follows it."""

import contextlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tuitune.formats.importer import Importer
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.model.events import Ended
from tuitune.sources.source import Details, Source, Step

ALMOST_READ = 0.99


class ImportedSource(Source):
    def __init__(self, reader: Reader, *, keep_originals: bool = True) -> None:
        super().__init__(reader.path)
        self._keep_originals = keep_originals
        # `_importer` has the table that is shown, and `_reading` reads. They differ until a `read_again` is complete.
        self._importer = self._reading = Importer(reader, keep_originals=keep_originals)
        self.table = self._importer.table
        self._was_read = False
        with contextlib.suppress(OSError):
            self.dated_at = self.path.stat().st_mtime

    @property
    def reader(self) -> Reader:
        return self._importer.reader

    @property
    def refused_columns(self) -> list[str]:
        return self._reading.refused_columns

    def read_again(self, options: ReadOptions) -> None:
        """Re-reads the run with other options, keeping the old table until that is done.

        Call it on the reading thread.
        """
        self._reading = Importer(self.reader.with_options(options), keep_originals=self._keep_originals)

    def fetch(self) -> Iterator[Step]:
        reading = self._reading
        try:
            for step in reading.steps():
                yield partial(self._run, step, 1.0 if self._was_read else min(self.reader.progress, ALMOST_READ))
        except Exception:
            yield from self._end_first_read()
            raise
        if reading is not self._importer:
            yield partial(self._run, partial(self._show, reading), 1.0)
        yield from self._end_first_read()

    def _show(self, reading: Importer) -> None:
        reading.table.version += self.table.version + 1
        self._importer = reading

    def _end_first_read(self) -> Iterator[Step]:
        if not self._was_read:
            self._was_read = True
            yield partial(self._run, lambda: None, 1.0)

    def _run(self, step: Callable[[], object], progress: float) -> None:
        step()
        self.table, self.progress = self._importer.table, progress

    def samples_of(self, row: int) -> list[float]:
        return self._importer.samples_of(row)

    def details(self, row: int) -> Details:
        original, candidate = self._importer.original(row), self.table.candidate(row)
        attempt = Ended(
            id=row,
            status=candidate.status,
            time_s=candidate.time_s,
            spread=spread if (spread := float(self.table.spread[row])) >= 0 else None,
            samples_s=self.samples_of(row),
            metrics=candidate.metrics,
            error=self.table.errors[row],
            device=candidate.device,
            checked=candidate.checked,
            duplicate_of=candidate.duplicate_of,
        )
        files = [file for name in original.files for file in _present(Path(os.fsdecode(name)))]
        return Details(
            [attempt], files, original.record, Path(os.fsdecode(original.folder)) if original.folder else None
        )


def _present(path: Path) -> list[Path]:
    """Returns the files that exist at a path that a reader named: the file itself, or the files in a folder."""
    try:
        return [file for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.is_file()]
    except (OSError, ValueError):
        return []
