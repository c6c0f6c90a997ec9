"""One finished run, set up to be measured again as it was then. Nothing is written in its folder."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from tuitune.engine.inputs.revision import MEASURING_VERSION, Revision, recipe_for
from tuitune.engine.jobs import REPEAT_TIMEOUT_FACTOR
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.cores import CorePlan
from tuitune.engine.local.host import Host
from tuitune.engine.local.pool import has_binary
from tuitune.engine.sweep.metrics import Metrics
from tuitune.model.candidate import Purpose, Status
from tuitune.model.errors import RunError
from tuitune.model.events import Ended
from tuitune.model.notices import Topic
from tuitune.model.table import Table
from tuitune.store.journal import read_result
from tuitune.store.run_directory import COPY_FOLDER, RunDirectory, attempt_folder
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.jobs import Job, Result, Task


class Contender:
    """Its methods raise RunError or InputError where the run cannot be measured here as it was."""

    def __init__(self, age: str, run: RunDirectory, table: Table, scratch: Path) -> None:
        self.age, self.table = age, table
        self._run, self._work_dir = run, scratch / "candidates"
        settings = run.read_settings()
        # The study's own folder has moved on since the old run, so each run's copy is what counts.
        shutil.copytree(run.path / COPY_FOLDER, scratch / COPY_FOLDER, symlinks=True)
        study = load_study(scratch / settings.copy_dir, settings.changes)
        if (python := study.benchmark.python) and "/" in python and not python.startswith(("/", "~")):
            python = os.path.normpath(run.path.resolve() / settings.study_dir / python)
        benchmark = replace(study.benchmark, python=python)
        self.plan = Plan(replace(study, benchmark=benchmark, compile=replace(study.compile, python=None)))
        self.recipe = recipe_for(self.plan, {}, table.facts.provenance.outputs())
        self._metrics = Metrics(table, self.plan.derived, self._result_of, lambda topic, text: None)
        self._jobs: dict[int, Job] = {}

    def open(self, cores: CorePlan, holder: str, notice: Callable[[Topic, str], None]) -> None:
        self._slot = BenchmarkSlot(Host(self._work_dir, cores, holder, notice), next(iter(cores.devices)))

    async def restart(self) -> None:
        await self._slot.close()
        await self._slot.prepare(self.recipe)

    async def close(self) -> None:
        await self._slot.close()

    async def measure(self, row: int) -> float:
        job = self._jobs.get(row) or self._jobs.setdefault(row, self._fetch(row))
        result = await self._result(job)
        self._require_same_files(row, result.read)
        if self._metrics.needs_profile(row, result):
            result.metrics |= (await self._result(replace(job, task=Task.PROFILE))).metrics
        if (value := self._metrics.objective_of(row, result)) is None:
            raise RunError(f"the {self.age} best gave no value for {self.table.ranked_by.name}")
        return value

    def files_read_by(self, row: int) -> dict[str, str]:
        """By the row's measurement in the run."""
        provenance, made_from = self.table.facts.provenance, self.table.made_from[row]
        read = provenance.files_of(replace(made_from, build=())) if made_from else {}
        return {name: digest for name, digest in read.items() if name not in provenance.rewritten["benchmark"]}

    @property
    def stored_settings(self) -> str:
        return self.table.facts.provenance.settings.get("benchmark", "")

    def has_its_settings(self) -> bool:
        """Whether the variables and programs that its measurements heeded are the same here, as far as is known."""
        facts = self.table.facts
        if not self.stored_settings or facts.about.timer_version not in (0, MEASURING_VERSION):
            return True
        here = Revision.of(self.plan, self.recipe, [], facts.provenance.output_edits)
        return here.settings["benchmark"] == self.stored_settings

    def _result_of(self, row: int) -> Ended:
        return read_result(self._run.journal, int(self.table.offset[row]))

    def _fetch(self, row: int) -> Job:
        """Copies the row's build, and describes its measurement."""
        table, stored = self.table, self._result_of(row)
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
            purpose=Purpose.FINALS,
        )
        if self.recipe.builds:
            if stored.built_outside:
                raise RunError(
                    f"the {self.age} best's build wrote outside its folder, so the run does not hold all of it"
                )
            if not has_binary(self._run.candidates, job, whole=False):
                raise RunError(
                    f"the {self.age} best's binary is gone from {self._run.candidates / job.folder}, or changed"
                )
            shutil.copytree(self._run.candidates / job.folder, self._work_dir / job.folder, symlinks=True)
        return job

    async def _result(self, job: Job) -> Result:
        if (result := await self._slot.run(job)).status is not Status.OK:
            raise RunError(f"the {self.age} best does not run here ({result.status}: {result.summary})")
        return result

    def _require_same_files(self, row: int, read: dict[str, str]) -> None:
        """A path that is written out in full leads past the run's copy, to today's file."""
        own = {name: digest for name, digest in self.files_read_by(row).items() if not name.startswith("/")}
        for name, digest in read.items():
            for stored in (each for each in own if name == each or (own[each] and name.endswith(f"/{each}"))):
                if digest != own[stored] and (name == stored or name not in self.files_read_by(row)):
                    raise RunError(f"the {self.age} best read {name}, which is not as it was in that run")
