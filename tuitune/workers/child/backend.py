"""The seam for a back end, which says only how to build a candidate and how to load and call it.

A back end registers in the `tuitune.backends` entry point group. Its module is imported by the runner
and by the workers, so it imports an SDK only inside the methods that workers call.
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
# In an ELF header: CUDA, AMD's GPUs and Intel's.
_GPU_MACHINES = (190, 224, 205)


class UnavailableError(Exception):
    """The toolchain, the device or the harness cannot work at all. This stops the run."""


class CandidateError(Exception):
    """A candidate failed, for the reason that `summary` gives, and the worker is none the worse for it.

    Any other exception in the benchmark lane may have left the device unusable, and costs a new worker.
    `repeatable` says that the same build would fail the same way, so that the cache may keep it.
    `status` stands in for the lane's own word for a failure.
    """

    # The signal that killed the tool, if one did.
    signal = 0
    # The summary is only a line of a tool's output, and a log that the tool left may have a better one.
    is_quoted = False
    # Whether the kernel gave a time of its own all the same.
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
    # The attempt's own folder. What `build` leaves in it is there for `load`, on any host.
    directory: Path
    # The file to build, in `directory`.
    artifact: Path
    device: str = ""
    # What the back end's `recording` holds of this point.
    recorded: dict[str, Any] = field(default_factory=dict)
    # What the job read beyond the study's files. A path that does not exist counts too: one that would change
    # the result if it appeared. What a build's programs read is added for it: see `Backend.tracing`.
    dependencies: list[str] = field(default_factory=list)
    # The files outside `directory` that the job wrote and left behind.
    written: list[str] = field(default_factory=list)
    # Those of them that it only added to, as to a log. The cache does not mind what becomes of these.
    appended: list[str] = field(default_factory=list)
    # Whether `dependencies` is known to be complete. If not, the build is not cached.
    knows_dependencies: bool = True
    # For a measurement: whether to find out what it writes, at the cost of its timing.
    traced: bool = False


@dataclass
class Built:
    metrics: dict[str, float] = field(default_factory=dict)
    # Anything but the folder's files and the workload that decides how it runs, such as a grid's size.
    # Candidates equal in all three are measured once.
    launch: str = ""


@dataclass
class Report:
    """A measurement that the kernel made of itself. `samples_s` is None if it is to be sampled here."""

    samples_s: list[float] | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    checked: bool = False


class Memory(NamedTuple):
    """A stretch that some of the arguments lie in."""

    address: int
    size_bytes: int
    # Where the bytes are that each timed call must find there. None if the calls may leave it as they like.
    restored_from: int | None

    def holds(self, address: int) -> bool:
        return self.address <= address <= self.address + self.size_bytes


class Window(NamedTuple):
    """What starts and what stops a profiler's counting: each is a C function's address, and then its integers."""

    start: tuple[int, ...]
    stop: tuple[int, ...]


class MachineCode(NamedTuple):
    """A candidate's code for a CPU, as a profiler reads it."""

    # An ELF file.
    binary: Path
    # The kernel's function. Empty if all of the file is the kernel.
    entry: str = ""
    remarks: Sequence[Remark] = ()
    # Why there are no remarks, where the compiler could give some.
    note: str = ""


class Timer(ABC):
    """Times a kernel's calls, without the restoring and the evicting that come before each."""

    # Whether it has nothing of Python between its calls.
    is_native = False
    # Whether it can be asked for more than one call.
    batches = True
    # Below this, much of a call's time is the timer's own. A call from Python costs a few hundred nanoseconds.
    shortest_s = 2e-6

    @abstractmethod
    def time(self, calls: int) -> float: ...

    @abstractmethod
    def call_within(self, window: Window, calls: int, idle: bool) -> None:
        """The same calls, with only them inside the window. If `idle`, it does all but call the kernel."""


class Kernel:
    """A loaded candidate, bound to its arguments. A device's back end overrides what differs."""

    # Whether the first call may be the measurement itself: see `report`.
    self_timed = False
    # Whether it is known to see new values in the argument arrays, after `upload`, and not a copy that it made earlier.
    uses_arguments = False

    def __init__(self, call: Callable[[], Any], timed: Callable[[], Any] | None = None) -> None:
        """`timed` stands in for `call` in the timing loop, if `call` also fetches or converts its result."""
        self.call = call
        self._timed = timed or call

    def download(self) -> None:
        """Copies the device's buffers into the argument arrays."""

    def upload(self) -> None:
        """Copies the argument arrays, which were just restored, to the device."""

    def time(self, calls: int) -> float:
        """The seconds that so many calls take."""
        call, clock = self._timed, _clock
        started = clock()
        for _ in repeat(None, calls):
            call()
        return clock() - started

    def plain_call(self) -> Callable[[], Any] | None:
        """One that does just the timed work and returns the result, if the wall clock can time it."""
        return None

    def native_timer(self, memory: Sequence[Memory], cold: bool) -> Timer | None:
        """To use in place of `time`. If `cold`, it flushes the memory from the caches before each call."""
        return None

    def bound_to(self, arguments: Arguments) -> Kernel | None:
        """The same loaded code with other arguments, if it can take any shapes and scalars. It is not closed."""
        return None

    def report(self) -> Report:
        """What the first call said about itself."""
        return Report()

    def profile(self) -> dict[str, float]:
        """The device's own metrics. Called outside the timing, if the back end `profiles`."""
        return {}

    def close(self) -> None:
        """Frees what the kernel holds on the device."""


