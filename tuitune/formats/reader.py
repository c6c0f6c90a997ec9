"""The seam for another tool's results. A reader registers in the `tuitune.readers` entry point group."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tuitune.model.imported import ReaderUpdate


@dataclass(frozen=True)
class ReadOptions:
    time_column: str | None = None


class Reader(ABC):
    """Follows one run of another tool, and never writes."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        # The share of the input that has been read, for a progress bar.
        self.progress = 0.0

    @abstractmethod
    def read(self) -> Iterator[ReaderUpdate]:
        """What is new since the last call. Cheap when nothing is. Raises InputError on a bad file."""
