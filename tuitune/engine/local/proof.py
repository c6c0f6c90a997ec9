"""Verifying, after a job, that the files it read did not change while it ran."""

import collections
import time
from collections.abc import Iterable
from typing import NamedTuple

from tuitune.model.inputs import CHANGED
from tuitune.store.cache import path_of
from tuitune.store.hashing import FileState, states_of

# A file's date comes from a clock that can lag by a scheduler tick.
CLOCK_LAG_NS = 20 * 10**6
# A file that changes under more killed jobs than this is written by the jobs, and not by an editor.
_LIKELY_EDITS = 2


class _Sighting(NamedTuple):
    state: FileState
    at_ns: int


class FileProof:
    """Remembers each file's state, and so also works where file dates come from another host's clock."""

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
        """Drops the files that jobs probably write. A killed job does not report what it wrote."""
        counts = self._changed_under_killed
        counts.update(name for name, digest in read.items() if digest == CHANGED)
        return {name: digest for name, digest in read.items() if digest != CHANGED or counts[name] <= _LIKELY_EDITS}

    def _digest(self, path: str, state: FileState, since_ns: int) -> str:
        earlier = self._seen.get(path)
        # A sighting in the future was made before the system clock was set back.
        if earlier is None or earlier.state != state or earlier.at_ns > time.time_ns():
            self._seen[path] = _Sighting(state, time.time_ns())
            # Deleting a file, or swapping its folder for another, leaves no new date on it.
            if earlier is not None and state.changed_ns < earlier.at_ns - CLOCK_LAG_NS:
                return CHANGED
        elif earlier.at_ns <= since_ns:
            return state.digest
        return state.digest if state.changed_ns < since_ns - CLOCK_LAG_NS else CHANGED
