"""Preparing to continue a run with the current version of its study.

Every step that can fail happens here, in a thread, and records nothing. So a mistake in the study leaves the run
unchanged.
"""

import asyncio
import contextlib
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from tuitune.engine.inputs import location
from tuitune.engine.inputs.revision import Revision, recipe_for
from tuitune.engine.inputs.study_copy import StudyCopy
from tuitune.engine.inputs.tracker import is_source
from tuitune.engine.recorder import Recorder
from tuitune.engine.sweep.proposer import Proposer
from tuitune.model.columns import Mask
from tuitune.model.conclusions import rows_by_workload
from tuitune.model.errors import StudyError
from tuitune.store.hashing import hash_source
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import mistakes_in
from tuitune.study.plan import Plan


@dataclass(frozen=True)
class Reload:
    """A revision that has been checked, and is ready to be committed."""

    revision: Revision
    proposer: Proposer
    # The digest of each file that a result has read or the study declares.
    files: dict[str, str]
    in_space: Mask
    # Files that the user edited in the run's copy of the study. Those edits have no effect, as the originals are used.
    edited_copies: list[str]


@dataclass(frozen=True)
class _Known:
    """A snapshot of the run's state for the thread to read, since running jobs keep changing the state itself."""

    files: dict[str, str]
    outputs: frozenset[str]


class Reloader:
    """Prepares reloads. No row may be added between calling one of its methods and committing the result."""

    def __init__(self, recorder: Recorder, settings: RunSettings) -> None:
        self._recorder = recorder
        self._settings = settings
        self._copy = StudyCopy(recorder.run, settings)
        # Files whose changes are ignored.
        self.unheeded: set[str] = set()

    async def first(self, plan: Plan) -> Reload:
        return await asyncio.to_thread(self._prepare, plan, None, self._known())

    async def if_changed(self, present: Revision, anyway: bool) -> Reload | None:
        """Prepares a reload, or returns None if nothing has changed.

        Raises InputError if the study now has a mistake.
        """
        return await asyncio.to_thread(self._if_changed, present, self._known(), anyway)

    async def if_files_changed(self, present: Revision, anyway: bool) -> Reload | None:
        """As `if_changed`, but keeps the last valid study settings and looks only at the files."""
        known = self._known()
        changed = await asyncio.to_thread(_changed, present.plan, known.files)
        if changed or anyway:
            return await asyncio.to_thread(self._prepare, present.plan, present, known)
        return None

    async def newly_matched(self, present: Revision) -> list[str]:
        """Returns the files that the study's globs match now, but did not match before."""
        now = await asyncio.to_thread(_declared_now, present, self._recorder.table.facts.provenance.outputs())
        return sorted({name for names in now or () for name in names} - present.recipe.files.keys())

    def _known(self) -> _Known:
        today = self._recorder.table.facts.provenance
        outputs = frozenset(today.outputs())
        still_read = {name for used in today.used.values() for name in used.files.keys() - today.rewritten[used.lane]}
        files = {name: digest for name, digest in today.files.items() if name in still_read or name not in outputs}
        return _Known({name: files[name] for name in files if name not in self.unheeded}, outputs)

    def _if_changed(self, present: Revision, known: _Known, anyway: bool) -> Reload | None:
        changed = _changed(present.plan, known.files)
        declared = {*present.declared("compile"), *present.declared("benchmark")}
        is_same = declared.isdisjoint(changed) and _declared_now(present, known.outputs) == (
            present.declared("compile"),
            present.declared("benchmark"),
        )
        plan = location.load_plan(self._recorder.run, self._settings, present.plan if is_same else None)
        if plan is present.plan and not changed and not anyway:
            return None
        _require_valid_python(plan, changed)
        return self._prepare(plan, present, known)

    def _prepare(self, plan: Plan, present: Revision | None, known: _Known) -> Reload:
        table = self._recorder.table
        is_new = present is None or plan is not present.plan
        recipe = present.recipe if present and not is_new else recipe_for(plan, {}, known.outputs)
        declared = {*recipe.build_files, *recipe.measure_files}
        files = {name: hash_source(str(plan.directory / name)) for name in sorted({*known.files, *declared})}
        own = {name: files[name] for name in files if name in declared or is_source(name, plan.directory)}
        recipe = replace(recipe, files=own, revision=present.recipe.revision + 1 if present else 0)
        revision = Revision.of(plan, recipe, table.workloads, table.facts.provenance.output_edits)
        with mistakes_in(plan.label):
            in_space = self._rows_in_space(revision)
            proposer = Proposer(self._recorder, revision, self._settings, in_space)
        with self._recorder.run.writing():
            edited = self._copy.update(plan, own) if is_new else self._copy.add(plan, own)
            if present is None:
                location.remember_place(self._recorder.run, self._settings, plan)
        return Reload(revision, proposer, files, in_space, edited)

    def _rows_in_space(self, revision: Revision) -> Mask:
        table, plan = self._recorder.table, revision.plan
        inside, rows_of = np.zeros(table.size, np.bool_), rows_by_workload(table)
        for position, (index, space) in enumerate(zip(revision.indices, plan.spaces, strict=True)):
            baseline = plan.baseline_for(position)
            for row in rows_of[index].tolist() if index < len(rows_of) else ():
                params = table.params_of(row)
                if table.manual[row]:
                    # A point that the user typed may break the constraints, but one from another run may not.
                    is_typed = self._settings.points is None or params == baseline
                    inside[row] = params.keys() == space.parameters.keys() and (is_typed or space.allows(params))
                else:
                    inside[row] = params == baseline or params in space
        return inside


def _changed(plan: Plan, files: dict[str, str]) -> list[str]:
    return [name for name, digest in files.items() if hash_source(str(plan.directory / name)) != digest]


def _declared_now(present: Revision, outputs: Collection[str]) -> tuple[list[str], list[str]] | None:
    """Expands the study's globs again, and returns the build's files and the measurement's. None if that fails."""
    with contextlib.suppress(StudyError, OSError):
        recipe = recipe_for(present.plan, {}, outputs)
        return recipe.build_files, recipe.measure_files
    return None


def _require_valid_python(plan: Plan, changed: list[str]) -> None:
    """Refuses an edit with a Python syntax error, since a worker that cannot import the harness ends the run.

    The check is skipped if the study names another interpreter, whose syntax may differ from ours.
    """
    if plan.study.compile.python or plan.study.benchmark.python or plan.backend.external:
        return
    for name in changed:
        if name.endswith(".py") and (path := plan.directory / name).is_file():
            try:
                compile(path.read_bytes(), name, "exec", dont_inherit=True)
            except (SyntaxError, ValueError) as error:
                raise StudyError(f"{name} cannot be imported: {type(error).__name__}: {error}") from None
