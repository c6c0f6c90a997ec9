"""The few outputs that a run with no reference keeps, to compare later candidates' with."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from tuitune.model.events import NO_OUTPUTS
from tuitune.store.files import make_lasting_folder, sync


class KeptOutputs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path_of(self, workload: int, digest: str) -> Path:
        return self._folder / str(workload) / digest

    def digests(self, workload: int) -> list[str]:
        """The digests of the kept outputs. NO_OUTPUTS is always among them, since it needs no file."""
        try:
            return [NO_OUTPUTS, *(path.name for path in (self._folder / str(workload)).iterdir())]
        except FileNotFoundError:
            return [NO_OUTPUTS]

    def take(self, workload: int, digest: str, source: Path) -> None:
        """Keeps `source`, if it exists. A worker writes no file for outputs that are already kept."""
        if source.exists():
            make_lasting_folder((target := self.path_of(workload, digest)).parent)
            # Synced first, since a truncated file would make later candidates look wrong.
            sync(source)
            source.replace(target)
            sync(target.parent)

    def keep_only(self, workload: int, digests: Collection[str]) -> None:
        for digest in self.digests(workload):
            if digest not in digests:
                with contextlib.suppress(FileNotFoundError):
                    self.path_of(workload, digest).unlink()
