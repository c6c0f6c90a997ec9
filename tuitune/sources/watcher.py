"""Follows every run under some paths. One thread finds and reads; the viewer's thread changes the tables."""

import contextlib
import dataclasses
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from tuitune.formats.files import Stamp, describe_problem, stamps_of
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.scan import OwnRun, Problem, Withdrawn, identify
from tuitune.model.errors import InputError
from tuitune.sources.finder import Finder
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.opening import source_of
from tuitune.sources.source import Source, Step
from tuitune.store.run_directory import JOURNAL_NAME

LIVE_POLL_S = 0.1
QUIET_POLL_S = 0.5
# A source that changed this recently is polled at the live rate.
LIVELY_S = 5.0
# With more sources than this, those that have been quiet for DORMANT_S are polled less often. A cheap check of their
# files' stamps, called a glance, wakes them when they change.
MANY_SOURCES = 50
DORMANT_S = 60.0
GLANCES_A_POLL = 2000
MAX_GLANCED_FILES = 4
SLICE_S = 0.02
# A failure is reported only after this long, because a file being replaced is briefly absent or half-written.
GRACE_S = 1.0
MAX_QUEUED_STEPS = 16


@dataclasses.dataclass(eq=False)
class _Followed:
    run: Reader | OwnRun
    source: Source
    steps: Iterator[Step] | None = None
    due_at: float = 0.0
    changed_at: float = dataclasses.field(default_factory=time.monotonic)
    listed: bool = False
    was_read: bool = False
    failing_since: float | None = None
    failed_stamp: Stamp | None = None
    # The stamps of its main files, from before the last poll.
    stamps: dict[Path, Stamp] = dataclasses.field(default_factory=dict)

    def glance(self) -> dict[Path, Stamp]:
        files = self.run.files[:MAX_GLANCED_FILES] if isinstance(self.run, Reader) else [self.run.path / JOURNAL_NAME]
        return stamps_of({self.source.path, *files})


