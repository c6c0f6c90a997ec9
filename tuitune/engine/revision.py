"""The study as it now stands, and what a change to it does to the rows."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.engine import study_link
from tuitune.engine.recorder import Recorder, now
from tuitune.model import events
from tuitune.model.candidate import UNDER_WAY, Failure, Purpose, Status
from tuitune.model.columns import Mask
from tuitune.model.table import Table
from tuitune.store.hashing import hash_of, hash_source
from tuitune.store.run_directory import RunSettings, attempt_folder
from tuitune.study.plan import Plan
from tuitune.study.schema import LaneSettings
from tuitune.study.shell import as_word
from tuitune.workers.jobs import Job, LaneRecipe, Recipe, Result, Task

RETIRED = Failure("study", "No longer in the study's space")
# 53 bits, which any JSON reader keeps exactly.
_KEY_HEX_DIGITS = 13


def retired_rows(table: Table) -> Mask:
    code = table.errors.code(RETIRED)
    retired: Mask = table.errors.codes[: table.size] == code
    return retired


class Revision:
    def __init__(self, recorder: Recorder, settings: RunSettings, plan: Plan) -> None:
        self.plan = plan
        self._recorder = recorder
        self._settings = settings
        study, backend, earlier = plan.study, plan.backend, recorder.table.facts.fingerprint
        named = plan.files()
        found = [name for name in (earlier.found if earlier else ()) if name not in named]
        files = {name: digest for name in [*named, *found] if (digest := self._hash(name))}
        self.recipe = recipe = recipe_for(plan, files)
        how = (study.backend, recipe.sampling, recipe.rtol, recipe.atol, recipe.device_env, recipe.harness)
        lanes = [(lane.python, lane.env) for lane in (study.compile, study.benchmark)]
        limits = [(lane.timeout_s, lane.memory_mb) for lane in (study.compile, study.benchmark)]
        chosen = _chosen_options(backend.options)
        self.fingerprint = events.Fingerprinted(
            files,
            hash_of(how, lanes, chosen),
            hash_of(limits),
            [name for name in found if name in files],
        )
        measuring = [
            study.harness,
            *backend.measuring_files(),
            *(name for name in found if name.endswith(".py")),
        ]
        options = {key: value for key, value in chosen.items() if key not in backend.build_options}
        self._harness_hash = hash_of(
            how, lanes[1], options, [files.get(os.path.normpath(name or "")) for name in measuring]
        )
        known = list(recorder.table.workloads)
        self.workloads = known + [workload for workload in study.workloads if workload not in known]
        # The journal's index of each of the study's workloads.
        self.indices = [self.workloads.index(workload) for workload in study.workloads]

    def changed_files(self) -> list[str]:
        """Those that differ from when the journal's results were made."""
        if (earlier := self._recorder.table.facts.fingerprint) is None:
            return []
        before, after = earlier.files, self.fingerprint.files
        changed = sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
        if earlier.settings != self.fingerprint.settings:
            changed.append(Path(self.plan.study.file or "the study").name)
        return changed

    def edited_files(self) -> list[str]:
        """Those that have changed since this revision was made."""
        return [name for name, digest in self.fingerprint.files.items() if self._hash(name) != digest]

    def adopt(self) -> None:
        """Records this revision, and queues the rows that it outdates."""
        recorder, table = self._recorder, self._recorder.table
        earlier, changed = table.facts.fingerprint, self.changed_files()
        study_link.update_copy(recorder.run, self._settings, self.plan, self.fingerprint.files)
        if changed:
            recorder.record(events.Outdated(changed))
            recorder.notice("stale", f"{', '.join(changed[:5])} changed: earlier rows are stale, and are queued again.")
        inside, ended = self._rows_in_space(), ~table.having(UNDER_WAY)
        retired = retired_rows(table)
        for row in np.flatnonzero(~inside & (~retired | table.column("stale"))).tolist():
            attempt = int(table.attempt[row]) + bool(ended[row] and not retired[row])
            recorder.record(events.Ended(id=row, attempt=attempt, status=Status.SKIPPED, at=now(), error=RETIRED))
        again = np.flatnonzero(inside & ended & (table.column("stale") | retired)).tolist()
        if earlier and earlier.limits != self.fingerprint.limits:
            by_memory = np.array(["(memory_mb)" in error.summary for error in table.errors.values] + [False])
            stopped = table.having([Status.TIMEOUT]) | by_memory[table.errors.codes[: table.size]]
            if limited := np.flatnonzero(stopped).tolist():
                recorder.record(events.Queued(limited, forced=True))
            again = sorted({*again, *limited})
        # A command that reported what the last objective needed was not timed.
        untimed = np.flatnonzero(table.having([Status.OK]) & np.isnan(table.column("time_s"))).tolist()
        if untimed and self.plan.needs_time and table.facts.about.objective != self.plan.study.select.objective:
            recorder.record(events.Queued(untimed, forced=True))
        if again:
            recorder.record(events.Queued(again))
        # Last, so that a runner killed before this point sees the change again.
        if earlier != self.fingerprint:
            recorder.record(self.fingerprint)

    def note_files(self, result: Result) -> None:
        """Adds the files that a job read, and that reading the source did not show."""
        known = self.fingerprint
        if new := [name for name in result.user_files if name not in known.files and self._hash(name)]:
            files = known.files | {name: self._hash(name) for name in new}
            self.fingerprint = events.Fingerprinted(files, known.settings, known.limits, [*known.found, *new])
            study_link.update_copy(self._recorder.run, self._settings, self.plan, files)
            self._recorder.record(self.fingerprint)

    def job(self, task: Task, row: int, built: Result | None = None, purpose: Purpose = Purpose.ATTEMPT) -> Job:
        table, study = self._recorder.table, self.plan.study
        lane = study.compile if task is Task.BUILD else study.benchmark
        params, workload = table.params_of(row), table.workloads[table.workload[row]]
        return Job(
            task=task,
            recipe=self.recipe,
            id=row,
            params=params,
            workload=workload,
            recorded=self.plan.recorded(workload, params),
            folder=attempt_folder(row, int(table.attempt[row])),
            timeout_s=table.facts.timeouts_s.get(row, lane.timeout_s),
            fresh=bool(table.forced[row]),
            bundle=built.bundle if built else None,
            purpose=purpose,
        )

    def key_of(self, row: int, built: Result) -> int:
        """Equal for candidates that would measure the same; 0 with no binary."""
        if built.binary is None:
            return 0
        workload = int(self._recorder.table.workload[row])
        return int(hash_of(built.binary, built.launch, workload, self._harness_hash)[:_KEY_HEX_DIGITS], 16) or 1

    def _hash(self, name: str) -> str:
        return hash_source(str(self.plan.directory / name))

    def _rows_in_space(self) -> Mask:
        table, plan = self._recorder.table, self.plan
        inside = np.zeros(table.size, np.bool_)
        for position, (index, space) in enumerate(zip(self.indices, plan.spaces, strict=True)):
            baseline = plan.baseline_for(position)
            for row in np.flatnonzero(table.column("workload") == index).tolist():
                params = table.params_of(row)
                if table.manual[row]:
                    # A point that the user typed may break the constraints, and one from another run may not.
                    is_typed = self._settings.points is None or params == baseline
                    inside[row] = params.keys() == space.parameters.keys() and (is_typed or space.allows(params))
                else:
                    inside[row] = params == baseline or params in space
        return inside


