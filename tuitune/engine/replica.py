"""A copy of a finished run in a scratch folder, for running its candidates again exactly as they were."""

import os
import shutil
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from tuitune.engine.inputs.revision import recipe_for
from tuitune.engine.jobs import REPEAT_TIMEOUT_FACTOR
from tuitune.engine.local.pool import has_binary
from tuitune.model.candidate import Purpose
from tuitune.model.errors import RunError
from tuitune.model.events import Ended
from tuitune.model.table import Table
from tuitune.store.journal import read_result
from tuitune.store.run_directory import COPY_FOLDER, RunDirectory, attempt_folder
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.study.schema import LaneSettings
from tuitune.workers.jobs import Job, Task

Settings = TypeVar("Settings", bound=LaneSettings)


class Replica:
    def __init__(self, run: RunDirectory, table: Table, scratch: Path, purpose: Purpose) -> None:
        """Raises InputError or OSError if the run's copy of its study cannot be used here."""
        self.table, self.work_dir = table, scratch / "candidates"
        self._run, self._purpose, settings = run, purpose, run.read_settings()

        def from_the_original(lane: Settings) -> Settings:
            """Resolves a relative interpreter path from the original study folder, since a run does not copy it."""
            if not lane.python or "/" not in lane.python or lane.python.startswith(("/", "~")):
                return lane
            return replace(lane, python=os.path.normpath(run.path.resolve() / settings.study_dir / lane.python))

        # Use the run's copy of the study, since the original may have been edited since.
        shutil.copytree(run.path / COPY_FOLDER, scratch / COPY_FOLDER, symlinks=True)
        study = load_study(scratch / settings.copy_dir, settings.changes)
        self.plan = Plan(
            replace(study, compile=from_the_original(study.compile), benchmark=from_the_original(study.benchmark))
        )
        self.recipe = recipe_for(self.plan, {}, table.facts.provenance.outputs())
        self._jobs: dict[int, Job] = {}

    def result_of(self, row: int) -> Ended:
        return read_result(self._run.journal, int(self.table.offset[row]))

    def job_of(self, row: int) -> Job:
        """Copies the row's build to `work_dir`, and returns a job that measures it. Raises RunError if it is gone."""
        if row not in self._jobs:
            self._jobs[row] = self._fetch(row)
        return self._jobs[row]

    def _fetch(self, row: int) -> Job:
        table, stored = self.table, self.result_of(row)
        params, workload = table.params_of(row), table.workloads[table.workload[row]]
        limit_s = table.facts.timeouts_s.get(row, self.plan.study.benchmark.timeout_s)
        job = Job(
            task=Task.MEASURE,
            recipe=self.recipe,
            id=row,
            params=params,
            workload=workload,
            recorded=self.plan.recorded(workload, params),
            folder=attempt_folder(row, stored.built_in or stored.attempt),
            timeout_s=REPEAT_TIMEOUT_FACTOR * limit_s,
            sampling_limit_s=limit_s,
            bundle=stored.bundle,
            purpose=self._purpose,
        )
        if self.recipe.builds:
            if stored.built_outside:
                raise RunError(
                    f"the build of #{row} wrote outside its folder, so {self._run.path} does not hold all of it"
                )
            if not has_binary(self._run.candidates, job, whole=False):
                is_pruned = self.plan.study.compile.keep != "all"
                why = ". 'compile.keep' holds on to the leaders' only" if is_pruned else ", or changed"
                raise RunError(f"the binary is gone from {self._run.candidates / job.folder}{why}")
            shutil.copytree(self._run.candidates / job.folder, self.work_dir / job.folder, symlinks=True)
        return job
