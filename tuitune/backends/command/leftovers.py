"""What a command leaves behind: background work that its time would miss, and files that shorten its next run."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from tuitune.backends import CandidateError
from tuitune.trees import remove_tree
from tuitune.workers.child.process_tree import children_of

MAX_BACKGROUND_WAIT_S = 2.0
BACKGROUND_POLL_S = 0.0005
# The list is kept in a file, because the finals run in the same folder as the sweep but in another job.
_LIST_NAME = ".made-by-benchmark.json"


def own_children() -> set[int]:
    """This worker's child processes, which include the orphans of the commands that it has run."""
    return set(children_of(os.getpid()))


def wait_for_background(earlier: Collection[int]) -> None:
    """Waits for the processes that a command has left running: any child that is not in `earlier`."""
    deadline = time.monotonic() + MAX_BACKGROUND_WAIT_S
    # A process that exits may leave orphans of its own, so check again until there are none.
    while left := [pid for pid in own_children() if pid not in earlier and not _is_daemon(pid)]:
        if [pid for pid in left if os.waitpid(pid, os.WNOHANG)[0]]:
            continue
        if time.monotonic() > deadline:
            raise CandidateError(
                "The command left a process running, so its time is unknown. End the command with `wait`, "
                "or start a server in `prepare` or with `setsid`"
            )
        time.sleep(BACKGROUND_POLL_S)


def _is_daemon(pid: int) -> bool:
    """Whether the process has its own session, as the server that adb starts does."""
    try:
        return os.getsid(pid) != os.getsid(0)
    except ProcessLookupError:
        return False


class MadeFiles:
    """The files and folders that a benchmark has added to its candidate's folder."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._names: set[str] = set()

    @contextlib.contextmanager
    def noted(self) -> Iterator[None]:
        before = self._present()
        yield
        self._names |= self._present() - before

    def remove(self) -> None:
        listing = self._directory / _LIST_NAME
        listed: set[str] = set()
        with contextlib.suppress(OSError, ValueError):
            listed = set(json.loads(listing.read_text()))
        if not self._names <= listed:
            listing.write_text(json.dumps(sorted(self._names | listed)))
        for name in (self._names | listed) & self._present():
            remove_tree(self._directory / name)

    def _present(self) -> set[str]:
        try:
            # Logs are left out, since the job's own log is created when it first prints something.
            return {path.name for path in self._directory.iterdir() if path.suffix != ".log"}
        except OSError:
            return set()