class Watcher:
    """Its public attributes change only inside `drain`. It calls `wake` from its own thread."""

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReadOptions,
        wake: Callable[[], None],
        options_of: Callable[[Path], ReadOptions] | None = None,
    ) -> None:
        """`options` are used to find runs, and `options_of(path)` gives the options for reading each one."""
        self.sources: list[Source] = []
        self.notices: dict[Path, str] = {}
        # The column names of each table that cannot be read until the user says what its columns are.
        self.refused_columns: dict[Path, list[str]] = {}
        self.scanned = False
        # While no run has been found: a line for each reason why files were skipped.
        self.passed_over: list[str] = []
        # The watcher's thread sleeps until this monotonic time. The viewer sets it to have the GIL to itself.
        self.rests_until = 0.0
        self._roots = list(paths)
        self._wake = wake
        self._options_of = options_of or (lambda path: options)
        self._to_read_again: set[Path] = set()
        self._queue: queue.Queue[Step] = queue.Queue(MAX_QUEUED_STEPS)
        self._woken = False
        self._stopping = False
        self._roused = threading.Event()
        self._finder = Finder(paths, dataclasses.replace(options, follow=True), self._roused.set)
        self._followed: list[_Followed] = []
        self._glance_at = 0.0
        self._told: dict[Path, str] = {}
        self._told_columns: dict[Path, list[str]] = {}
        # The paths that scans could not read, with their stamps at the time. A notice stays until its stamp changes.
        self._problems: dict[Path, Stamp | None] = {}
        self._thread = threading.Thread(target=self._run, name="tuitune watcher", daemon=True)

    # The viewer's thread

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._roused.set()
        if self._thread.is_alive():
            # A read that hangs on a network file system must not hold up the exit.
            self._thread.join(timeout=0.5)

    def read_again(self, path: Path) -> None:
        """Re-reads a run. Call it when `options_of(path)` has changed."""
        self._to_read_again.add(path)
        self._roused.set()

    def drain(self, budget_s: float) -> bool:
        """Runs queued steps for about `budget_s`. Returns True if more are waiting, which `wake` will not report."""
        until = time.monotonic() + budget_s
        self._woken = False
        with contextlib.suppress(queue.Empty):
            while True:
                self._queue.get_nowait()()
                if time.monotonic() >= until:
                    break
        return not self._queue.empty()

    def _run_first(self, step: Step, followed: _Followed) -> None:
        """Runs a step, and lists the source once it has a row. A file that cannot be read gets only a notice."""
        step()
        if len(followed.source.table):
            self._list(followed)

    def _list(self, followed: _Followed) -> None:
        if not followed.listed:
            followed.listed = True
            self.sources.append(followed.source)

    def _unlist(self, followed: _Followed) -> None:
        if followed.listed:
            self.sources.remove(followed.source)

    # The watcher's thread

    def _run(self) -> None:
        told_scanned, told_passed_over = False, list[str]()
        with contextlib.closing(self._finder):
            while not self._stopping:
                self._roused.clear()
                self._find()
                self._glance()
                while self._to_read_again:
                    self._start_over(self._to_read_again.pop())
                now = time.monotonic()
                for followed in [one for one in self._followed if one.due_at <= now]:
                    self._advance(followed)
                if not self._followed and self._finder.passed_over != told_passed_over:
                    told_passed_over = self._finder.passed_over
                    self._put(partial(setattr, self, "passed_over", told_passed_over))
                if self._finder.scanned and not told_scanned:
                    told_scanned = True
                    self._put(partial(setattr, self, "scanned", True))
                if self._idle_s() > 0:
                    self._finder.start_change_events()
                    self._withdraw_outdated_notices()
                    self._roused.wait(self._idle_s())

    def _find(self) -> None:
        """Looks for runs.

        The first ones are read at once, and later ones in batches, since each polling round is costly.
        """
        until = time.monotonic() + SLICE_S
        while True:
            for found in self._finder.advance(SLICE_S):
                self._take(found)
            if len(self._followed) <= MANY_SOURCES or max(self._finder.due_at, time.monotonic()) > until:
                return

    def _glance(self) -> None:
        if (now := time.monotonic()) < self._glance_at:
            return
        interval_s = QUIET_POLL_S * (1 + len(self._followed) // GLANCES_A_POLL)
        self._glance_at = (now // interval_s + 1) * interval_s
        for followed in self._followed:
            if followed.due_at > self._glance_at + interval_s and followed.glance() != followed.stamps:
                followed.due_at = 0.0

    def _idle_s(self) -> float:
        glance_at = self._glance_at if len(self._followed) > MANY_SOURCES else math.inf
        return min([self._finder.due_at, glance_at, *(one.due_at for one in self._followed)]) - time.monotonic()

    def _put(self, step: Step) -> None:
        while not self._stopping:
            with contextlib.suppress(queue.Full):
                self._queue.put(step, timeout=0.1)
                if not self._woken:
                    self._woken = True
                    self._wake()
                return

    def _take(self, found: Reader | OwnRun | Problem | Withdrawn) -> None:
        if isinstance(found, Withdrawn):
            for followed in [one for one in self._followed if one.run is found.run]:
                self._drop(followed)
            return
        if isinstance(found, Problem):
            stamp = self._problems[found.path] = _stamp_of(found.path)
            is_absent = stamp is None and found.path in self._roots
            self._tell(found.path, f"{found.message}. Waiting for it." if is_absent else found.message)
            return
        self._withdraw_outdated_notices()
        try:
            run = found
            if isinstance(found, Reader) and (options := self._own_options(found.path)) != found.options:
                run = found.with_options(options)
            self._followed.append(_Followed(found, source_of(run)))
        except (InputError, OSError) as error:
            self._finder.scanner.forget(found)
            self._take(Problem(found.path, describe_problem(found.path, error)))

    def _own_options(self, path: Path) -> ReadOptions:
        return dataclasses.replace(self._options_of(path), follow=True)

    def _start_over(self, path: Path) -> None:
        for followed in self._followed:
            if followed.source.path == path and isinstance(followed.source, ImportedSource):
                followed.source.read_again(self._own_options(path))
                # An error now comes from the new options, not from a half-written file, so report it at once.
                followed.steps, followed.due_at, followed.failing_since = None, 0.0, time.monotonic() - GRACE_S

    def _advance(self, followed: _Followed) -> None:
        """Reads one source for a slice of time, so that a huge one cannot starve the others."""
        until = time.monotonic() + SLICE_S
        if followed.steps is None and (len(self._followed) > MANY_SOURCES or not followed.was_read):
            followed.stamps = followed.glance()
        try:
            followed.steps = followed.steps or followed.source.fetch()
            for step in followed.steps:
                self._put(step if followed.listed else partial(self._run_first, step, followed))
                if (rest_s := self.rests_until - time.monotonic()) > 0:
                    time.sleep(rest_s)
                followed.changed_at = time.monotonic()
                if followed.changed_at > until or self._stopping:
                    return
        except Exception as error:  # A plug-in's reader can raise anything, and the other runs must go on.
            self._failed(followed, error)
        else:
            if not followed.was_read:
                self._put(partial(self._list, followed))
                # The first read does not show that a run is live, so with many sources it starts as dormant.
                followed.changed_at -= DORMANT_S * (len(self._followed) > MANY_SOURCES)
            followed.was_read, followed.failing_since = True, None
            self._tell(followed.source.path, None)
        followed.steps = None
        followed.due_at = self._next_poll(followed)

    def _next_poll(self, followed: _Followed) -> float:
        now = time.monotonic()
        quiet_s = now - followed.changed_at
        interval_s = LIVE_POLL_S if quiet_s < LIVELY_S else QUIET_POLL_S
        if quiet_s >= DORMANT_S and followed.failing_since is None and not followed.source.table.facts.is_live:
            interval_s *= max(1, len(self._followed) // MANY_SOURCES)
        # Align the polls to common ticks, so that the thread wakes once for all of them.
        return (now // interval_s + 1) * interval_s + 1e-6

    def _failed(self, followed: _Followed, error: Exception) -> None:
        now, source = time.monotonic(), followed.source
        followed.failing_since = followed.failing_since or now
        if followed.was_read and now - followed.failing_since < GRACE_S:
            return
        if isinstance(error, FileNotFoundError | NotADirectoryError) or self._changed_format(followed):
            self._finder.scanner.forget(followed.run)
            self._finder.look_again(source.path)
            self._drop(followed)
            return
        columns = source.refused_columns if isinstance(source, ImportedSource) else []
        self._tell(source.path, describe_problem(source.path, error), columns)

    def _drop(self, followed: _Followed) -> None:
        self._followed.remove(followed)
        self._put(partial(self._unlist, followed))
        self._tell(followed.source.path, None)

    def _changed_format(self, followed: _Followed) -> bool:
        if isinstance(reader := followed.run, Reader) and reader.files:
            with contextlib.suppress(InputError, OSError):
                before, followed.failed_stamp = followed.failed_stamp, Stamp.of(reader.files[0])
                if before != followed.failed_stamp:
                    identity = identify(reader.files[0], reader.options, named=False)
                    return isinstance(identity, tuple) and identity[0] is not type(reader)
        return False

    def _tell(self, path: Path, notice: str | None, columns: Sequence[str] = ()) -> None:
        if self._told.get(path) == notice:
            return
        if notice is None:
            del self._told[path]
        else:
            self._told[path] = notice
        if columns or path in self._told_columns:
            changed = self._told_columns | {path: list(columns)}
            self._told_columns = {each: names for each, names in changed.items() if names}
            self._put(partial(setattr, self, "refused_columns", self._told_columns))
        self._put(partial(setattr, self, "notices", dict(self._told)))

    def _withdraw_outdated_notices(self) -> None:
        for path, stamp in list(self._problems.items()):
            if _stamp_of(path) != stamp:
                del self._problems[path]
                self._tell(path, None)


def _stamp_of(path: Path) -> Stamp | None:
    return stamps_of([path]).get(path)
