"""The journal's events: everything that happens in a run, one JSON line each.

Candidates are numbered from 0 in the order they were proposed, and workloads by their place in
`Described.workloads`. Every `at` is in seconds since the epoch.
"""

from typing import Annotated, TypeAlias

import msgspec

from tuitune.model.candidate import Direction, Failure, Lane, Params, Purpose, RunState, Status, Value, Workload
from tuitune.model.cost import Shortened
from tuitune.model.crash import Crash
from tuitune.model.notices import NoticeKind
from tuitune.model.profile import Profile
from tuitune.model.verdict import Outcome, Standing

FORMAT_VERSION = 2
# In place of a digest, for a kernel that changes nothing and returns nothing.
NO_OUTPUTS = "none"


def _snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("_")


class BaseEvent(msgspec.Struct, tag_field="event", tag=_snake_case, omit_defaults=True, gc=False):
    pass


class Created(BaseEvent):
    """The first line of every journal."""

    tuitune_format: int
    at: float


class Method(msgspec.Struct, frozen=True):
    # The back end or the other tool, in words.
    way: str
    # The objective's, if it is derived.
    formula: str = ""
    # The study's keys that change what is measured. Empty where they are not known.
    keys: dict[str, str] = {}
    timer_version: int = 0


class Described(BaseEvent, kw_only=True):
    """What the run is about. A later one replaces it, and only ever appends to `workloads`."""

    name: str
    source: str = "tuitune"
    backend: str = ""
    parameters: list[str] = []
    workloads: list[Workload] = []
    objective: str = "time_s"
    direction: Direction = "min"
    # Why no row of another tool's results can rank, and how the user settles it. Empty where they can.
    unranked: str = ""
    # Where another tool's results are a table: each column's role in a word, by its name there.
    columns: dict[str, str] = {}
    margin: float = 0.02
    strict: bool = False
    strategy: str = ""
    # The study's, and one for each `when` that depends on the workload.
    constraints: list[str] = []
    # For each workload: how many candidates are planned (None if open-ended), and of how many.
    planned: list[int | None] = []
    space_sizes: list[int] = []
    space_sizes_exact: bool = True
    time_limit_s: float | None = None
    derived: dict[str, str] = {}
    baseline: Params | None = None
    # The values of each parameter that the study does not give in rising order. None where no order is recorded.
    value_orders: dict[str, list[Value]] | None = None
    # The compiler's flags that depend on a parameter, with `${expression}` for a value.
    flags: list[str] = []
    # The names that do not reach the build.
    without: list[str] = []
    # The parameters that can make two candidates with one binary run differently.
    run_time_parameters: list[str] = []
    # Whether rows of different devices rank together only through `Probed` values.
    probes_devices: bool = False
    # Each of the study's keys, such as "c.flags", with its value as text. A variable's value is only a digest.
    study_keys: dict[str, str] = {}
    # The version of our way of timing. 0 for format 1, and where a program outside the worker is timed.
    timer_version: int = 0
    # In our JSON export: how the exported run was measured.
    exported_method: Method | None = None


class InputsChanged(BaseEvent):
    """Today's inputs, where they differ from before. See `model/inputs.py` for the names and digests of files."""

    files: dict[str, str] = {}
    # A digest for each part of the study's keys.
    settings: dict[str, str] | None = None
    # Those of the hosts that now compile.
    toolchains: list[str] | None = None


class InputsUsed(BaseEvent):
    """Some of a job's inputs, as the job found them. Many results name the same ones, by `id`."""

    id: str
    lane: Lane
    files: dict[str, str] = {}
    settings: dict[str, str] = {}
    toolchain: str = ""


class OutputsFound(BaseEvent):
    """What the lane's own jobs write."""

    lane: Lane
    # Files that the jobs read and then change. No version of one counts as their input.
    rewritten: list[str] = []
    # Files that the jobs made. They are not inputs, even if a glob of the study matches them.
    created: list[str] = []
    # The digests of such files as a runner left them.
    left: dict[str, str] = {}
    # Someone has edited such a file since. The effect is unknown, so all the lane's results are stale.
    was_edited: bool = False


