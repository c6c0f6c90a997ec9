"""The interface for readers of other tools' results, which register in the `tuitune.readers` entry point group."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from tuitune.formats.files import Stamp, Tail
from tuitune.formats.headers import Header, find_header
from tuitune.formats.limits import ContentError
from tuitune.model.candidate import RunState
from tuitune.model.errors import InputError
from tuitune.model.imported import ReaderUpdate, Restarted, Role

# Other tools do not record whether they are running, so a run counts as live if its files changed this recently.
LIVE_S = 60.0
# InputError, and the exceptions that parsing code raises on a record of the wrong shape.
READ_ERRORS = (InputError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
# Matches the start of markup, or of JSON with up to two lines above it.
_NO_TABLE = re.compile(r'\s*(<|\[\s*[\[{"\d])|(.*\n){0,2}\s*\{')


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading results whose columns are ambiguous."""

    # NAME or NAME:UNIT.
    time_column: str | None = None
    # NAME, NAME:max or NAME:min.
    objective: str | None = None
    workload_columns: tuple[str, ...] = ()
    # Each column's name, as the user typed it, and what that column is.
    roles: tuple[tuple[str, Role], ...] = ()
    # Whether the files will be read again as they change, so that an incomplete last line can wait.
    follow: bool = False


@dataclass(frozen=True)
class Probe:
    """The start of a file, from which readers recognise their format."""

    path: Path
    head: str
    # The user named this file itself, and not just its folder.
    named: bool
    options: ReadOptions

    def has_keys(self, *keys: str) -> bool:
        """Whether this is another tool's JSON object in which all these keys appear, at any depth."""
        return not self.is_own_json and self._has_keys(*keys)

    def _has_keys(self, *keys: str) -> bool:
        is_object = re.match(r"\s*\{", self.head) is not None
        return is_object and all(re.search(f'"{key}"\\s*:', self.head) for key in keys)

    @cached_property
    def is_own_json(self) -> bool:
        """Whether this is tuitune's JSON export, whose parameters may have the names of another tool's keys.

        If its keys were sorted, the rows come first, so either its rows' keys or its run's keys identify it.
        """
        has_rows = self._has_keys("candidates", "duplicate_of", "attempt", "cached", "stale")
        return has_rows or self._has_keys("schema", "run", "runner_pid", "direction")

    def has_columns(self, *names: str) -> bool:
        """Whether this is another tool's table with all these columns, in lower case and with underscores."""
        return self.header is not None and not self.header.is_own_export and {*names} <= {*self.header.folded}

    @property
    def has_table_suffix(self) -> bool:
        return self.path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))

    @cached_property
    def header(self) -> Header | None:
        may_be_table = self.has_table_suffix or not _NO_TABLE.match(self.head)
        return find_header(self.head, self.options.time_column) if may_be_table else None


class Reader(ABC):
    """Follows one run of another tool, and never writes."""

    # The run's `source`, in exports and on the screen.
    source: ClassVar[str]
    # Asked only about files that no other reader claims.
    last_resort: ClassVar[bool] = False
    # Whether the reader applies the column flags in `options` itself. If not, `Overrides` applies them to its rows.
    heeds_options: ClassVar[bool] = False
    # The format's own names for `time_s`, in lower case.
    time_names: ClassVar[tuple[str, ...]] = ()
    # Whether rows with the same parameters and workload measured the same thing.
    has_repeats: ClassVar[bool] = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path = path
        self.options = options
        # The files of this run. The scanner may add more between reads.
        self.files: list[Path] = []
        # The share of the input that has been read, for a progress bar.
        self.progress = 0.0
        # The input stops in the middle of a record.
        self.torn = False

    @classmethod
    @abstractmethod
    def claim(cls, probe: Probe) -> Path | None:
        """Returns the path of the file's run: the file, or a folder above it. None if it is in another format."""

    @abstractmethod
    def read(self) -> Iterator[ReaderUpdate]:
        """Yields what is new since the last call, cheaply if nothing is. Raises one of READ_ERRORS on a bad file."""

    def with_options(self, options: ReadOptions) -> Self:
        """Returns a fresh reader with other options. It shares `files`, so it also sees files that are found later."""
        other = type(self)(self.path, options)
        other.files = self.files
        return other

    def state(self) -> RunState:
        """Returns the run's state. Called after each read."""
        return "finished"

    @property
    def name(self) -> str:
        name = self.path.absolute().name.removesuffix(".gz")
        return name if self.path.is_dir() else Path(name).stem

    def explain(self, error: Exception, file: Path | None = None) -> str:
        """Turns one of READ_ERRORS into a message for the user."""
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, RecursionError):
            return f"{file or self.path}: a record is nested deeper than the limit of about 900 levels"
        if isinstance(error, UnicodeDecodeError):
            return f"{file or self.path}: the byte {error.object[error.start]:#x} is not UTF-8. Save the file as UTF-8."
        if isinstance(error, ContentError):
            return f"{file or self.path}: {error}"
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        return f"{file or self.path}: a record is not as {self.source} writes it: {cause[:200]}"


def state_without_end(stamps: Iterable[Stamp], live_s: float = LIVE_S) -> RunState:
    """Returns the state of a run whose files do not have their format's end marker yet."""
    return "running" if any(stamp.age_s < live_s for stamp in stamps) else "interrupted"


class FileReader(Reader):
    """Follows one file: reads what was appended, and starts again when the file was rewritten."""

    # Whether files in this format grow by appending. If not, any change is a rewrite.
    appended: ClassVar[bool] = True
    tail: Tail

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.stamp: Stamp | None = None
        self._changed_at: float | None = None
        # The last read ran to its end: it neither failed nor was abandoned.
        self._whole = False
        # This read's earlier passes over the file. If what they saw has been rewritten, the next read starts again.
        self._earlier_tails: list[Tail] = []

    @abstractmethod
    def start(self) -> None:
        """Forgets what was read."""

    @abstractmethod
    def read_on(self) -> Iterator[ReaderUpdate]:
        """Reads on from `tail`, and yields the updates."""

    def rewind(self) -> None:
        """Goes back to the start of the file, for a reader that needs a second pass."""
        self._earlier_tails.append(self.tail)
        self.tail = Tail(self.tail.path, self.stamp)

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        return iter(())

    def state(self) -> RunState:
        """With no end marker to go by, a run is running for LIVE_S after its file was seen to change."""
        is_live = self._changed_at is not None and time.monotonic() - self._changed_at < LIVE_S
        return "running" if is_live else "finished"

    def read(self) -> Iterator[ReaderUpdate]:
        before, self.stamp = self.stamp, Stamp.of(self.files[0])
        was_whole, self._whole = self._whole, False
        if before is not None and self.stamp.size != before.size:
            self._changed_at = time.monotonic()
        grew = before is not None and before.inode == self.stamp.inode and before.size < self.stamp.size
        may_go_on = was_whole and (self.stamp == before or (grew and self.appended))
        goes_on = may_go_on and self.tail.is_intact(self.stamp, will_ask_again=self.options.follow)
        if not goes_on:
            self.tail = Tail(self.files[0], self.stamp)
            self.start()
            yield Restarted()
        if self.stamp != before or not goes_on:
            for update in self.read_on():
                self.progress = self.tail.progress
                yield update
        yield from self.while_unchanged()
        earlier, self._earlier_tails = self._earlier_tails, []
        self._whole = all(tail.is_intact() for tail in earlier if tail.offset)
