"""Telling the files that jobs write from those that the user edits."""

import collections
from collections.abc import Iterable
from pathlib import Path

from tuitune.engine.inputs.revision import Revision
from tuitune.engine.recorder import Recorder
from tuitune.model.candidate import Lane
from tuitune.model.events import OutputsFound
from tuitune.model.inputs import ABSENT, CHANGED
from tuitune.store.hashing import hash_source
from tuitune.workers.jobs import Result

# A file counts as rewritten by jobs, and not just touched, once its content has changed this many times
# and in one of every so many jobs, or else twice this many times.
REWRITES = 3


class Outputs:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._today = recorder.table.facts.provenance
        # Files that a lane's jobs are known to write, and how often each was seen with another content.
        self._written: set[tuple[Lane, str]] = set()
        self._contents: dict[str, str] = {}
        self._changes: collections.Counter[str] = collections.Counter()
        self._sightings: collections.Counter[str] = collections.Counter()
        # The files that jobs write, and that are checked for edits between two runners.
        self._followed = {lane: set(left) for lane, left in self._today.left.items()}
        self._appeared: dict[tuple[str, str], set[str]] = {}

    def excludes(self, lane: Lane, name: str, revision: Revision) -> bool:
        """Whether a file is an output. A build's output is an input of a benchmark, unless only a glob names it."""
        today = self._today
        if name in today.rewritten[lane]:
            return True
        is_built = name in today.created or name in today.rewritten["compile"]
        return lane == "benchmark" and is_built and name in revision.declared(lane)

    def take(self, lane: Lane, result: Result, revision: Revision, own_writes: Iterable[str]) -> list[str]:
        """Returns the inputs that changed under a job. `own_writes` are those that it has been shown to write.

        A file that jobs only touch keeps its digest in `result.read`, and so stays an input.
        """
        self._note_created(lane, result, revision)
        self._written.update((lane, name) for name in own_writes)
        changed = []
        for name in [name for name, digest in result.read.items() if digest == CHANGED]:
            if self.excludes(lane, name, revision):
                continue
            content = hash_source(str(revision.plan.directory / name))
            is_same = content == self._contents.get(name, self._today.files.get(name))
            self._contents[name] = content
            self._sightings[name] += 1
            self._changes[name] += not is_same
            is_own = (lane, name) in self._written
            if is_own and self._changes[name] >= min(max(REWRITES, self._sightings[name] / REWRITES), 2 * REWRITES):
                self._recorder.record(OutputsFound(lane, rewritten=[name]))
                self._follow(lane, [name], result, revision)
            elif is_own and is_same and self._changes[name] < self._sightings[name] / REWRITES:
                result.read[name] = content
            else:
                changed.append(name)
        return changed

    def note_command(self) -> None:
        """Resets the counts, since the changes before a re-run may be the user's edits."""
        self._changes.clear()

    def note_appeared(self, names: list[str]) -> None:
        """Notes files that a glob now matches. Benchmarks are not traced, so a kind that keeps appearing is theirs."""
        known = {_kind_of(name) for name in self._today.created} | self._appeared.keys()
        for name in names:
            self._appeared.setdefault(_kind_of(name), set()).add(name)
        self.add_created("benchmark", (name for kind in known for name in self._appeared.get(kind, ())))

    def add_created(self, lane: Lane, names: Iterable[str]) -> None:
        if new := sorted(set(names) - self._today.created):
            self._recorder.record(OutputsFound(lane, created=new))

    def record_as_left(self, directory: Path) -> None:
        """Records the outputs' digests. Call it when no job is running."""
        for lane, names in self._followed.items():
            if differing := self._differing(lane, names, directory):
                self._recorder.record(OutputsFound(lane, left=differing))

    def look_for_edits(self, directory: Path) -> list[str]:
        """Finds outputs that were edited since the last runner. A removed one does not count: jobs make it again."""
        edited = []
        for lane, names in self._followed.items():
            if differing := self._differing(lane, names, directory):
                found = [name for name, digest in differing.items() if digest != ABSENT]
                self._recorder.record(OutputsFound(lane, left=differing, was_edited=bool(found)))
                edited += found
        return edited

    def _differing(self, lane: Lane, names: set[str], directory: Path) -> dict[str, str]:
        left = self._today.left.get(lane, {})
        return {
            name: digest for name in sorted(names) if (digest := hash_source(str(directory / name))) != left.get(name)
        }

    def _note_created(self, lane: Lane, result: Result, revision: Revision) -> None:
        inside = [name for name in result.wrote if not name.startswith("/") and name not in result.read]
        self.add_created(lane, [name for name in inside if name not in self._today.files])
        # The job that made a file may have used it too, as with a default that the user is meant to edit.
        self._follow(lane, inside, result, revision)

    def _follow(self, lane: Lane, names: list[str], result: Result, revision: Revision) -> None:
        """Watches outputs that a build or a harness may read back: not logs, nor a benchmark command's own files."""
        is_command = lane == "benchmark" and revision.plan.backend.external
        kept = [
            name for name in names if name not in result.appended and (not is_command or name in revision.recipe.files)
        ]
        self._followed.setdefault(lane, set()).update(kept)


def _kind_of(name: str) -> tuple[str, str]:
    return str(Path(name).parent), Path(name).suffix
