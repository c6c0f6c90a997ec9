"""The slots of a run on one machine."""

import asyncio
import os
from collections.abc import Collection
from pathlib import Path

from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.cores import CorePlan, cgroup_cpu_limit, move_own_threads, plan_cores, usable_cores
from tuitune.engine.local.host import Host
from tuitune.engine.local.prebuilt import why_no_compiler
from tuitune.engine.slots.slot import PoolListener
from tuitune.store.cache import is_intact
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.study.document import mistakes_in
from tuitune.study.plan import Plan
from tuitune.workers.finalize import run_finalize
from tuitune.workers.jobs import Job, Recipe, Result


def cores_for(plan: Plan, settings: RunSettings) -> CorePlan:
    benchmark = plan.study.benchmark
    devices = [str(device) for device in benchmark.devices] or list(plan.backend.default_devices) or None
    with mistakes_in(plan.label):
        return plan_cores(
            [] if settings.compile_only else devices, benchmark.isolation, usable_cores(), cgroup_cpu_limit()
        )


def has_binary(work_dir: Path, job: Job, whole: bool) -> bool:
    directory = work_dir / job.folder
    # There is no hash of a build that left nothing, or of one from format 1.
    if job.bundle is None:
        return directory.is_dir()
    return is_intact(directory, job.bundle, None if whole else job.recipe.artifact_name)


class LocalPool:
    def __init__(self, run: RunDirectory, plan: Plan, settings: RunSettings) -> None:
        self._path: Path = run.path.resolve()
        self._lock = run.lock
        self._work_dir = run.candidates.resolve()
        self._cores = cores_for(plan, settings)
        self._jobs = settings.compile_jobs or plan.study.compile.jobs or self._cores.compile_jobs
        self._compile_slots: list[CompileSlot] = []
        self._made = 0
        self._host: Host | None = None
        self._no_compiler = ""

    async def do_without_compiler(self, recipe: Recipe, read: Collection[str]) -> str:
        self._no_compiler = await why_no_compiler(recipe, read, self._cores.compile_cores)
        return self._no_compiler

    async def open(self, listener: PoolListener) -> None:
        self._listener = listener
        self._host = Host(self._work_dir, self._cores, f"{self._path} (pid {os.getpid()})", listener.notice)
        self._host.no_compiler = self._no_compiler
        move_own_threads(self._cores.compile_cores)
        for device in self._cores.devices:
            listener.slot_added(BenchmarkSlot(self._host, device))
        self.resize(self._jobs)

    def resize(self, compile_jobs: int) -> None:
        self._jobs = compile_jobs
        while self._host and len(self._compile_slots) < compile_jobs:
            self._made += 1
            self._compile_slots.append(CompileSlot(self._host, f"c{self._made}"))
            self._listener.slot_added(self._compile_slots[-1])
        while len(self._compile_slots) > compile_jobs:
            self._listener.slot_removed(self._compile_slots.pop())

    async def has_binary(self, job: Job, whole: bool) -> bool:
        return await asyncio.to_thread(has_binary, self._work_dir, job, whole)

    async def finalize(self, job: Job) -> Result:
        return await run_finalize(job.command, job, self._work_dir / job.folder, self._cores.usable)

    async def close(self) -> None:
        if self._host:
            self._host.neighbours.end()
        if self._host and not self._lock.is_lost():
            self._host.clean()
        move_own_threads(self._cores.usable)