_clock = time.perf_counter


class Backend(ABC):
    # A dataclass: the keys of the back end's table in the study.
    Options: ClassVar[type]
    # The options that act only through the artifact. A change to another one outdates a measurement.
    build_options: Sequence[str] = ()
    artifact_name = "artifact"
    # The files that a build leaves only for people to read. Candidates that differ in no other are measured once.
    notes: ClassVar[Sequence[str]] = ()
    takes_harness = True
    # Whether `load` and the calls run in a fork of the warm worker, which no candidate can then harm.
    # A back end that keeps a device session cannot: its worker is checked after each candidate instead.
    forks = False
    # Whether the kernel runs in a program of its own, and so cannot harm the worker either.
    external = False
    # Whether there is a compile step.
    builds = True
    # Whether the study's files, `Candidate.dependencies` and `toolchain` cover all that a build reads.
    cacheable = True
    # Whose programs are traced, to find what they read: those of `toolchain` and `build`, of `build` alone, or none.
    tracing: ClassVar[Literal["all", "builds", "none"]] = "all"
    # If programs do all of a build: the environment variables that the back end itself heeds. None if any
    # variable may matter, as with a compiler that runs inside the worker.
    variables: ClassVar[Sequence[str] | None] = None
    # Whether there can be metrics beyond `metric_names`.
    reports_any_metric = False
    profiles = False
    # Whether it has `build_sanitized`.
    sanitizes = False
    # The devices of a study that names none. Empty means one of the CPU's cores.
    default_devices: Sequence[str] = ()
    # The variable that tells the SDK which device to use, unless the study names another.
    device_env: str | None = None
    # For a back end whose space is a set of recorded rows: the function, as "module:name", that makes
    # its `Recording` from the back end. It is only named, since it runs in the runner and never in a worker.
    recording: str | None = None
    # Set by the worker: the names that a build's candidate lacks, under `compile.without`.
    without: Sequence[str] = ()
    # Set by the worker: whether the study's objective needs a time.
    needs_time = True
    # Set by the worker, for a compiler that needs shapes and types: the harness's arguments for a
    # workload, with arrays of zeros.
    blank_arguments: Callable[[dict[str, Any]], Arguments]

    def __init__(self, options: Any, study_dir: Path) -> None:
        self.options = options
        self.study_dir = study_dir

    # In the runner, with no SDK. These raise StudyError.

    def files(self) -> list[str]:
        """The user's files that it reads, as paths from `study_dir`."""
        return []

    def measuring_files(self) -> list[str]:
        """Those of them that can change a measurement though the artifact stays the same."""
        return []

    def validate(self, names: Sequence[str]) -> None:  # noqa: B027
        """Checks the options against the names of the parameters and the workload's keys."""

    def validate_values(self, names: Sequence[str], parameters: Mapping[str, Sequence[Any]]) -> None:  # noqa: B027
        """Checks the options against the parameters' values. Only those in a `list` are few enough to go through."""

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        """The compiler's, with `${expression}` for a value. `best` prints those that depend on a parameter."""
        return ()

    def needs_to_build(self, name: str, names: Sequence[str]) -> bool:
        """Whether the options use this one of the names in a build, so that it cannot be in `compile.without`."""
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

    # In a compile worker, with `study_dir` as the working directory.

    def toolchain(self) -> dict[str, str]:
        """Called once a worker. Returns what identifies the compiler, for the record and the cache's key."""
        return {}

    def build(self, candidate: Candidate) -> Built:
        return Built()

    def locate(self, candidate: Candidate, stacks: Sequence[Stack]) -> Located:
        """If it `forks`: adds source lines to the stacks of a built candidate that crashed or hung."""
        return Located(stacks)

    def machine_code(self, candidate: Candidate, scratch: Path, in_depth: bool) -> MachineCode:
        """Of a built candidate. If `in_depth`, with source lines and remarks, which may take a compile."""
        return MachineCode(candidate.artifact)

    def build_sanitized(self, candidate: Candidate) -> dict[str, str]:
        """As `build`, with the sanitizers. Returns the environment variables that a worker needs to load it."""
        raise CandidateError("this back end cannot build with them.")

    # In a benchmark worker, with `study_dir` as the working directory.

    def open(self, device: str) -> dict[str, str]:
        """Called once a worker, to start the device's session. Returns what identifies the device."""
        return {}

    def has_unloaded(self) -> bool:
        """If it `forks`: whether closing the last kernel left nothing of it, so that the fork can serve again."""
        return False

    @abstractmethod
    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel: ...
