"""`Slot` and `Pool`: the interfaces between the dispatcher and the machines that run its jobs."""

from collections.abc import Collection
from typing import Protocol

from tuitune.model.errors import TuituneError
from tuitune.model.events import SlotInfo
from tuitune.model.notices import Topic
from tuitune.workers.jobs import Job, Prepared, Recipe, Result


class SlotLostError(TuituneError):
    """The slot's host went away, so its job has no result."""


class SlotRefusedError(SlotLostError):
    """The slot went away for a reason that cannot be its job's fault."""


class BinaryLostError(TuituneError):
    """The job's build is gone, or is for another kind of machine. It has to be built again."""


class Slot(Protocol):
    """Runs one job at a time. Cancelling a call stops its job. Raising RunError stops the whole run."""

    info: SlotInfo

    async def prepare(self, recipe: Recipe) -> Prepared:
        """Starts the worker."""

    async def run(self, job: Job) -> Result: ...

    async def close(self) -> None: ...


class PoolListener(Protocol):
    # The recipe of the study's current revision.
    recipe: Recipe

    def slot_added(self, slot: Slot) -> None: ...

    def slot_removed(self, slot: Slot) -> None:
        """The slot gets no more jobs, and is closed once its current job has ended."""

    def notice(self, topic: Topic, text: str = "") -> None: ...

    def fail(self, error: BaseException) -> None: ...


class Pool(Protocol):
    """Provides the slots, on this machine or on a cluster."""

    async def do_without_compiler(self, recipe: Recipe, read: Collection[str]) -> str:
        """Called before `open`. If the pool has no compiler, it returns why, and reuses the run's existing builds."""

    async def open(self, listener: PoolListener) -> None: ...

    def resize(self, compile_jobs: int) -> None: ...

    async def has_binary(self, job: Job, whole: bool) -> bool:
        """Whether the job's folder holds exactly the build `job.bundle`.

        Without `whole`, only the artifact is checked.
        """

    async def finalize(self, job: Job) -> Result:
        """Runs `job.command` in the job's folder, on the runner's host."""

    async def close(self) -> None:
        """Called after its slots have been closed."""
