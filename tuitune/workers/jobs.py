"""What a slot is given and what it gives back: plain data, which can travel to another host."""

import enum
from typing import Any

import msgspec

from tuitune.model.candidate import Lane, Params, Purpose, Status, Workload
from tuitune.model.cost import Shortened
from tuitune.model.crash import Crash, Located, Stack
from tuitune.model.events import Outputs
from tuitune.model.profile import Profile
from tuitune.workers.child.messages import ProfilerOrder
from tuitune.workers.child.messages import Task as Task


class Limit(enum.StrEnum):
    """What ended a job that did not end by itself."""

    TIME = "time"
    MEMORY = "memory"


class LaneRecipe(msgspec.Struct, frozen=True):
    python: str | None
    env: dict[str, str]
    memory_mb: float | None
    startup_timeout_s: float


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """All that a worker needs to know of a study. A slot replaces its worker when this changes."""

    backend: str
    options: dict[str, Any]
    study_dir: str
    # The content hash of each of the study's files, by its path from `study_dir`.
    files: dict[str, str]
    # The files that a build may read.
    build_files: list[str]
    # The files that can change a measurement even if the binary stays the same.
    measure_files: list[str]
    # Rises when the study is reloaded, so that no worker holds on to what it imported before.
    revision: int = 0
    harness: str | None
    rtol: float | None
    atol: float | None
    # Each as its `rtol` and `atol`.
    output_tolerances: dict[str, tuple[float | None, float | None]]
    scratch: list[str]
    sampling: dict[str, Any]
    needs_time: bool
    device_env: str | None
    compile: LaneRecipe
    benchmark: LaneRecipe
    builds: bool
    # The names that do not reach a build.
    without: list[str] = []
    has_candidate_arguments: bool = False
    # The text among the parameters' values that may reach a compiler as flags.
    tuned_words: list[str] = []
    cacheable: bool
    artifact_name: str
    # Whether a candidate runs in the worker's own process.
    shares_process: bool

    @property
    def check_keys(self) -> tuple[object, ...]:
        """The study's settings that decide whether an output is right."""
        return self.rtol, self.atol, self.output_tolerances, self.scratch

    def lane(self, lane: Lane) -> LaneRecipe:
        return self.compile if lane == "compile" else self.benchmark


class Job(msgspec.Struct, frozen=True, kw_only=True):
    task: Task
    recipe: Recipe
    id: int
    params: Params
    workload: Workload
    # The attempt's folder, as a name within the host's working folder.
    folder: str
    timeout_s: float
    # The time that sampling must stay within, if it is not `timeout_s`.
    sampling_limit_s: float | None = None
    # For a measurement: try a second set of inputs too.
    rechecks: bool = False
    # For a measurement: whether one call may find junk in its output, to show if that needs restoring.
    tries_junk: bool = True
    # For a further measurement: the time that the row has, if any.
    known_s: float = 0.0
    # For a measurement: whether it may stop once it is plainly behind. If so, the slot sets the time to beat.
    may_give_up: bool = False
    leader_s: float = 0.0
    # For a build: do not take a failure from the cache.
    fresh: bool = False
    purpose: Purpose = Purpose.ATTEMPT
    # For a measurement: find out which files it writes. That slows it down, so its times are not used.
    traced: bool = False
    # What the back end's recording holds of this point, if it has one.
    recorded: dict[str, Any] = {}
    # For Task.SHELL.
    command: str = ""
    # For a measurement: the hash of the folder's files, as the build gave it.
    bundle: str | None = None
    # If the outputs are to be saved: the digests of those that are already kept, and need no file.
    known_outputs: list[str] | None = None
    profiler: ProfilerOrder | None = None
    # For Task.LOCATE.
    stacks: list[Stack] = []

    @property
    def built_from(self) -> tuple[Params, Workload]:
        """The values that reach its build."""
        without = self.recipe.without
        params = {name: value for name, value in self.params.items() if name not in without}
        return params, {key: value for key, value in self.workload.items() if key not in without}


class Prepared(msgspec.Struct, frozen=True):
    """What a slot knows once its worker has started."""

    # About the host, the toolchain and the device, for people to read.
    facts: dict[str, str]
    # Of a compile slot: a digest of the toolchain and of the variables that may change a build.
    toolchain: str = ""


class Result(msgspec.Struct, kw_only=True, omit_defaults=True):
    status: Status
    summary: str = ""
    trace: str = ""
    commands: list[str] = []
    metrics: dict[str, float] = {}
    limit: Limit | None = None
    # The signal that killed its process or its tool, if one did.
    signal: int = 0
    # The job may not be at fault: its keeper was killed, or it was paused while a timer such as `timeout` ran.
    disturbed: bool = False
    # The digest of each file that the job depended on, as it was for the whole job: see `model/inputs.py`.
    read: dict[str, str] = {}
    # The files outside its own folder that the job wrote and left behind, where that is known.
    wrote: list[str] = []

    # Of a build. `bundle` hashes all that it left for the benchmark, if it left anything.
    bundle: str | None = None
    launch: str = ""
    # As `Prepared.toolchain`, for the host that built it.
    toolchain: str = ""
    cached: bool = False
    repeatable: bool = False
    dependencies: list[str] = []
    knows_dependencies: bool = True
    # Those of `wrote` that it only added to.
    appended: list[str] = []

    # Of a measurement.
    samples_s: list[float] = []
    checked: bool = False
    # The kernel gave a time of its own, and was not timed by our clock.
    reported_time: bool = False
    outputs: Outputs | None = None
    can_profile: bool = False
    too_short: bool = False
    shortened: Shortened | None = None
    # The kernel is threaded, and was not timed. The slot runs it again on all cores, and never returns this.
    needs_cores: bool = False
    # The kernel failed with junk in its output, so it reads that. The slot runs it again without junk.
    failed_on_junk: bool = False
    # It crashed, or raised an error that its back end does not expect.
    unforeseen: bool = False
    # Where native code was when it crashed or was stopped. The summary and the trace are made from it.
    crash: Crash | None = None

    # Of Task.LOCATE.
    located: Located | None = None
    # Of Task.PROFILER.
    profile: Profile | None = None
    # Of Task.SANITIZE, as in `Done`.
    variables: dict[str, str] = {}

    def take_crash(self, crash: Crash) -> None:
        self.crash, self.summary, self.trace = crash, crash.summary(), crash.trace()

    def add_lines(self, found: "Result") -> None:
        """Adds source lines to its crash, from the result of Task.LOCATE."""
        assert self.crash is not None
        lacking = Located(self.crash.caught.stacks, f"The line is not known: {found.summary}")
        self.take_crash(self.crash._replace(located=found.located or lacking))
