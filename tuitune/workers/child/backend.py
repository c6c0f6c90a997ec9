"""The base classes of a back end, which defines only how to build a candidate and how to load and call it.

A back end registers in the `tuitune.backends` entry point group. Both the runner and the workers import its module, so
it must import an SDK only inside the methods that workers call.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from tuitune.model.crash import Located, Stack
from tuitune.model.errors import Skip as Skip
from tuitune.model.errors import StudyError
from tuitune.model.profile import Remark

Arguments = dict[str, Any]
# The ELF `e_machine` values of NVIDIA's, AMD's and Intel's GPUs.
_GPU_MACHINES = (190, 224, 205)


class UnavailableError(Exception):
    """The toolchain, the device or the harness cannot work at all. This stops the run."""


class CandidateError(Exception):
    """A candidate failed for the reason in `summary`, and the worker is still usable.

    Any other exception in the benchmark lane may have left the device unusable, so the worker is then replaced.
    `repeatable` means that the same build would fail the same way, so the failure may be cached. `status` overrides the
    lane's default failure status.
    """

    # The signal that killed the tool, if one did.
    signal = 0
    # Whether the summary is just a line of a tool's output, so that a log file of the tool may give a better one.
    is_quoted = False
    # Whether the kernel reported its own time despite the failure.
    reported_time = False

    def __init__(self, summary: str, *, trace: str = "", repeatable: bool = False, status: str = "") -> None:
        super().__init__(summary)
        self.trace = trace
        self.repeatable = repeatable
        self.status = status


class WrongError(CandidateError):
    """The outputs are not what they should be."""


@dataclass
class Candidate:
    id: int
    params: dict[str, Any]
    workload: dict[str, Any]
    # The attempt's own folder. Files that `build` leaves in it are available to `load`, on any host.
    directory: Path
    # The file to build, in `directory`.
    artifact: Path
    device: str = ""
    # This point's entry in the back end's `recording`.
    recorded: dict[str, Any] = field(default_factory=dict)
    # The files that the job read, besides the study's own. Include a missing path if creating it would change the
    # result. Files read by a build's programs are added automatically: see `Backend.tracing`.
    dependencies: list[str] = field(default_factory=list)
    # The files outside `directory` that the job wrote and left behind.
    written: list[str] = field(default_factory=list)
    # The `written` files that the job only appended to, such as logs. The cache ignores later changes to them.
    appended: list[str] = field(default_factory=list)
    # Whether `dependencies` is known to be complete. If not, the build is not cached.
    knows_dependencies: bool = True
    # Whether to trace which files a measurement writes. Tracing spoils its timing.
    traced: bool = False


@dataclass
class Built:
    metrics: dict[str, float] = field(default_factory=dict)
    # Anything besides the build's files and the workload that affects how the kernel runs, such as a grid size.
    # Candidates with the same files, workload and launch are measured once.
    launch: str = ""


@dataclass
class Report:
    """A kernel's own report of its measurement. If `samples_s` is None, tuitune times the kernel itself."""

    samples_s: list[float] | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    checked: bool = False


class Memory(NamedTuple):
    """A range of memory that holds one or more arguments."""

    address: int
    size_bytes: int
    # The address of the saved bytes that are copied back before each timed call, or None if no restore is needed.
    restored_from: int | None

    def holds(self, address: int) -> bool:
        return self.address <= address <= self.address + self.size_bytes


class Window(NamedTuple):
    """The calls that start and stop a profiler's counting. Each is a C function's address and its integer arguments."""

    start: tuple[int, ...]
    stop: tuple[int, ...]


class MachineCode(NamedTuple):
    """A candidate's code for a CPU, as a profiler reads it."""

    # An ELF file.
    binary: Path
    # The name of the kernel's function. Empty if the whole file is the kernel.
    entry: str = ""
    remarks: Sequence[Remark] = ()
    # Why the remarks are missing, if the compiler normally gives them.
    note: str = ""


