"""This machine's slots, and what they share: the cache, the inputs, and quiet while a core is timing."""

import asyncio
import platform
import re
import resource
import shutil
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from tuitune.engine import builds
from tuitune.engine.cores import CorePlan, move_own_threads
from tuitune.model.candidate import FAILED, Status
from tuitune.model.errors import RunError
from tuitune.model.events import SlotInfo
from tuitune.model.text import cause_of
from tuitune.store.cache import CompileCache
from tuitune.store.hashing import hash_of
from tuitune.store.locks import DeviceLock
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.jobs import Job, Recipe, Result
from tuitune.workers.session import Session

NEARLY_FULL_BYTES = 1 << 26
# Two runs that take turns wait often and briefly, so the notice stays until the waits have stopped.
WAIT_NOTICE_S = 2.0
_DISK_WORDS = "No space left on device|Disk quota exceeded|File too large|File size limit exceeded|SIGXFSZ"


class Host:
    def __init__(self, work_dir: Path, cores: CorePlan, holder: str, notice: Callable[[str, str], None]) -> None:
        """`holder` is how another run that waits for a device names this one."""
        self.work_dir = work_dir
        self.cores = cores
        self.holder = holder
        self.notice = notice
        self.cache = CompileCache()
        self.inputs_dir = work_dir / ".inputs"
        self.compilers: list[Session] = []
        self.toolchain: tuple[Recipe, dict[str, str]] | None = None
        self._timing: set[str] = set()
        self._starting: list[asyncio.Future[RunError | None]] = []
        self.clean()

    def facts(self) -> dict[str, str]:
        return {
            "host": platform.node(),
            "system": f"{platform.system()} {platform.release()} {platform.machine()}",
            "cpu": cpu_identity(),
            "cores": str(len(self.cores.usable)),
            "isolation": self.cores.isolation,
            "tuitune": version("tuitune"),
        }

    async def start(self, session: Session, recipe: Recipe) -> None:
        """A slot's first start, which shows whether its toolchain or its device is there."""
        self._starting.append(started := asyncio.get_running_loop().create_future())
        problem = None
        try:
            await session.start(recipe)
        except RunError as error:
            problem = error
            raise
        finally:
            self._starting.remove(started)
            started.set_result(problem)

    async def await_starts(self) -> None:
        """Nothing compiles for a run that is about to be refused."""
        for started in list(self._starting):
            if problem := await asyncio.shield(started):
                raise problem

    def set_timing(self, device: str, timing: bool) -> None:
        if not (self.cores.pauses and self.cores.devices[device]) or timing == (device in self._timing):
            return
        self._timing = self._timing | {device} if timing else self._timing - {device}
        for session in self.compilers:
            session.set_paused(bool(self._timing))
        # Between timings, the runner's work belongs on the core that a compiler has just left.
        move_own_threads(self.cores.untimed if self._timing else self.cores.compile_cores)

    def clean(self) -> None:
        shutil.rmtree(self.inputs_dir, ignore_errors=True)

    def blame_disk(self, result: Result) -> Result:
        """A full disk is no failure of the candidate that meets it."""
        if result.status in FAILED and (said := re.search(_DISK_WORDS, result.trace)):
            folders = (self.work_dir, tempfile.gettempdir())
            full = any(shutil.disk_usage(folder).free < NEARLY_FULL_BYTES for folder in folders)
            limited = resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
            if full or limited or "quota" in said[0]:
                raise RunError(f"there is no room to write: {result.summary}")
        return result


class CompileSlot:
    def __init__(self, host: Host, name: str) -> None:
        self.info = SlotInfo(name, "compile")
        self._host = host
        self._session = Session("compile", host.cores.compile_cores)
        host.compilers.append(self._session)

    async def prepare(self, recipe: Recipe) -> dict[str, str]:
        await self._host.start(self._session, recipe)
        self._host.toolchain = recipe, self._session.facts
        return self._host.facts() | self._session.facts

    async def run(self, job: Job) -> Result:
        host = self._host
        await host.await_starts()
        # The cache's key needs the toolchain, which one worker can tell for all.
        if host.toolchain is None or host.toolchain[0] != job.recipe:
            await self.prepare(job.recipe)
        assert host.toolchain is not None
        directory = host.work_dir / job.folder
        result = await builds.build(job, directory, self._session, host.toolchain[1], host.cache)
        host.notice("cache", host.cache.problem)
        return host.blame_disk(result)

    async def close(self) -> None:
        await self._session.close()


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

    async def prepare(self, recipe: Recipe) -> dict[str, str]:
        if self._cores and not recipe.shares_process:
            # A core is always there and no SDK is loaded, so the compilers need not wait for this.
            await self._session.start(recipe)
        else:
            await self._host.start(self._session, recipe)
        return self._host.facts() | self._session.facts

    async def run(self, job: Job) -> Result:
        result, in_used_worker = await self._run_once(job)
        if result.suspect:
            return await self.run(job)
        if job.recipe.shares_process and (result.unforeseen or result.status is Status.WRONG):
            # It may have spoiled the worker, or have met one that an earlier candidate spoiled.
            await self._session.close()
            if in_used_worker and job.task == "measure" and cause_of(result.summary) not in self._confirmed_causes:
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
        used = self._session.uses > 0
        parts = [f"cpu{core}" for core in self._cores] or [f"{recipe.device_env or 'device'}={self._device}"]
        self._lock = self._lock or DeviceLock(parts, host.holder)
        async with self._lock.held(self._say_waiting):
            if self._waited_at and time.monotonic() - self._waited_at > WAIT_NOTICE_S:
                host.notice(f"wait {self._device}", "")
            try:
                return await self._session.run(job, directory, inputs, self._set_timing), used
            finally:
                self._set_timing(False)

    def _set_timing(self, timing: bool) -> None:
        self._host.set_timing(self._device, timing)

    def _say_waiting(self, holder: str) -> None:
        self._waited_at = time.monotonic()
        if holder and holder != self._host.holder:
            self._host.notice(f"wait {self._device}", f"Waiting for {self._device}, which {holder} is timing on.")
