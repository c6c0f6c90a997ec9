"""What a runner and a worker say to each other. On the wire a message is a JSON line: its type's name, and its fields.

They are named tuples, which cost a worker's start less than dataclasses do. Their annotations are not postponed,
since each would then be compiled at import.
"""

import enum
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Optional, Union

from tuitune.model.cost import Shortened
from tuitune.model.crash import Caught, Frame, Located, Stack
from tuitune.model.profile import Profile

# The share of a timing for which the kernel's threads waited for cores that other work held.
STARVED_METRIC = "starved_share"


class Task(str, enum.Enum):
    BUILD = "build"
    # Has a workload's inputs made, or read from their file.
    INPUTS = "inputs"
    MEASURE = "measure"
    PROFILE = "profile"
    # Finds the source lines of a crash.
    LOCATE = "locate"
    # Runs one of `tuitune.profilers`. PROFILE is the harness's and the back end's own.
    PROFILER = "profiler"
    SANITIZE = "sanitize"
    SHELL = "shell"


class Fault(str, enum.Enum):
    SKIPPED = "skipped"
    WRONG = "wrong"
    # The back end expected this error, so the worker can go on.
    FORESEEN = "foreseen"
    UNFORESEEN = "unforeseen"


class Use(str, enum.Enum):
    IMPORTED = "imported"
    READ = "read"
    # Opened for both. It was written if its stamp has changed.
    READ_OR_WRITTEN = "read or written"
    # Or renamed, or removed.
    WRITTEN = "written"


# To a worker


class Setup(NamedTuple):
    # As "module:name".
    backend: str
    options: dict[str, Any]
    study_dir: str
    harness: Optional[str]
    rtol: Optional[float]
    atol: Optional[float]
    # Each as its `rtol` and `atol`.
    output_tolerances: dict[str, tuple[Optional[float], Optional[float]]]
    scratch: list[str]
    sampling: dict[str, Any]
    needs_time: bool
    # Whether the worker is of the benchmark lane.
    measures: bool
    device: str
    cores: list[int]
    # The names that a worker of the compile lane keeps from its back end.
    without: Sequence[str] = ()
    # Whether the runner has found that function in the harness.
    has_candidate_arguments: bool = False


class ProfilerOrder(NamedTuple):
    # As "module:name", and the file of its top package.
    target: str
    package_path: str
    # These are as in `Subject`.
    in_depth: bool
    time_s: float
    # Set only in a process that the profiler has started.
    scratch: str = ""


class Order(NamedTuple):
    task: Task
    id: int
    params: dict[str, Any]
    workload: dict[str, Any]
    recorded: dict[str, Any]
    directory: str
    # The folder that holds every job's own.
    work_dir: str
    # The file of the workload's inputs.
    inputs: str
    # The file for outputs that the harness does not check, unless their digest is known. Empty if they are not wanted.
    outputs: str
    known_outputs: list[str]
    timeout_s: float
    # The time that sampling must stay within.
    sampling_limit_s: float
    # For making a second set of inputs.
    inputs_timeout_s: float
    command: str
    traced: bool
    is_timed: bool
    # Whether it is tried on a second set of inputs.
    rechecks: bool
    tries_junk: bool
    # The one core to time on, if the worker has more in case the kernel is threaded.
    serial_core: list[int]
    # If the back end forks: whether the job gets a fork to itself.
    alone: bool
    # As in `Job`.
    known_s: float
    leader_s: float
    profiler: Optional[ProfilerOrder] = None
    # For Task.LOCATE.
    stacks: Sequence[Stack] = ()


class TimingGranted(NamedTuple):
    """The compilers are off the device."""


# From a worker, on its way to an outcome


class Hello(NamedTuple):
    pid: int
    # The file that it appends its notes to.
    notes_path: str


class TimingWanted(NamedTuple):
    """The worker waits for TimingGranted."""


class TimingEnded(NamedTuple):
    """The compilers may go on."""


