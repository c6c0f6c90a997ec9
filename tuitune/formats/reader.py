"""The seam for another tool's results. A reader registers in the `tuitune.readers` entry point group."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from tuitune.formats.files import Stamp, Tail
from tuitune.model.candidate import RunState
from tuitune.model.errors import InputError
from tuitune.model.events import StateChanged
from tuitune.model.imported import ReaderUpdate, Restarted

# No other tool records its process, so a run counts as live while its files changed this recently.
LIVE_S = 60.0
# What a record of the wrong shape raises in the code that picks it apart.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class ReadOptions:
    time_column: str | None = None
    # Whether the files will be read again, so that a line that has not ended can wait.
    follow: bool = False


@dataclass(frozen=True)
class Probe:
    """The start of a file, for readers to know their format by."""

    path: Path
    head: str
    # The user asked for this very file, as opposed to its folder.
    named: bool
    options: ReadOptions
    # What one reader worked out, for the next.
    notes: dict[str, Any] = field(default_factory=dict)

    def has_keys(self, *keys: str) -> bool:
        """Whether this is a JSON object in which all these keys appear, at any depth."""
        is_object = re.match(r"\s*\{", self.head) is not None
        return is_object and all(re.search(f'"{key}"\\s*:', self.head) for key in keys)


class Reader(ABC):
    """Follows one run of another tool, and never writes."""

    # The run's `source`, in exports and on the screen.
    source: ClassVar[str]
    # Asked only about files that no other reader claims.
    last_resort: ClassVar[bool] = False

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        # The files that it claimed for this run. More may be added between reads.
        self.files: list[Path] = []
        # The share of the input that has been read, for a progress bar.
        self.progress = 0.0
        # The input stops in the middle of a record.
        self.torn = False

    @classmethod
    @abstractmethod
    def claim(cls, probe: Probe) -> Path | None:
        """The run that a file belongs to: the file, or a folder above it. None for another format."""

    @abstractmethod
    def read(self) -> Iterator[ReaderUpdate]:
        """What is new since the last call. Cheap when nothing is. Raises InputError on a bad file."""

    @property
    def name(self) -> str:
        name = self.path.absolute().name.removesuffix(".gz")
        return name if self.path.is_dir() else Path(name).stem

    def misshapen(self, error: Exception, file: Path | None = None) -> InputError:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        return InputError(f"{file or self.path}: a record is not as {self.source} writes it: {cause}")


class FileReader(Reader):
    """Follows one file: reads what was appended, and starts again when the file was rewritten."""

    # Whether the format ever grows at its end. If not, any change is a rewrite.
    appended: ClassVar[bool] = True
    tail: Tail

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.stamp: Stamp | None = None
        self._changed_at: float | None = None
        self._state: RunState | None = None
        self._error: str | None = None
        self._whole = False

    @abstractmethod
    def start(self) -> None:
        """Forgets what was read."""

    @abstractmethod
    def read_on(self) -> Iterator[ReaderUpdate]:
        """Reads from `tail`."""

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        return iter(())

    def state(self) -> RunState:
        """For a format with no end mark: running while it is seen to change."""
        is_live = self._changed_at is not None and time.monotonic() - self._changed_at < LIVE_S
        return "running" if is_live else "finished"

    def read(self) -> Iterator[ReaderUpdate]:
        before, self.stamp = self.stamp, Stamp.of(self.files[0])
        if self.stamp == before and self._error is not None:
            raise InputError(self._error)
        if before is not None and self.stamp.size != before.size:
            self._changed_at = time.monotonic()
        try:
            if self.stamp != before or not self._whole:
                yield from self._read_change(before, self.stamp)
            yield from self.while_unchanged()
        except (InputError, *SHAPE_ERRORS) as error:
            self._error = str(error if isinstance(error, InputError) else self.misshapen(error))
            self._whole = False
            raise InputError(self._error) from error
        if (state := self.state()) != self._state:
            self._state = state
            yield StateChanged(state, at=0.0)

    def _read_change(self, before: Stamp | None, now: Stamp) -> Iterator[ReaderUpdate]:
        grew = before is not None and before.inode == now.inode and before.size < now.size
        resumes = grew and self.appended and self._whole and self.tail.is_intact()
        self._whole, self._error = False, None
        if not resumes:
            self.tail, self._state = Tail(self.files[0]), None
            self.start()
            yield Restarted()
        for update in self.read_on():
            self.progress = self.tail.progress
            yield update
        self._whole = True
