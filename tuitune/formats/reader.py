"""The seam for another tool's results. A reader registers in the `tuitune.readers` entry point group."""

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

# No other tool records its process, so a run counts as live while its files changed this recently.
LIVE_S = 60.0
# Ours, and what a record of the wrong shape raises in the code that picks it apart.
READ_ERRORS = (InputError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
# Markup, or JSON with anything above it.
_NO_TABLE = re.compile(r'\s*(<|\[\s*[\[{"\d])|(.*\n){0,2}\s*\{')


@dataclass(frozen=True)
class ReadOptions:
    """What the user says of results that do not say it themselves."""

    # NAME or NAME:UNIT.
    time_column: str | None = None
    # NAME, NAME:max or NAME:min.
    objective: str | None = None
    workload_columns: tuple[str, ...] = ()
    # Each column's name, as the user typed it, and what that column is.
    roles: tuple[tuple[str, Role], ...] = ()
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

    def has_keys(self, *keys: str) -> bool:
        """Whether this is another tool's JSON object in which all these keys appear, at any depth."""
        return not self.is_own_json and self._has_keys(*keys)

    def _has_keys(self, *keys: str) -> bool:
        is_object = re.match(r"\s*\{", self.head) is not None
        return is_object and all(re.search(f'"{key}"\\s*:', self.head) for key in keys)

    @cached_property
    def is_own_json(self) -> bool:
        """Our export holds other tools' keys as its parameters. With its keys sorted, the rows come first."""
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
    # Whether it gives columns the roles that `options` name. If not, that is done to the rows that it yields.
    heeds_options: ClassVar[bool] = False
    # What the format calls the figure that is `time_s`, in lower case.
    time_names: ClassVar[tuple[str, ...]] = ()
    # Whether rows with the same parameters and workload measured the same thing.
    has_repeats: ClassVar[bool] = True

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
        """What is new since the last call. Cheap when nothing is. Raises one of READ_ERRORS on a bad file."""

    def with_options(self, options: ReadOptions) -> Self:
        """A reader of the same files, also those that are claimed later, which has read nothing yet."""
        other = type(self)(self.path, options)
        other.files = self.files
        return other

    def state(self) -> RunState:
        """Asked after each read."""
        return "finished"

    @property
    def name(self) -> str:
        name = self.path.absolute().name.removesuffix(".gz")
        return name if self.path.is_dir() else Path(name).stem

    def explain(self, error: Exception, file: Path | None = None) -> str:
        """One of READ_ERRORS, as a message."""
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
    """The state of a run whose files lack the end that the format has."""
    return "running" if any(stamp.age_s < live_s for stamp in stamps) else "interrupted"


class FileReader(Reader):
    """Follows one file: reads what was appended, and starts again when the file was rewritten."""

    # Whether the format ever grows at its end. If not, any change is a rewrite.
    appended: ClassVar[bool] = True
    tail: Tail

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self.stamp: Stamp | None = None
        self._changed_at: float | None = None
        # The last read was neither refused nor given up.
        self._whole = False
        # Passes over the file that this read has made, and learnt from, before the present one.
        self._earlier_tails: list[Tail] = []

    @abstractmethod
    def start(self) -> None:
        """Forgets what was read."""

    @abstractmethod
    def read_on(self) -> Iterator[ReaderUpdate]:
        """Reads from `tail`."""

    def rewind(self) -> None:
        """For a reader that goes through the file again with what it has learnt."""
        self._earlier_tails.append(self.tail)
        self.tail = Tail(self.tail.path, self.stamp)

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        return iter(())

    def state(self) -> RunState:
        """For a format with no end mark: running while it is seen to change."""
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
