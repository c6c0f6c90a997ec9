"""One shell command's state, shared between the lane that runs it and the viewer."""

import enum
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from tuitune.workers.child.capped import Capped

# This is long because a script compiles as well as measures.
DEFAULT_TIMEOUT_S = 600.0
OUTPUT_END_BYTES = 1 << 16


class JobState(enum.Enum):
    QUEUED = enum.auto()
    RUNNING = enum.auto()
    SUCCEEDED = enum.auto()
    FAILED = enum.auto()
    TIMED_OUT = enum.auto()
    CANCELLED = enum.auto()


@dataclass(eq=False)
class ShellJob:
    """Once it has been submitted, only the lane changes it, from a thread of its own."""

    command: str
    timeout_s: float
    on_output: Callable[[bytes], None] | None = None
    state: JobState = JobState.QUEUED
    # The run that is using a device, while this job is waiting for that device.
    waits_for: str = ""
    failure: str = ""
    output: Capped = field(default_factory=lambda: Capped(OUTPUT_END_BYTES))
    # On the monotonic clock.
    started_at: float | None = None
    ended_at: float | None = None

    @property
    def is_under_way(self) -> bool:
        return self.state in (JobState.QUEUED, JobState.RUNNING)

    @property
    def elapsed_s(self) -> float:
        return 0.0 if self.started_at is None else (self.ended_at or time.monotonic()) - self.started_at

    def end(self, state: JobState, failure: str = "") -> None:
        # Set the state last, so that another thread that sees it also sees the other fields.
        self.ended_at, self.failure, self.state = time.monotonic(), failure, state

    def forget_output(self) -> None:
        self.output = Capped(OUTPUT_END_BYTES)


class ShellLane(Protocol):
    """Runs commands in the order given, one at a time."""

    def submit(self, jobs: list[ShellJob]) -> None: ...

    def cancel(self, jobs: list[ShellJob]) -> None: ...

    def close(self) -> None:
        """Cancels what is left, and returns when all its processes have ended."""