class Timer(ABC):
    """Times a kernel's calls, excluding the time to restore arguments and flush caches before each."""

    # Whether the loop runs no Python code between calls.
    is_native = False
    # Whether it can time several calls in one batch.
    batches = True
    # Below this, the timer's overhead is a large part of the time. A call from Python costs a few hundred nanoseconds.
    shortest_s = 2e-6

    @abstractmethod
    def time(self, calls: int) -> float: ...

    @abstractmethod
    def call_within(self, window: Window, calls: int, idle: bool) -> None:
        """Makes the calls as `time` does, with the window open only around them.

        If `idle`, it skips the kernel itself.
        """


class Kernel:
    """A loaded candidate, bound to its arguments. A device's back end overrides what differs."""

    # Whether the first call may be the measurement itself: see `report`.
    self_timed = False
    # Whether it is known to see new values in the argument arrays after `upload`, rather than using an earlier copy.
    uses_arguments = False

    def __init__(self, call: Callable[[], Any], timed: Callable[[], Any] | None = None) -> None:
        """`timed` replaces `call` in the timing loop. Pass it if `call` also fetches or converts the result."""
        self.call = call
        self._timed = timed or call

    def download(self) -> None:
        """Copies the device's buffers into the argument arrays."""

    def upload(self) -> None:
        """Copies the argument arrays, which were just restored, to the device."""

    def time(self, calls: int) -> float:
        """Makes `calls` calls, and returns their total time in seconds."""
        call, clock = self._timed, _clock
        started = clock()
        for _ in repeat(None, calls):
            call()
        return clock() - started

    def plain_call(self) -> Callable[[], Any] | None:
        """Returns a function that does only the timed work and returns the result, if wall-clock time suits it."""
        return None

    def native_timer(self, memory: Sequence[Memory], cold: bool) -> Timer | None:
        """Returns a timer to use instead of `time`, if any. If `cold`, it flushes the caches before each call."""
        return None

    def bound_to(self, arguments: Arguments) -> Kernel | None:
        """Returns the same loaded code bound to other arguments, if it accepts any shapes and scalars.

        The caller does not close the returned kernel.
        """
        return None

    def report(self) -> Report:
        """Returns what the first call reported about itself."""
        return Report()

    def profile(self) -> dict[str, float]:
        """Returns the device's own metrics. It is called outside the timing, if the back end sets `profiles`."""
        return {}

    def close(self) -> None:
        """Frees what the kernel holds on the device."""


_clock = time.perf_counter