class MadeFrom(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A result's two keys: the `InputsUsed` of its build, and of its measurement."""

    build: tuple[str, ...]
    measure: tuple[str, ...]


class Environment(BaseEvent):
    """Facts about the hosts and toolchains, merged into the earlier ones."""

    facts: dict[str, str]


class StateChanged(BaseEvent):
    state: RunState
    at: float
    runner_pid: int | None = None
    host: str = ""
    # Set when the run itself failed.
    error: str = ""
    # Set when a run that was only to compile has built all its candidates.
    compiled: bool = False


class SlotInfo(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    lane: Lane
    host: str = ""


class SlotsChanged(BaseEvent):
    slots: list[SlotInfo]


class Proposed(BaseEvent):
    id: int
    workload: int
    params: Params
    # Typed by the user, so it need not lie in the space.
    manual: bool = False


class Queued(BaseEvent):
    """Ended candidates get a new attempt."""

    ids: list[int]
    # Asked for by the user, so measured even if the binary is a known one.
    forced: bool = False
    timeout_s: float | None = None
    # Each also runs under the sanitizers.
    sanitize: bool = False


class Outdated(BaseEvent):
    """These inputs changed, so the results that do not say what they were made from are stale."""

    files: list[str]


class Started(BaseEvent):
    id: int
    lane: Lane
    slot: str
    at: float
    # Jobs left in the lane's queue.
    waiting: int = 0
    purpose: Purpose = Purpose.ATTEMPT


class Compiled(BaseEvent):
    id: int
    at: float
    cached: bool = False
    metrics: dict[str, float] = {}


class Precision(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The precision of an output whose type the kernel chose. Its tolerance follows that type."""

    output: str
    type_name: str
    rtol: float
    # The smallest default `rtol`, of any type, with which the output would pass.
    least_rtol: float


class Outputs(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """What only other candidates can judge of a result: see `model/vote.py`."""

    # Where the harness checks nothing: a hash of the outputs, with the inputs and the tolerances.
    digest: str = ""
    # Of the inputs alone.
    inputs: str = ""
    # The other digests that the same candidate has given.
    earlier: tuple[str, ...] = ()
    precisions: tuple[Precision, ...] = ()


class OutputsCompared(BaseEvent):
    """The outcome of comparing two sets of outputs in full. It holds for any rows with these digests."""

    digest: str
    against: str
    # Empty if they agree within the tolerances.
    difference: str = ""
    # They agree only to the precision of `against`, whose type is narrower.
    is_wider: bool = False
    had_other_inputs: bool = False


class Ended(BaseEvent, kw_only=True):
    """An attempt's result. A later one for the same attempt replaces it."""

    id: int
    attempt: int = 1
    status: Status
    at: float = 0.0
    time_s: float | None = None
    # The samples' standard deviation over their median, estimated from the quartiles.
    spread: float | None = None
    samples_s: list[float] = []
    metrics: dict[str, float] = {}
    # Metrics that both the build and the measurement gave. The measurement's is the one kept.
    measured_over_built: list[str] = []
    # Those that only the build gave.
    built_metrics: list[str] = []
    error: Failure | None = None
    # What `error` was made from, if native code crashed or hung.
    crash: Crash | None = None
    warnings: list[str] = []
    # If it was also run under the sanitizers: the first line of their report.
    sanitized: str = ""
    commands: list[str] = []
    device: str | None = None
    cached: bool = False
    checked: bool = False
    # It was right on a second set of inputs too, or the harness has no other.
    rechecked: bool = False
    # Much of `time_s` is the timer's own.
    too_short: bool = False
    shortened: Shortened | None = None
    # The kernel gave a time of its own, and was not timed by our clock.
    reported_time: bool = False
    outputs: Outputs | None = None
    duplicate_of: int | None = None
    # A hash of all that the build left, the launch and the workload. Equal keys are measured once; 0 is none.
    key: Annotated[int, msgspec.Meta(ge=0)] = 0
    # None for a row outside the study's space, and for a result from format 1.
    made_from: MadeFrom | None = None
    # The hash of all that the build left.
    bundle: str | None = None
    # The build also wrote files outside its folder, which a later one may have replaced.
    built_outside: bool = False
    # The attempt whose folder holds the build and the logs, if this result is an earlier one that counts again.
    built_in: int = 0
    # Identifies the measurement, and is kept when another row reuses it. Format 1 used the attempt for this.
    measurement: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0


class Sampled(BaseEvent):
    """The end of a job for the finals, a profile or the drift check. It leaves the candidate's row as it is."""

    id: int
    slot: str
    at: float
    purpose: Purpose
    samples_s: list[float] = []


class Probed(BaseEvent):
    """The objective's value when a candidate was measured again, to follow a device or to compare it with others."""

    id: int
    device: str
    value: float


class Profiled(BaseEvent):
    """One profiler's findings. They hold for as long as the row has this `Ended.measurement`."""

    id: int
    profiler: str
    measurement: int
    # Whether it looked for remarks and loops too, as `explain` needs.
    in_depth: bool
    profile: Profile


class RoundEnded(BaseEvent):
    workload: int
    round: int
    device: str
    standings: list[Standing]


class Decided(BaseEvent):
    workload: int
    outcome: Outcome


class Finalized(BaseEvent):
    id: int
    # Identifies the best that `finalize` ran for. Empty while it runs, so that a run cut short counts for none.
    key: str
    error: Failure | None = None


class Noticed(BaseEvent):
    """A message for the user. It replaces the last one of its topic, and an empty one withdraws it."""

    topic: str
    text: str = ""
    kind: NoticeKind = NoticeKind.WARNING


Event: TypeAlias = (
    Created
    | Described
    | InputsChanged
    | InputsUsed
    | OutputsFound
    | Environment
    | StateChanged
    | SlotsChanged
    | Proposed
    | Queued
    | Outdated
    | Started
    | Compiled
    | Ended
    | OutputsCompared
    | Sampled
    | Probed
    | Profiled
    | RoundEnded
    | Decided
    | Finalized
    | Noticed
)
