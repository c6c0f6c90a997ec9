"""The user's files that a worker has read. It may have cached any, so each is an input of all later jobs."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tuitune.model.inputs import name_of
from tuitune.workers.child.messages import FileUse, Use
from tuitune.workers.child.reads.stamps import Stamp, stamp_of


class Held(NamedTuple):
    path: str
    # When it was first read.
    stamp: Stamp
    # An edit does not affect a loaded module. It can affect data, which may be open or mapped.
    is_module: bool


class HeldFiles:
    def __init__(self, study_dir: str, named: Iterable[str] = ()) -> None:
        """Made before the worker starts. `named` are files that the user's code may read where we cannot see it."""
        self.files: dict[str, Held] = {}
        # Files that this worker's jobs wrote, which are therefore not inputs.
        self.written: set[str] = set()
        # Those of them that its own code wrote, and not a program.
        self.written_itself: set[str] = set()
        self._study_dir = study_dir
        paths = [name if name.startswith("/") else f"{study_dir}/{name}" for name in named]
        self._named = {name_of(path, study_dir): Held(path, stamp_of(path), False) for path in paths}
        self._read_in_two_states: set[str] = set()
        self._unreported_writes: dict[str, str] = {}

    def take(self, uses: Sequence[FileUse]) -> None:
        for use, path, stamp in uses:
            name = name_of(path, self._study_dir)
            if use is Use.WRITTEN or (use is Use.READ_OR_WRITTEN and stamp_of(path) != stamp):
                self._unreported_writes[name] = path
                self.written_itself.add(name)
                self.disown([name])
                continue
            self.add({name: Held(path, stamp, use is Use.IMPORTED)})
            if use is Use.IMPORTED:
                self.add(self._named)
                self._named = {}

    def add(self, files: Mapping[str, Held]) -> None:
        for name, held in files.items():
            if name not in self.written:
                first = self.files.setdefault(name, held)
                if first.stamp != held.stamp:
                    self._read_in_two_states.add(name)
                elif held.is_module:
                    self.files[name] = held

    def disown(self, written: Iterable[str]) -> None:
        for name in written:
            self.written.add(name)
            self.files.pop(name, None)

    def left_behind(self) -> list[str]:
        """The files that were written since this was last asked, and are still there."""
        writes, self._unreported_writes = self._unreported_writes, {}
        return [name for name, path in writes.items() if stamp_of(path)]

    def in_doubt(self) -> list[str]:
        """The files of which the worker may have used more than one version."""
        return [
            name
            for name, held in self.files.items()
            if name in self._read_in_two_states or (not held.is_module and stamp_of(held.path) != held.stamp)
        ]

    def changed(self) -> list[str]:
        """The files that have changed since the worker read them."""
        return [name for name, held in self.files.items() if stamp_of(held.path) != held.stamp]

    def agrees_with(self, files: Mapping[str, Held]) -> bool:
        """Whether this worker has those files in the same state, or would find them so."""
        return all(
            held.stamp == (self.files[name].stamp if name in self.files else stamp_of(held.path))
            for name, held in files.items()
        )