class Backend(ABC):
    # A dataclass: the keys of the back end's table in the study.
    Options: ClassVar[type]
    # The options whose only effect is on the artifact. Changing any other option makes measurements stale.
    build_options: Sequence[str] = ()
    artifact_name = "artifact"
    # The files that a build leaves only for people to read. They are ignored when looking for duplicates.
    notes: ClassVar[Sequence[str]] = ()
    takes_harness = True
    # Whether `load` and the calls run in a fork of the worker, so that no candidate can harm the worker. A back end
    # that keeps a device session cannot fork, so its worker is checked after each candidate instead.
    forks = False
    # Whether the kernel runs in a program of its own, and so cannot harm the worker either.
    external = False
    # Whether there is a compile step.
    builds = True
    # Whether the study's files, `Candidate.dependencies` and `toolchain` cover all that a build reads.
    cacheable = True
    # Which child programs have their file reads traced: those of `toolchain` and `build`, only of `build`, or none.
    tracing: ClassVar[Literal["all", "builds", "none"]] = "all"
    # The environment variables that the back end itself reads, if child programs do all of the build. None if any
    # variable may matter, as with a compiler that runs inside the worker.
    variables: ClassVar[Sequence[str] | None] = None
    # Whether there can be metrics beyond `metric_names`.
    reports_any_metric = False
    profiles = False
    # Whether it has `build_sanitized`.
    sanitizes = False
    # The devices to use if the study names none. Empty means one CPU core.
    default_devices: Sequence[str] = ()
    # The variable that tells the SDK which device to use, unless the study names another.
    device_env: str | None = None
    # For a back end whose space is a set of recorded rows: the function, as "module:name", that takes the back end and
    # returns its `Recording`. It is given by name, since only the runner may import it.
    recording: str | None = None
    # Set by the worker: the names in `compile.without`, which are hidden from the candidate during a build.
    without: Sequence[str] = ()
    # Set by the worker: whether the study's objective needs a time.
    needs_time = True
    # Set by the worker, for a compiler that needs shapes and types: a function that returns the harness's arguments for
    # a workload, with every array filled with zeros.
    blank_arguments: Callable[[dict[str, Any]], Arguments]

    def __init__(self, options: Any, study_dir: Path) -> None:
        self.options = options
        self.study_dir = study_dir

    # These methods run in the runner, where no SDK may be imported. They raise StudyError.

    def files(self) -> list[str]:
        """Returns the user's files that the back end reads, as paths relative to `study_dir`."""
        return []

    def measuring_files(self) -> list[str]:
        """Returns those of `files` that can change a measurement even if the artifact stays the same."""
        return []

    def validate(self, names: Sequence[str]) -> None:  # noqa: B027
        """Checks the options against the names of the parameters and the workload's keys."""

    def validate_values(self, names: Sequence[str], parameters: Mapping[str, Sequence[Any]]) -> None:  # noqa: B027
        """Checks the options against the parameters' values.

        Iterate only over a `list`: other sequences can be huge.
        """

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        """Returns the compiler flags, with `${expression}` for each value. `best` prints those that use a parameter."""
        return ()

    def needs_to_build(self, name: str, names: Sequence[str]) -> bool:
        """Whether a build uses `name`, which therefore cannot be in `compile.without`."""
        try:
            self.validate([each for each in names if each != name])
        except StudyError:
            return True
        return False

    def loads_with(self, name: str, names: Sequence[str]) -> bool:
        """Whether `load` may make use of this parameter."""
        return True

    def metric_names(self) -> Sequence[str]:
        return ()

    def has_machine_code(self, artifact: Path) -> bool:
        """Whether a build holds code for a CPU, which `machine_code` can give."""
        if self.default_devices or not artifact.is_file():
            return False
        with artifact.open("rb") as file:
            header = file.read(20)
        return header.startswith(b"\x7fELF") and int.from_bytes(header[18:], "little") not in _GPU_MACHINES

    # These methods run in a compile worker, with `study_dir` as the working directory.

    def toolchain(self) -> dict[str, str]:
        """Called once in each worker. Returns facts that identify the compiler, for the journal and the cache's key."""
        return {}

    def build(self, candidate: Candidate) -> Built:
        return Built()

    def locate(self, candidate: Candidate, stacks: Sequence[Stack]) -> Located:
        """If it `forks`: adds source lines to the stacks of a built candidate that crashed or hung."""
        return Located(stacks)

    def machine_code(self, candidate: Candidate, scratch: Path, in_depth: bool) -> MachineCode:
        """Returns a built candidate's code.

        If `in_depth`, it adds source lines and remarks, which may need a compile.
        """
        return MachineCode(candidate.artifact)

    def build_sanitized(self, candidate: Candidate) -> dict[str, str]:
        """As `build`, with the sanitizers. Returns the environment variables that a worker needs to load it."""
        raise CandidateError("this back end cannot build with them.")

    # These methods run in a benchmark worker, with `study_dir` as the working directory.

    def open(self, device: str) -> dict[str, str]:
        """Called once in each worker, to start the device's session. Returns facts that identify the device."""
        return {}

    def has_unloaded(self) -> bool:
        """If it `forks`: whether closing the last kernel unloaded it completely, so that the fork can be reused."""
        return False

    @abstractmethod
    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel: ...
