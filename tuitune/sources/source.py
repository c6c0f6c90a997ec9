"""One run that a viewer follows, ours or another tool's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tuitune.model.candidate import Status
from tuitune.model.events import Ended
from tuitune.model.profile import Profile
from tuitune.model.table import Table
from tuitune.sources.study_place import StudyPlace

# Changes the source's table. Each takes a few milliseconds at most.
Step = Callable[[], None]


@dataclass
class Details:
    """The facts about one candidate that are not in the table's columns."""

    attempts: list[Ended] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    # Another tool's own record of it.
    record: str = ""
    # For another tool's results: the folder that belongs to this candidate alone.
    folder: Path | None = None


class Source(ABC):
    """`fetch` may run on any one thread. Its steps, and all other methods, run on the thread that owns `table`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.absolute_path = str(path.absolute())
        # A step may put a new table here, when the run's file was rewritten.
        self.table = Table()
        # Below 1 while the first read is under way.
        self.progress = 0.0
        # When our run was made, or when another tool's results were last written before they were found.
        self.dated_at = 0.0
        # Only our own runs have these.
        self.study_place: StudyPlace | None = None
        self.runner_was_killed = False
        # Distinguishes this run from an earlier one at the same path. Empty if the format has no way to.
        self.identity = ""

    @abstractmethod
    def fetch(self) -> Iterator[Step]:
        """Reads and decodes what is new. Cheap when nothing is. Raises InputError or OSError."""

    @abstractmethod
    def details(self, row: int) -> Details: ...

    def samples_of(self, row: int) -> list[float]:
        attempts = self.details(row).attempts
        return attempts[-1].samples_s if attempts and self.table.status_of(row) is Status.OK else []

    def profiles_of(self, row: int) -> dict[str, Profile]:
        """Returns the row's profiles, by profiler name."""
        return {}

    def refresh(self) -> None:
        for step in self.fetch():
            step()
