"""A slot that checks and times candidates on one of this machine's devices."""

import collections
import contextlib
import math
import os
import statistics
import time
from collections.abc import AsyncIterator

from msgspec.structs import replace

from tuitune.engine.local import blame
from tuitune.engine.local.host import Host
from tuitune.engine.slots.devices import within_grant
from tuitune.model import notices
from tuitune.model.candidate import Status
from tuitune.model.errors import InputError, RunError
from tuitune.model.events import SlotInfo
from tuitune.model.inputs import CHANGED
from tuitune.model.text import cause_of
from tuitune.store.device_lock import DeviceLock, Holder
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
        self._session = Session("benchmark", host.cores.for_threads or self._cores or host.cores.usable, device)
        self._lock: DeviceLock | None = None
        self._waited_at = 0.0
        self._last_was_ok = False
        # The best time on this device for each workload, since the study was last read.
        self._revision = -1
        self._leaders_s: dict[str, float] = {}
        # Whether to test with junk in the output. Once a kernel fails on junk, its output is always restored.
        self._tries_junk = True
        self._suspects: list[Job] = []
        # Causes of failure that also occurred in a new worker, so no earlier candidate is to blame for them.
        self._confirmed_causes: set[str] = set()
        # The last job, and those that had run before it in its process.
        self._recent_jobs: collections.deque[Job] = collections.deque(maxlen=blame.MAX_PREDECESSORS + 1)

    def device_for(self, recipe: Recipe) -> str:
        """The device's name in its SDK. Under a job scheduler, that may differ from the slot's name."""
        if self._cores or not recipe.device_env:
            return self._device
        try:
            granted = within_grant(self._host.cores.devices, recipe.device_env, {**os.environ, **recipe.benchmark.env})
        except InputError as error:
            raise RunError(str(error)) from None
        return granted[self._device]

    async def prepare(self, recipe: Recipe) -> Prepared:
        self._host.neighbours.begin()
        self._session.device = self.device_for(recipe)
        if self._cores and not recipe.shares_process:
            # With no device or SDK that could be missing, the compilers need not wait for this start.
            await self._session.start(recipe)
        else:
            await self._host.start(self._session, recipe)
        await self._host.measured_files.of_worker(self._session.held)
        return Prepared(self._host.facts() | self._session.facts)

    async def run(self, job: Job) -> Result:
        self._host.neighbours.begin()
        if job.recipe.revision != self._revision:
            self._revision, self._leaders_s = job.recipe.revision, {}
        leader_s = self._leaders_s.get(workload := repr(job.workload), 0.0)
        result = await self._host.attend(replace(job, leader_s=leader_s * job.may_give_up), self._run_fairly)
        # With no reference, the fastest may still turn out wrong when its outputs are compared.
        is_sound = result.status is Status.OK and (result.checked or not result.outputs)
        if job.task is Task.MEASURE and is_sound and result.samples_s and not job.traced:
            self._leaders_s[workload] = min(statistics.median(result.samples_s), leader_s or math.inf)
        elif result.status is Status.WRONG and job.known_s:
            # It may have been the leader.
            self._leaders_s.pop(workload, None)
        return result

    async def _run_fairly(self, job: Job) -> Result:
        result = await self._run_once(job)
        if result.disturbed or (self.had_company() and self._deserves_second_chance(job, result)):
            result = await self.run_alone(job, logged=True)
        elif self.had_company() and result.status is Status.WRONG and CHANGED not in result.read.values():
            result = await self._judge(job, result)
        if job.recipe.shares_process and result.unforeseen:
            self._confirmed_causes.add(cause_of(result.summary))
        if job.task is Task.MEASURE:
            result = self._host.unreported_wrongs.overrule(job, result)
        self._host.require_own_result(job, result)
        return result

    async def run_alone(self, job: Job, logged: bool) -> Result:
        # A fork that failed has already been ended, and a new fork costs far less than a new worker.
        if job.recipe.shares_process or self._last_was_ok:
            await self._session.close()
        return await self._run_once(job, logged)

    async def run_next(self, job: Job) -> Result:
        return await self._run_once(job, logged=False)

    def folders_to_keep(self) -> set[str]:
        """The folders of jobs that may be replayed to find which candidate caused a wrong answer."""
        return {job.folder for job in (*self._recent_jobs, *self._suspects)}

    def had_company(self) -> bool:
        return self._session.earlier_jobs > 0

    async def close(self) -> None:
        await self._session.close()
        if self._lock:
            self._lock.close()
        self._host.notice(notices.WAIT.about(self._device), "")

    def _deserves_second_chance(self, job: Job, result: Result) -> bool:
        """Whether an earlier candidate may have caused this failure. `blame` decides that for wrong answers."""
        if job.task is not Task.MEASURE or result.status in (Status.OK, Status.WRONG):
            return False
        if job.recipe.shares_process:
            return result.unforeseen and cause_of(result.summary) not in self._confirmed_causes
        return True

    async def _judge(self, job: Job, wrong: Result) -> Result:
        self._suspects = list(self._recent_jobs)[:-1]
        predecessors = [each for each in self._suspects if (self._host.work_dir / each.folder).is_dir()]
        unreported = self._host.unreported_wrongs
        unreported.add(job, wrong)
        try:
            judged = await blame.judge(job, wrong, predecessors, self, unreported)
        finally:
            self._suspects = []
        unreported.discard(job)
        return judged

    async def _run_once(self, job: Job, logged: bool = True) -> Result:
        host, session = self._host, self._session
        directory = host.work_dir / job.folder
        directory.mkdir(parents=True, exist_ok=True)
        if session.held.in_doubt():
            await session.close()
        session.device = self.device_for(job.recipe)
        await session.start(job.recipe)
        inputs = await host.inputs.load(job, directory, session)
        # Hashed before the job, since the user may edit them while it runs.
        await host.measured_files.of_worker(session.held)
        async with self._device_held(job.recipe):
            started_ns = time.time_ns()
            serial_core = self._cores if host.cores.for_threads and self._cores != host.cores.for_threads else ()
            result = await session.run(
                replace(job, tries_junk=self._tries_junk), directory, inputs, self._set_timing, logged, serial_core
            )
        if result.needs_cores:
            self._take_all_cores(job)
            return await self._run_once(job, logged)
        if result.failed_on_junk and self._tries_junk:
            self._tries_junk = False
            await session.close()
            return await self._run_once(job, logged)
        if not self.had_company():
            self._recent_jobs.clear()
        self._recent_jobs.append(job)
        self._last_was_ok = result.status is Status.OK
        result.read = await host.measured_files.of_job(job.recipe, result, session.held, started_ns)
        result.dependencies = []
        may_be_spoiled = job.recipe.shares_process and (result.unforeseen or result.status is Status.WRONG)
        if may_be_spoiled or any(result.read[name] == CHANGED for name in session.held.files):
            await session.close()
        return result

    def _take_all_cores(self, threaded: Job) -> None:
        """Times all later jobs on every usable core. The earlier kernels were serial, so their times stand."""
        host = self._host
        host.times_threads, self._cores = True, host.cores.for_threads
        host.neighbours.timing_cores = self._cores if host.cores.pauses_for_threads else []
        if self._lock:
            self._lock.close()
        self._lock = None
        host.notice(
            notices.THREADED,
            f"#{threaded.id} uses threads, so candidates are timed on {len(self._cores)} cores, and not on "
            f"{self._device} alone. To choose the cores, set 'benchmark.devices'.",
        )

    @contextlib.asynccontextmanager
    async def _device_held(self, recipe: Recipe) -> AsyncIterator[None]:
        host = self._host
        parts = [f"cpu{core}" for core in self._cores] or [f"{recipe.device_env or 'device'}={self._session.device}"]
        self._lock = self._lock or DeviceLock(parts, host.holder)
        async with host.turn_of(self._device), self._lock.held(self._say_waiting):
            if self._waited_at and time.monotonic() - self._waited_at > WAIT_NOTICE_S:
                host.notice(notices.WAIT.about(self._device), "")
            try:
                yield
            finally:
                self._set_timing(False)

    def _set_timing(self, timing: bool) -> None:
        self._host.set_timing(self._device, timing)

    def _say_waiting(self, holder: Holder) -> None:
        self._waited_at = time.monotonic()
        if holder.name and not holder.name.endswith(self._host.holder):
            doing = "holds while it is suspended. Continue or kill that run" if holder.is_suspended else "is using"
            text = f"Waiting for {self._device}, which {holder.name} {doing}."
            self._host.notice(notices.WAIT.about(self._device), text)
