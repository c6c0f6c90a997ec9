"""The base class of profilers. A profiler registers in the `tuitune.profilers` entry point group.

Both the runner and the workers import its module, as with a back end.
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

    # Calls the kernel once more, with fresh arguments.
    call: Callable[[], object]
    # Calls the kernel in the same way as the timing does.
    timer: Timer
    # Whether the kernel was timed on one core, and so uses no other threads.
    is_serial: bool


@dataclass
class Subject:
    candidate: Candidate
    backend: Backend
    # The time of one call in the sweep, or 0 if that is unknown.
    time_s: float
    # Whether the user asked to explain this candidate, so that details are wanted as well as metrics.
    in_depth: bool
    # A folder that is removed after the job.
    scratch: Path
    # For a profiler that `calls_kernel`: a context manager that loads the kernel and has sole use of the device.
    calls: Callable[[], AbstractContextManager[Calls]]
    # Runs `profile` again in a new process, given a command prefix such as `valgrind` and extra environment variables.
    under: Callable[[Sequence[str], Mapping[str, str]], Profile]
    # Whether this process was started by `under`.
    is_relaunched: bool = False


class Profiler(ABC):
    # Whether it runs in the benchmark lane. If not, it reads the build, in the compile lane.
    calls_kernel: ClassVar[bool] = True
    # How many times slower the kernel may run under this profiler. It extends the job's timeout.
    slowdown: ClassVar[float] = 1.0

    def why_not(self, backend: Backend, artifact: Path) -> str:
        """Called in the runner. Returns why the profiler does not apply to this candidate, or "" if it does."""
        if self.calls_kernel and (backend.external or not backend.takes_harness):
            return "the kernel runs in a program of its own, whose other work cannot be told from it"
        return ""

    @abstractmethod
    def profile(self, subject: Subject) -> Profile:
        """Called in a worker.

        If it cannot work on this machine, it raises UnavailableError and says what to install.
        """


class CpuProfiler(Profiler):
    def why_not(self, backend: Backend, artifact: Path) -> str:
        return super().why_not(backend, artifact) or ("the kernel runs on no CPU" if backend.default_devices else "")
