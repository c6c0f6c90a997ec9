"""Recording what each job read, and what the study's inputs are today."""

import itertools
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tuitune.engine.inputs.outputs import Outputs
from tuitune.engine.inputs.revision import CPU, LIMITS, NEEDS_TIME, SAMPLING, VARIABLES, Revision
from tuitune.engine.inputs.study_copy import StudyCopy
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.devices import cores_of
from tuitune.model import notices
from tuitune.model.candidate import Lane, Status
from tuitune.model.columns import MISSING, Mask
from tuitune.model.conclusions import retired_rows
from tuitune.model.events import InputsChanged, InputsUsed, Outdated
from tuitune.model.table import Table
from tuitune.store.hashing import hash_of, hash_source
from tuitune.store.run_directory import RunDirectory
from tuitune.workers.jobs import Result

# A larger file that the study does not name is data or a tool, and is followed without being copied.
MAX_FOUND_BYTES = 1 << 22
MAX_NAMES_SAID = 5
_ID_CHARS = 12
_FOLDERS_ASKED = 64


def is_source(name: str, directory: Path) -> bool:
    """Whether a file that a job was seen to read is the user's source, and not something installed or hidden."""
    if name.startswith("/"):
        return False
    path = Path(name)
    hidden = any(part.startswith(".") and part != ".." for part in path.parts)
    if hidden or {"site-packages", "__pycache__"} & set(path.parts):
        return False
    try:
        return (directory / path).is_file() and (directory / path).stat().st_size <= MAX_FOUND_BYTES
    except OSError:
        return False


def without_provenance(table: Table) -> Mask:
    """The rows whose latest result is of format 1, and has not been outdated."""
    unknown: Mask = table.made_from.codes[: table.size] == MISSING
    stale: Mask = table.column("stale")
    has_result: Mask = table.column("offset") != MISSING
    return unknown & has_result & ~stale & ~retired_rows(table)


def saved_since(at: float, names: list[str], directory: Path, run: RunDirectory) -> list[str]:
    """The files saved after `at`. Copying a run renews all dates, so the candidates' folders set a lower bound."""
    folders = [each.stat().st_mtime for each in itertools.islice(run.candidates.glob("*"), _FOLDERS_ASKED)]
    since = max(at, min(folders, default=0.0))
    return [name for name in names if (directory / name).exists() and (directory / name).stat().st_mtime > since]


