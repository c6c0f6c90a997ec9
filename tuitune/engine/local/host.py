"""What this machine's slots share: the cache, the inputs, pausing for timings, and checks of the disk."""

import asyncio
import contextlib
import errno
import platform
import signal
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

from tuitune.engine.local.blame import UnreportedWrongs
from tuitune.engine.local.cores import CorePlan, move_own_threads
from tuitune.engine.local.measured_files import MeasuredFiles
from tuitune.engine.local.neighbours import Neighbours
from tuitune.engine.local.proof import FileProof
from tuitune.engine.local.shared_builds import SharedBuilds
from tuitune.engine.local.stored_inputs import StoredInputs
from tuitune.engine.local.toolchain import Toolchain
from tuitune.model.candidate import FAILED, Status
from tuitune.model.errors import RunError
from tuitune.model.notices import Topic
from tuitune.store.cache import CompileCache
from tuitune.store.room import Place, is_full, require_room, require_size_allowed
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.jobs import Job, Recipe, Result, Task
from tuitune.workers.session import Session

# Errors that a job can cause by what it does to its own folder.
_OF_AN_ODD_FOLDER = {
    *(errno.ENOENT, errno.EEXIST, errno.ENOTDIR, errno.EISDIR, errno.ENOTEMPTY),
    *(errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG),
}


class Host:
    def __init__(self, work_dir: Path, cores: CorePlan, holder: str, notice: Callable[[Topic, str], None]) -> None:
        """`holder` is this run's name, as shown to another run that waits for its device."""
        work_dir.parent.mkdir(parents=True, exist_ok=True)
        self._place = Place(work_dir.parent)
        self.work_dir = work_dir
        self.cores = cores
        self.holder = holder
        self.notice = notice
        self.cache = CompileCache()
        self.shared_builds = SharedBuilds()
        self.inputs = StoredInputs(work_dir / ".inputs")
        self.compilers: list[Session] = []
        self.toolchain: Toolchain | None = None
        self.proof = FileProof()
        self.unreported_wrongs = UnreportedWrongs()
        self.measured_files = MeasuredFiles(self.proof)
        # Whether a kernel has turned out to be threaded, so that timings now take `cores.for_threads`.
        self.times_threads = False
        # Held by each job on a device whose timings may pause the compilers.
        self._turns = {device: asyncio.Lock() for device, own in cores.devices.items() if own}
        self._timing: set[str] = set()
        self._is_others_turn = False
        self.neighbours = Neighbours(cores.compile_cores, holder, self._set_others_turn)
        self.neighbours.timing_cores = [
            core for own in cores.devices.values() for core in own if cores.pauses_for_threads
        ]
        # If this machine cannot build: the reason. The builds that are there are then taken as they are.
        self.no_compiler = ""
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
        """Starts a slot's first worker, which shows whether its toolchain or its device is available."""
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
        """Waits for the first workers, so that nothing compiles for a run that is about to be refused."""
        for started in list(self._starting):
            if problem := await asyncio.shield(started):
                raise problem

    def set_timing(self, device: str, timing: bool) -> None:
        pauses = self.cores.pauses_for_threads if self.times_threads else self.cores.pauses
        if not (pauses and self.cores.devices[device]) or timing == (device in self._timing):
            return
        self._timing = self._timing | {device} if timing else self._timing - {device}
        self._pause_compilers()
        # Between timings, the runner's work belongs on the core that a compiler has just left.
        move_own_threads(self.cores.untimed if self._timing else self.cores.compile_cores)

    def _set_others_turn(self, is_others_turn: bool) -> None:
        self._is_others_turn = is_others_turn
        self._pause_compilers()

    def _pause_compilers(self) -> None:
        for session in self.compilers:
            session.set_paused(bool(self._timing) or self._is_others_turn)

    def turn_of(self, device: str) -> contextlib.AbstractAsyncContextManager[None]:
        return self._turns.get(device) or contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def without_pauses(self) -> AsyncIterator[None]:
        """Lets compilers run without being paused. Timings wait until the block ends."""
        async with contextlib.AsyncExitStack() as held:
            for turn in self._turns.values():
                await held.enter_async_context(turn)
            self.neighbours.insisting += 1
            try:
                yield
            finally:
                self.neighbours.insisting -= 1

    def clean(self) -> None:
        self.neighbours.end()
        if not self._place.has_moved():
            self.inputs.remove()

    async def attend(self, job: Job, work: Callable[[Job], Awaitable[Result]]) -> Result:
        """An error in handling the job's folder is the job's result, unless the machine is at fault."""
        directory = self.work_dir / job.folder
        self._place.require_unmoved()
        try:
            return await work(job)
        except RunError:
            self._require_sound()
            raise
        except OSError as error:
            self._require_sound()
            if error.errno not in _OF_AN_ODD_FOLDER or not Path(str(error.filename)).is_relative_to(directory):
                raise
            status = Status.COMPILE_ERROR if job.task is Task.BUILD else Status.RUN_ERROR
            return Result(status=status, summary=f"Left its folder unusable: {error.strerror}", trace=str(error))

    def require_own_result(self, job: Job, result: Result) -> None:
        """Raises RunError if the machine, such as a full disk, may have caused the result."""
        if result.status in FAILED:
            self._require_sound()
            require_size_allowed(self.work_dir / job.folder, result.signal == signal.SIGXFSZ)
        elif job.task is Task.BUILD and is_full(self.work_dir):
            # A compiler may not notice that a full disk cut its output short.
            self._require_sound()

    def _require_sound(self) -> None:
        self._place.require_unmoved()
        for folder in (self.work_dir, Path(tempfile.gettempdir())):
            require_room(folder)
