"""Proving, after a job, that the files which it read did not change under it."""

import collections
import time
from collections.abc import Iterable
from typing import NamedTuple

from tuitune.model.inputs import CHANGED
from tuitune.store.cache import path_of
from tuitune.store.hashing import FileState, states_of

# A file's date comes from a clock that can lag by a scheduler tick.
CLOCK_LAG_NS = 20 * 10**6
# More often than this, it is no edit that changes a file under jobs that are killed.
_LIKELY_EDITS = 2


class _Sighting(NamedTuple):
    state: FileState
    at_ns: int


class FileProof:
    """It remembers each file as it first saw it, and so also works where the files' dates come from another clock."""

    def __init__(self) -> None:
        self._seen: dict[str, _Sighting] = {}
        self._changed_under_killed: collections.Counter[str] = collections.Counter()

    def digests(self, names: Iterable[str], study_dir: str, since_ns: int) -> dict[str, str]:
        """Each file's digest, or CHANGED unless it has been as it is now since `since_ns`, a `time.time_ns()`."""
        names = list(names)
        paths = [path_of(name, study_dir) for name in names]
        states = zip(names, paths, states_of(paths), strict=True)
        return {name: self._digest(path, state, since_ns) for name, path, state in states}

    def without_own_writes(self, read: dict[str, str]) -> dict[str, str]:
        """For a job that was killed, and so did not say what it wrote."""
        counts = self._changed_under_killed
        counts.update(name for name, digest in read.items() if digest == CHANGED)
        return {name: digest for name, digest in read.items() if digest != CHANGED or counts[name] <= _LIKELY_EDITS}

    def _digest(self, path: str, state: FileState, since_ns: int) -> str:
        earlier = self._seen.get(path)
        # A sighting in the future is from before the time of day was set back.
        if earlier is None or earlier.state != state or earlier.at_ns > time.time_ns():
            self._seen[path] = _Sighting(state, time.time_ns())
            # A file that was deleted, or whose folder was swapped for another, has no date for that.
            if earlier is not None and state.changed_ns < earlier.at_ns - CLOCK_LAG_NS:
                return CHANGED
        elif earlier.at_ns <= since_ns:
            return state.digest
        return state.digest if state.changed_ns < since_ns - CLOCK_LAG_NS else CHANGED