def _chosen_options(options: Any) -> dict[str, Any]:
    """Without the defaults, so that an option which a later release adds outdates no stored run."""
    values = dataclasses.asdict(options)
    for each in dataclasses.fields(options):
        default = each.default if each.default_factory is dataclasses.MISSING else each.default_factory()
        if values[each.name] == default:
            del values[each.name]
    return values


def recipe_for(plan: Plan, files: dict[str, str]) -> Recipe:
    study, backend = plan.study, plan.backend

    def lane(settings: LaneSettings) -> LaneRecipe:
        env = {name: as_word(value) for name, value in settings.env.items()}
        python = settings.python and plan.interpreter(settings.python)
        return LaneRecipe(python, env, settings.memory_mb, settings.startup_timeout_s)

    return Recipe(
        backend=study.backend,
        options=dataclasses.asdict(backend.options),
        study_dir=str(plan.directory),
        files=files,
        build_files=sorted(set(backend.files())),
        measure_files=sorted({*backend.measuring_files(), *filter(None, [study.harness])}),
        harness=study.harness,
        rtol=study.check.rtol,
        atol=study.check.atol,
        sampling={key: getattr(study.benchmark, key) for key in ("warmup", "iterations", "sample_time_s", "reset")},
        needs_time=plan.needs_time,
        device_env=study.benchmark.device_env or backend.device_env,
        compile=lane(study.compile),
        benchmark=lane(study.benchmark),
        builds=backend.builds,
        cacheable=backend.cacheable,
        artifact_name=backend.artifact_name,
        shares_process=not (backend.forks or backend.external),
    )
