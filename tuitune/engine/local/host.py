"""What this machine's slots share: the cache, the inputs, and quiet while a core is timing."""

import asyncio
import platform
import re
import resource
import shutil
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from tuitune.engine.local.blame import UnreportedWrongs
from tuitune.engine.local.cores import CorePlan, move_own_threads
from tuitune.engine.local.measured_files import MeasuredFiles
from tuitune.engine.local.proof import FileProof
from tuitune.engine.local.stored_inputs import StoredInputs
from tuitune.engine.local.toolchain import Toolchain
from tuitune.model.candidate import FAILED
from tuitune.model.errors import RunError
from tuitune.model.notices import Topic
from tuitune.store.cache import CompileCache
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.jobs import Recipe, Result
from tuitune.workers.session import Session

NEARLY_FULL_BYTES = 1 << 26
_DISK_WORDS = "No space left on device|Disk quota exceeded|File too large|File size limit exceeded|SIGXFSZ"


class Host:
    def __init__(self, work_dir: Path, cores: CorePlan, holder: str, notice: Callable[[Topic, str], None]) -> None:
        """`holder` is how another run that waits for a device names this one."""
        self.work_dir = work_dir
        self.cores = cores
        self.holder = holder
        self.notice = notice
        self.cache = CompileCache()
        self.inputs = StoredInputs(work_dir / ".inputs")
        self.compilers: list[Session] = []
        self.toolchain: Toolchain | None = None
        self.proof = FileProof()
        self.unreported_wrongs = UnreportedWrongs()
        self.measured_files = MeasuredFiles(self.proof)
        # Whether a kernel has turned out to be threaded, so that timings now take `cores.for_threads`.
        self.times_threads = False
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
        pauses = self.cores.pauses_for_threads if self.times_threads else self.cores.pauses
        if not (pauses and self.cores.devices[device]) or timing == (device in self._timing):
            return
        self._timing = self._timing | {device} if timing else self._timing - {device}
        for session in self.compilers:
            session.set_paused(bool(self._timing))
        # Between timings, the runner's work belongs on the core that a compiler has just left.
        move_own_threads(self.cores.untimed if self._timing else self.cores.compile_cores)

    def clean(self) -> None:
        self.inputs.remove()

    def blame_disk(self, result: Result) -> Result:
        """A full disk is no failure of the candidate that meets it."""
        if result.status in FAILED and (said := re.search(_DISK_WORDS, result.trace)):
            folders = (self.work_dir, tempfile.gettempdir())
            full = any(shutil.disk_usage(folder).free < NEARLY_FULL_BYTES for folder in folders)
            limited = resource.getrlimit(resource.RLIMIT_FSIZE)[0] != resource.RLIM_INFINITY
            if full or limited or "quota" in said[0]:
                raise RunError(f"there is no room to write: {result.summary}")
        return result