class Aftermath(NamedTuple):
    """Comes just before a job's outcome."""

    # The worker's state has changed, so it must be replaced.
    spoiled: bool = False
    # How many jobs the fork had served before this one.
    earlier_in_fork: int = 0


# Notes, which a worker or its fork leaves in a file as it goes


class FileUse(NamedTuple):
    use: Use
    path: str
    # Just before the use: see `stamps.py`.
    stamp: tuple[int, ...]


class Declared(NamedTuple):
    """What the back end has said so far of a job's files: see `Candidate`."""

    dependencies: Sequence[str] = ()
    written: Sequence[str] = ()
    knows_dependencies: bool = True
    appended: Sequence[str] = ()


# Outcomes


class Ready(NamedTuple):
    facts: dict[str, str]
    # On SIGUSR1 it prints its stack, or else sends that of its fork as `Caught`, and ends.
    dumps_stack: bool


class Precision(NamedTuple):
    """The precision of an output whose type the kernel chose. Its tolerance follows that type."""

    output: str
    type_name: str
    rtol: float
    # The smallest default `rtol`, of any type, with which the output would pass.
    least_rtol: float


class Unjudged(NamedTuple):
    """What only other candidates can judge. With nothing in it, the kernel has no outputs."""

    # Where the harness checks nothing: hashes of the outputs, and of the inputs.
    digest: str = ""
    inputs: str = ""
    precisions: Sequence[Precision] = ()


class Done(NamedTuple):
    metrics: Mapping[str, float] = {}
    launch: str = ""
    samples_s: Sequence[float] = ()
    checked: bool = False
    # The kernel reported these times itself.
    reported_time: bool = False
    can_profile: bool = False
    # Much of the time is the timer's own.
    too_short: bool = False
    shortened: Optional[Shortened] = None
    # It works in several threads, and so was not timed on `Order.serial_core`.
    needs_cores: bool = False
    unjudged: Optional[Unjudged] = None
    warning: str = ""
    located: Optional[Located] = None
    profile: Optional[Profile] = None
    # Of Task.SANITIZE: what the process that loads the build needs.
    variables: Mapping[str, str] = {}


class Failed(NamedTuple):
    fault: Fault
    summary: str
    trace: str = ""
    # These are as in `CandidateError`.
    repeatable: bool = False
    status: str = ""
    signal: int = 0
    reported_time: bool = False
    is_quoted: bool = False
    # Of an exception: the last line of the user's that it passed through, as "kernel.py:12".
    place: str = ""


class Unavailable(NamedTuple):
    reason: str
    trace: str = ""


class Crashed(NamedTuple):
    """The fork has ended, and the worker lives. As in `subprocess`, a signal is a status below 0."""

    exit_status: int


class Died(NamedTuple):
    """The worker has ended. Its keeper says how, unless that was killed too."""

    exit_status: Optional[int]


Outcome = Union[Done, Failed, Unavailable, Crashed]
ToWorker = Union[Setup, Order, TimingGranted]
FromWorker = Union[Hello, TimingWanted, TimingEnded, Caught, Aftermath, Ready, Outcome, Died]
Note = Union[FileUse, Declared]
Message = Union[ToWorker, FromWorker, Note]

_READ_BY_WORKERS = {kind.__name__: kind for kind in (Setup, Order, TimingGranted, Done, Failed, Unavailable)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, message], ensure_ascii=False).encode(errors="replace") + b"\n"


def decode(line: bytes) -> Any:
    """Decodes without checks, since a worker trusts the runner and its own fork. The runner does check."""
    name, fields = json.loads(line)
    kind = _READ_BY_WORKERS[name]
    if kind is Order:
        fields[0] = Task(fields[0])
        fields[-1] = [Stack([Frame(*frame) for frame in frames], *rest) for frames, *rest in fields[-1]]
        fields[-2] = fields[-2] and ProfilerOrder(*fields[-2])
    elif kind is Failed:
        fields[0] = Fault(fields[0])
    return kind(*fields)