class InputTracker:
    def __init__(self, recorder: Recorder, copy: StudyCopy) -> None:
        self._recorder = recorder
        self._copy = copy
        self.outputs = Outputs(recorder)
        self._today = recorder.table.facts.provenance
        self._toolchains: dict[str, str] = {}
        self._last: dict[Lane, tuple[InputsUsed, tuple[str, ...]]] = {}
        self._changed_names: dict[str, None] = {}

    def used_by(self, lane: Lane, result: Result, revision: Revision, slot_name: str = "") -> tuple[str, ...]:
        """Records a job's inputs, and returns their ids. No file in `result.read` changed during the job."""
        parts = [lane, *[LIMITS] * bool(result.limit), *[VARIABLES] * (lane == "benchmark")]
        if lane == "benchmark" and result.status is not Status.WRONG:
            parts.append(SAMPLING)
        if result.samples_s and cores_of(slot_name):
            # Times from another CPU model must not count here. On a cluster, probes relate the hosts instead.
            parts.append(CPU)
        if lane == "benchmark" and result.status is Status.OK and not result.samples_s:
            # A command that reports what the objective needs is not timed.
            parts.append(NEEDS_TIME)
        seen = InputsUsed("", lane, result.read, {part: revision.settings[part] for part in parts}, result.toolchain)
        # Most jobs read what the last one did, which can be hundreds of files.
        last, ids = self._last.get(lane, (None, ()))
        if seen != last or not self._today.holds(ids):
            ids = self._record_job(seen, revision)
            self._last[lane] = seen, ids
        return ids

    def _record_job(self, seen: InputsUsed, revision: Revision) -> tuple[str, ...]:
        today, directory, lane = self._today, revision.plan.directory, seen.lane
        files = {name: today.files[name] for name in revision.declared(lane)} | seen.files
        files = {name: digest for name, digest in files.items() if not self.outputs.excludes(lane, name, revision)}
        differing = [name for name, digest in files.items() if today.files.get(name) != digest]
        known = {name: hash_source(str(directory / name)) for name in differing if name in today.files}
        self.change({name: digest for name, digest in known.items() if digest != today.files[name]})
        declared = revision.recipe.files
        sources = [name for name in differing if name in declared or is_source(name, directory)]
        self._copy.add(revision.plan, sources)
        if lane == "compile" and (new := [name for name in sources if name not in today.files]):
            self._outdate_unknown_if_newer(new, directory)
        # The system's files are many, and the same for most candidates, so they are recorded apart.
        outside = {name: files.pop(name) for name in list(files) if name.startswith("/")}
        sets = [replace(seen, files=files)] + [InputsUsed("", lane, outside)] * bool(outside)
        return tuple(map(self._record, sets))

    def note_toolchain(self, host: str, toolchain: str) -> None:
        if toolchain and self._toolchains.get(host) != toolchain:
            self._toolchains[host] = toolchain
            if (toolchains := sorted(set(self._toolchains.values()))) != self._today.toolchains:
                gone = set(self._today.toolchains) - set(toolchains)
                self._apply(InputsChanged(toolchains=toolchains), ["the toolchain or its environment"] * bool(gone))

    def change(self, files: dict[str, str], settings: dict[str, str] | None = None, study_name: str = "") -> None:
        """`files` are those that differ from today's. `study_name` is what to call a change of the settings."""
        today = self._today
        settings = None if settings == today.settings else settings
        names = sorted(name for name in files if name in today.files)
        changed = {part for part, value in (settings or {}).items() if today.settings.get(part, value) != value}
        names += ["the CPU"] * (CPU in changed) + ["the value of an environment variable"] * (VARIABLES in changed)
        if changed & {*today.rewritten, SAMPLING}:
            # The settings also cover which files the study's globs match, and edits to what jobs write.
            new = [name for name, digest in files.items() if name not in today.files and digest]
            names += new or [study_name]
        if files or settings:
            self._apply(InputsChanged(files, settings), names)

    def outdate_unknown(self, names: list[str]) -> None:
        """Outdates the results of format 1, which do not name their inputs and so may depend on anything."""
        if names and without_provenance(self._recorder.table).any():
            self._recorder.record(Outdated(names))
        self.name_changes(names)

    def name_changes(self, names: list[str]) -> None:
        """Remembers what changed, for the notice about stale rows."""
        self._changed_names |= dict.fromkeys(names)

    def _outdate_unknown_if_newer(self, names: list[str], directory: Path) -> None:
        """A build has read files that format 1 did not follow, so only their dates tell whether they were edited."""
        table = self._recorder.table
        if len(rows := np.flatnonzero(without_provenance(table))):
            made_at = self._recorder.result_of(int(rows[table.offset[rows].argmax()])).at
            self.outdate_unknown(saved_since(made_at, names, directory, self._recorder.run))

    def say_what_is_stale(self) -> None:
        table = self._recorder.table
        if not np.any(table.column("stale")):
            self._changed_names.clear()
            self._recorder.notice(notices.STALE)
        elif self._changed_names:
            names = ", ".join(list(self._changed_names)[:MAX_NAMES_SAID])
            text = f"{names[0].upper() if names.startswith('the ') else names[0]}{names[1:]} changed"
            self._recorder.notice(notices.STALE, f"{text}: earlier rows are stale until they are run again.")

    def _apply(self, change: InputsChanged, names: list[str]) -> None:
        # First, so that a runner that is killed between the two sees the change again.
        self.outdate_unknown(names)
        self._recorder.record(change)
        self.say_what_is_stale()

    def _record(self, used: InputsUsed) -> str:
        used.id = hash_of(used)[:_ID_CHARS]
        if used.id not in self._today.used:
            self._recorder.record(used)
        return used.id
