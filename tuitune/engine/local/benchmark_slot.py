"""A slot that checks and times candidates on one of this machine's devices."""

import time

from tuitune.engine.local.host import Host
from tuitune.model.candidate import Status
from tuitune.model.events import SlotInfo
from tuitune.model.inputs import name_of
from tuitune.model.text import cause_of
from tuitune.store.hashing import hash_of
from tuitune.store.locks import DeviceLock
from tuitune.workers.jobs import Job, Prepared, Recipe, Result, Task
from tuitune.workers.session import Session

# Two runs that take turns wait often and briefly, so the notice stays until the waits have stopped.
WAIT_NOTICE_S = 2.0


class BenchmarkSlot:
    def __init__(self, host: Host, device: str) -> None:
        self.info = SlotInfo(device, "benchmark")
        self._host = host
        self._device = device
        self._cores = host.cores.devices[device]
        self._session = Session("benchmark", self._cores or host.cores.usable, device)
        self._lock: DeviceLock | None = None
        self._waited_at = 0.0
        # Causes of failure that a new worker has shown too, and so are the candidates' own.
        self._confirmed_causes: set[str] = set()

    async def prepare(self, recipe: Recipe) -> Prepared:
        if self._cores and not recipe.shares_process:
            # A core is always there and no SDK is loaded, so the compilers need not wait for this.
            await self._session.start(recipe)
        else:
            await self._host.start(self._session, recipe)
        return Prepared(self._host.facts() | self._session.facts)

    async def run(self, job: Job) -> Result:
        result, in_used_worker = await self._run_once(job)
        if in_used_worker and not job.recipe.shares_process and result.status is not Status.OK:
            return await self.run(job)
        if job.recipe.shares_process and (result.unforeseen or result.status is Status.WRONG):
            # It may have spoiled the worker, or have met one that an earlier candidate spoiled.
            await self._session.close()
            if in_used_worker and job.task is Task.MEASURE and cause_of(result.summary) not in self._confirmed_causes:
                return await self.run(job)
            if result.unforeseen:
                self._confirmed_causes.add(cause_of(result.summary))
        return self._host.blame_disk(result)

    async def close(self) -> None:
        await self._session.close()
        if self._lock:
            self._lock.close()
        self._host.notice(f"wait {self._device}", "")

    async def _run_once(self, job: Job) -> tuple[Result, bool]:
        host, recipe = self._host, job.recipe
        directory = host.work_dir / job.folder
        directory.mkdir(parents=True, exist_ok=True)
        inputs = host.inputs_dir / f"{hash_of(recipe.files, recipe.harness, recipe.benchmark, job.workload)}.pickle"
        await self._session.prepare_inputs(job, directory, inputs)
        parts = [f"cpu{core}" for core in self._cores] or [f"{recipe.device_env or 'device'}={self._device}"]
        self._lock = self._lock or DeviceLock(parts, host.holder)
        async with self._lock.held(self._say_waiting):
            if self._waited_at and time.monotonic() - self._waited_at > WAIT_NOTICE_S:
                host.notice(f"wait {self._device}", "")
            try:
                started_ns = time.time_ns()
                result = await self._session.run(job, directory, inputs, self._set_timing)
            finally:
                self._set_timing(False)
        names = [
            name_of(path, recipe.study_dir)
            for path in [*recipe.measure_files, *result.user_files, *result.dependencies]
        ]
        result.read = host.proof.digests(names, recipe.study_dir, started_ns)
        return result, self._session.earlier_jobs > 0

    def _set_timing(self, timing: bool) -> None:
        self._host.set_timing(self._device, timing)

    def _say_waiting(self, holder: str) -> None:
        self._waited_at = time.monotonic()
        if holder and holder != self._host.holder:
            self._host.notice(f"wait {self._device}", f"Waiting for {self._device}, which {holder} is timing on.")
