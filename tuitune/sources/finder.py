"""Keeps looking for runs, with a slow rescan of everything and quick scans of the folders that changed."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.scan import NewFolder, OwnRun, Problem, Scanner, Withdrawn
from tuitune.store.run_directory import is_run

if TYPE_CHECKING:
    from tuitune.sources.change_events import ChangeEvents

RESCAN_S = 1.0
LOOK_S = 0.1
# After a walk, the next walk of the same kind waits this many times the CPU time that it took.
RESCAN_REST = 250
LOOK_REST = 20
RECENT_FOLDERS = 16

Found = Reader | OwnRun | Problem | Withdrawn | None


class _Walk:
    """A directory walk that runs in time slices, and then waits in proportion to its cost before the next."""

    def __init__(self, least_rest_s: float, rest_factor: float) -> None:
        self.steps: Iterator[Found] | None = None
        self.due_at = 0.0
        self.rounds = 0
        self._least_rest_s, self._rest_factor = least_rest_s, rest_factor
        self._cost_s = 0.0

    def advance(self, slice_s: float) -> Found:
        """Walks for one time slice.

        It returns early with a finding, so that a run is shown before the search goes on.
        """
        if self.steps is None:
            return None
        started, until = time.thread_time(), time.monotonic() + slice_s
        for found in self.steps:
            if found is not None or time.monotonic() > until:
                self._cost_s += time.thread_time() - started
                return found
        # The first round also imports the readers and opens every file, which later ones do not.
        cost_s = (self._cost_s + time.thread_time() - started) / (1 if self.rounds else 20)
        self.due_at = time.monotonic() + max(self._least_rest_s, self._rest_factor * cost_s)
        self.steps, self._cost_s, self.rounds = None, 0.0, self.rounds + 1
        return None


class Finder:
    """Use it on one thread. It calls `wake` from another thread when a folder has changed."""

    def __init__(self, roots: Sequence[Path], options: ReadOptions, wake: Callable[[], None]) -> None:
        self.scanner = Scanner(options, is_run)
        self.passed_over: list[str] = []
        self._roots = list(roots)
        self._wake = wake
        self._rescan, self._look = _Walk(RESCAN_S, RESCAN_REST), _Walk(LOOK_S, LOOK_REST)
        self._changed: set[str] = set()
        self._recent: deque[str] = deque(maxlen=RECENT_FOLDERS)
        self._root_states: dict[Path, tuple[int, int] | None] = {}
        self._roots_due_at = 0.0
        self._change_events: ChangeEvents | None = None

    @property
    def scanned(self) -> bool:
        return self._rescan.rounds > 0

    @property
    def due_at(self) -> float:
        if self._rescan.steps or self._look.steps:
            return 0.0
        return min(self._rescan.due_at, self._roots_due_at, self._look.due_at if self._changed else math.inf)

    def advance(self, slice_s: float) -> list[Reader | OwnRun | Problem | Withdrawn]:
        now = time.monotonic()
        if now >= self._roots_due_at:
            self._check_roots()
        if self._rescan.steps is None and now >= self._rescan.due_at:
            self._rescan.steps = self._walk_all()
        if self._look.steps is None and self._changed and now >= self._look.due_at:
            self._look.steps = self._walk_changed()
        return [found for walk in (self._look, self._rescan) if (found := walk.advance(slice_s)) is not None]

    def look_again(self, path: Path) -> None:
        self._changed.add(str(path if path in self._roots else path.parent))

    def start_change_events(self) -> None:
        # tuitune's own runs contain no other runs, and importing watchdog would delay showing their first rows.
        if self._change_events is None and not all(map(is_run, self._roots)):
            from tuitune.sources.change_events import ChangeEvents

            self._change_events = ChangeEvents(self._on_change_event)
            self._watch()

    def close(self) -> None:
        if self._change_events is not None:
            self._change_events.close()

    def _on_change_event(self, folder: str, path: str) -> None:
        if folder not in self._changed and not self.scanner.is_claimed(path):
            self._changed.add(folder)
            self._wake()

    def _check_roots(self) -> None:
        """Polls the roots, because no event reports a root that appears, or one that is deleted and re-created."""
        self._roots_due_at = time.monotonic() + RESCAN_S / 2
        for root in self._roots:
            try:
                status = root.stat()
                state = (status.st_ino, status.st_mtime_ns)
            except OSError:
                state = None
            if self._root_states.get(root, state) != state:
                self._changed.add(str(root))
            self._root_states[root] = state

    def _walk_all(self) -> Iterator[Found]:
        self.scanner.begin_round()
        for root in self._roots:
            yield from self._walk(root, None)
        self.passed_over = self.scanner.passed_over.lines()
        self._watch()

    def _walk_changed(self) -> Iterator[Found]:
        for folder in [self._changed.pop() for _ in range(len(self._changed))]:
            if root := next((root for root in self._roots if Path(folder).is_relative_to(root)), None):
                yield from self._walk(root, folder)
        self._watch()

    def _walk(self, root: Path, changed: str | None) -> Iterator[Found]:
        for found in self.scanner.walk(root, changed):
            if not isinstance(found, NewFolder):
                yield found
            # The first scan watches the shallowest folders. After it, the newest folders are watched.
            elif self.scanned or changed or len(self._recent) < RECENT_FOLDERS:
                self._recent.append(found.path)

    def _watch(self) -> None:
        if self._change_events is not None:
            roots = [str(root) for root in self._roots if root.is_dir()]
            folders = [folder for folder in (*roots, *reversed(self._recent)) if not self.scanner.is_claimed(folder)]
            # Scan newly watched folders again, since a change between the listing and the watch gave no event.
            self._changed.update(self._change_events.watch(folders))
