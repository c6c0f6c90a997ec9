"""The seam for a profiler, which registers in the `tuitune.profilers` entry point group.

Its module is imported by the runner and by the workers, as a back end's is.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tuitune.model.profile import Profile
from tuitune.workers.child.backend import Backend, Candidate, Timer


@dataclass
class Calls:
    """A candidate that is loaded, with the harness's arguments, and has been called once."""

    # One more call, on fresh arguments.
    call: Callable[[], object]
    # Makes calls as the timing does.
    timer: Timer
    # Whether it was timed on one core, so that no other thread works for it.
    is_serial: bool


@dataclass
class Subject:
    candidate: Candidate
    backend: Backend
    # One call, in the sweep. 0 if that is not known.
    time_s: float
    # Whether the candidate is to be explained, and so is worth more than its metrics.
    in_depth: bool
    # A folder that is removed after the job.
    scratch: Path
    # For a profiler that `calls_kernel`. It has the device to itself within this context.
    calls: Callable[[], AbstractContextManager[Calls]]
    # Runs `profile` again in a new process, after these words and with these further variables.
    under: Callable[[Sequence[str], Mapping[str, str]], Profile]
    # Whether this is such a process.
    is_relaunched: bool = False


class Profiler(ABC):
    # Whether it runs in the benchmark lane. If not, it reads the build, in the compile lane.
    calls_kernel: ClassVar[bool] = True
    # How many times longer than the kernel's calls its job may take.
    slowdown: ClassVar[float] = 1.0

    def why_not(self, backend: Backend, artifact: Path) -> str:
        """In the runner: why it does not apply to this candidate, or nothing."""
        if self.calls_kernel and (backend.external or not backend.takes_harness):
            return "the kernel runs in a program of its own, whose other work cannot be told from it"
        return ""

    @abstractmethod
    def profile(self, subject: Subject) -> Profile:
        """In a worker. Raises UnavailableError, with what to install, if it cannot work on this machine."""


class CpuProfiler(Profiler):
    def why_not(self, backend: Backend, artifact: Path) -> str:
        return super().why_not(backend, artifact) or ("the kernel runs on no CPU" if backend.default_devices else "")
