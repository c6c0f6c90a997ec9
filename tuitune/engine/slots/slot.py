"""The seam between the dispatcher and wherever its jobs run."""

from collections.abc import Collection
from typing import Protocol

from tuitune.model.errors import TuituneError
from tuitune.model.events import SlotInfo
from tuitune.model.notices import Topic
from tuitune.workers.jobs import Job, Prepared, Recipe, Result


class SlotLostError(TuituneError):
    """The slot's host went away, so nothing is known of its job."""


class SlotRefusedError(SlotLostError):
    """The slot went away for a reason that cannot be its job's fault."""


class BinaryLostError(TuituneError):
    """The job's build is gone, or is for another kind of machine. It has to be built again."""


class Slot(Protocol):
    """Runs one job at a time. Cancelling a call ends its work. RunError stops the run."""

    info: SlotInfo

    async def prepare(self, recipe: Recipe) -> Prepared:
        """Starts the worker."""

    async def run(self, job: Job) -> Result: ...

    async def close(self) -> None: ...


class PoolListener(Protocol):
    # Of the study as it now stands.
    recipe: Recipe

    def slot_added(self, slot: Slot) -> None: ...

    def slot_removed(self, slot: Slot) -> None:
        """It gets no more jobs, and is closed once it has ended the one in hand."""

    def notice(self, topic: Topic, text: str = "") -> None: ...

    def fail(self, error: BaseException) -> None: ...


class Pool(Protocol):
    """Where slots come from."""

    async def do_without_compiler(self, recipe: Recipe, read: Collection[str]) -> str:
        """Before `open`. If it has none, it says why, and will take the run's builds as they are."""

    async def open(self, listener: PoolListener) -> None: ...

    def resize(self, compile_jobs: int) -> None: ...

    async def has_binary(self, job: Job, whole: bool) -> bool:
        """Whether the job's folder holds the very build that `job.bundle` names: all of it, or else its artifact."""

    async def finalize(self, job: Job) -> Result:
        """Runs `job.command` in the job's folder, on the runner's host."""

    async def close(self) -> None:
        """Called after its slots have been closed."""
