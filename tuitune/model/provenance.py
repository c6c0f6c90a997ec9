"""Whether a result still counts: a pure function of the inputs that it names, and of today's."""

import re
from collections.abc import Iterable

import msgspec

from tuitune.model import events
from tuitune.model.candidate import Lane
from tuitune.model.events import MadeFrom
from tuitune.model.inputs import ABSENT

_INSTALLED = re.compile(r"^/(?:bin|etc|lib|lib64|opt|proc|sys|usr)/|/lib/python\d|-packages/")


def is_installed(name: str) -> bool:
    return bool(_INSTALLED.search(name))


class Provenance(msgspec.Struct):
    # Today's inputs, as a runner last saw them.
    files: dict[str, str] = {}
    settings: dict[str, str] = {}
    toolchains: list[str] = []
    # The files that jobs write: see `OutputsFound`.
    rewritten: dict[Lane, set[str]] = msgspec.field(default_factory=lambda: {"compile": set(), "benchmark": set()})
    created: set[str] = set()
    left: dict[Lane, dict[str, str]] = {}
    output_edits: dict[Lane, int] = {}
    # Every set of inputs that a result names, by its id, and the ids of those that are today's.
    used: dict[str, events.InputsUsed] = {}
    current: set[str] = set()

    def holds(self, ids: Iterable[str]) -> bool:
        return self.current.issuperset(ids)

    def is_stale(self, made_from: MadeFrom) -> bool:
        return not (self.holds(made_from.build) and self.holds(made_from.measure))

    def add(self, used: events.InputsUsed) -> None:
        """A file that no result has named before is taken to be as the job found it."""
        for name, digest in used.files.items():
            self.files.setdefault(name, digest)
        self.used[used.id] = used
        if self._is_current(used):
            self.current.add(used.id)

    def change(self, change: events.InputsChanged) -> bool:
        """Returns whether any result may have become stale, or current again."""
        self.files.update(change.files)
        self.settings = self.settings if change.settings is None else change.settings
        self.toolchains = self.toolchains if change.toolchains is None else change.toolchains
        before, self.current = self.current, {name for name, used in self.used.items() if self._is_current(used)}
        return before != self.current

    def add_outputs(self, found: events.OutputsFound) -> bool:
        """Returns whether any result may have become stale, or current again."""
        self.rewritten[found.lane].update(found.rewritten)
        self.created.update(found.created)
        self.left.setdefault(found.lane, {}).update(found.left)
        if found.was_edited:
            self.output_edits[found.lane] = self.output_edits.get(found.lane, 0) + 1
        return bool(found.rewritten) and self.change(events.InputsChanged())

    def outputs(self) -> set[str]:
        return self.created | self.rewritten["compile"] | self.rewritten["benchmark"]

    def own_files(self) -> dict[str, str]:
        """Today's input files in the study's folder, without those that jobs write."""
        outputs = self.outputs()
        present = {name: digest for name, digest in self.files.items() if digest != ABSENT and name not in outputs}
        return {name: digest for name, digest in present.items() if not name.startswith("/") and "*" not in name}

    def editable_files(self) -> dict[str, str]:
        """Like `own_files`, plus the files elsewhere that are not installed ones."""
        outputs = self.outputs()
        present = {name: digest for name, digest in self.files.items() if digest != ABSENT and name not in outputs}
        return {name: digest for name, digest in present.items() if "*" not in name and not is_installed(name)}

    def read_by(self, lane: Lane) -> set[str]:
        """The files that the lane's jobs have found."""
        sets = [used for used in self.used.values() if used.lane == lane]
        return {name for used in sets for name, digest in used.files.items() if digest != ABSENT}

    def files_of(self, made_from: MadeFrom) -> dict[str, str]:
        sets = [self.used[name] for name in (*made_from.build, *made_from.measure) if name in self.used]
        return {name: digest for used in sets for name, digest in used.files.items()}

    def _is_current(self, used: events.InputsUsed) -> bool:
        rewritten = self.rewritten[used.lane]
        return (
            used.settings.items() <= self.settings.items()
            and used.toolchain in ("", *self.toolchains)
            and all(self.files.get(name) == digest or name in rewritten for name, digest in used.files.items())
        )
