"""The study as typed data. Each class is one table of `study.toml`.

A class's docstring and the comment above each key are what `tuitune schema` gives to editors.
"""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from tuitune.model.candidate import Direction, Params, Scalar, Value, Workload

MAX_COMPILE_JOBS = 1024
MAX_WORKLOADS = 10_000
MAX_CONFIGS = 10_000
MAX_EXPRESSIONS = 256
MAX_PARAMETERS = 256
# For all parameters together. A range of integers with a step is never listed, and does not count.
MAX_LISTED_VALUES = 100_000

Positive = Annotated[float, Meta(gt=0, le=1e30)]
NotNegative = Annotated[float, Meta(ge=0, le=1e30)]
Count = Annotated[int, Meta(ge=1)]
Values = Annotated[list[Value], Meta(min_length=1, max_length=MAX_LISTED_VALUES)]
Workloads = Annotated[list[Workload], Meta(min_length=1, max_length=MAX_WORKLOADS)]
Isolation = Literal["auto", "reserve", "pause", "none"]


class Section(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Range(Section, kw_only=True):
    """From `min` up to `max`, by adding `step` (default 1) or multiplying by `factor`. Or `values`, or `permute`."""

    # The first value.
    min: int | float | None = None
    # No value is above it.
    max: int | float | None = None
    # Added to each value to give the next.
    step: int | float | None = None
    # Multiplies each value to give the next.
    factor: int | float | None = None
    # The values, one by one.
    values: Values | None = None
    # Every order of a text's letters, or of a list's items.
    permute: str | tuple[Scalar, ...] | None = None
    # An expression. Where it is false, the parameter has only its first value.
    when: str | None = None


class LaneSettings(Section, kw_only=True):
    # The time limit for a worker's imports, and for making a workload's inputs and reference.
    startup_timeout_s: Positive = 300.0
    # The most resident memory for a job's processes.
    memory_mb: Positive | None = None
    # The lane's interpreter: a path from the study, or a name on PATH.
    python: str | None = None
    # Further environment variables.
    env: dict[str, Scalar] = {}


class Compile(LaneSettings, kw_only=True):
    """The lane that builds candidates."""

    # The time limit for one candidate's compile.
    timeout_s: Positive = 300.0
    # Compiles at a time. Default: the usable cores.
    jobs: Annotated[int, Meta(ge=1, le=MAX_COMPILE_JOBS)] | None = None
    # Parameters and workload keys that do not reach the build, so that one binary serves all their values.
    without: list[str] = []
    # Which candidates' binaries the run keeps.
    keep: Literal["all", "leaders"] = "all"


class Benchmark(LaneSettings, kw_only=True):
    """The lane that checks and times candidates."""

    # The time limit for one candidate's load, first call, check and samples.
    timeout_s: Positive = 60.0
    # The devices, each timing one candidate at a time. "cpu3" and "cpu4-7" are cores. Other names go in `device_env`.
    devices: list[str | int] = []
    # The variable that carries a device's name. Default: the back end's.
    device_env: str | None = None
    # Untimed calls after the checked one. Default: up to 50.
    warmup: Annotated[int, Meta(ge=0)] | None = None
    # The number of samples. Each is a call, or a batch for a short C kernel. Default: as `sample_time_s` allows.
    iterations: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    # How long to sample, without `iterations`.
    sample_time_s: Positive = 0.05
    # Restore the arguments, untimed, before each call. "auto" does if the kernel reads what it writes.
    reset: bool | Literal["auto"] = "auto"
    # For CPU kernels. With "cold", the arguments are flushed from the caches before each timed call.
    cache: Literal["warm", "cold"] = "warm"
    # How compilers are kept from disturbing a timing.
    isolation: Isolation = "auto"


class Tolerance(Section, kw_only=True):
    """The tolerances for one output, whether it holds floats or integers."""

    # Default: that of [check] for floats, and 0 for integers.
    rtol: NotNegative | None = None
    # Default: that of [check] for floats, and 0 for integers.
    atol: NotNegative | None = None


class Check(Section, kw_only=True):
    """A float passes within `atol + rtol * abs(expected)`."""

    # Default: by the output's type.
    rtol: NotNegative | None = None
    # Default: `rtol` times the median magnitude of the expected values, leaving out those that act as a mask.
    atol: NotNegative | None = None
    # Tolerances for single outputs, by name. A part of one is named as in "return[1]" or "particles.mass".
    outputs: dict[str, Tolerance] = {}
    # Arguments that a kernel may leave in any state.
    scratch: list[str] = []


class Roofline(Section, kw_only=True):
    """One call's operations and bytes, as expressions, and the device's peaks."""

    # An expression for one call's operations. Gives the metric `flops_per_s`.
    flops: str | None = None
    # An expression for the bytes that one call moves. Gives the metric `bytes_per_s`.
    bytes: str | None = None
    # Gives the metric `mfu`, from 0 to 1.
    peak_flops_per_s: Positive | None = None
    # Gives the metric `mbu`, from 0 to 1.
    peak_bytes_per_s: Positive | None = None


class Search(Section, kw_only=True):
    """Which candidates are tried."""

    # Default: "grid" if the whole space can be tried, and else "model".
    strategy: str | None = None
    # Candidates for each workload.
    budget: Count | None = None
    # The time limit for the whole run, including its finals.
    time_limit_s: Positive | None = None
    # The random seed. The same seed repeats a search.
    seed: Annotated[int, Meta(ge=0)] = 0


class Select(Section, kw_only=True):
    """How the best candidate is chosen."""

    # The metric to rank by. Default: "time_s", or that of replayed results.
    objective: str = ""
    # Whether the lowest or the highest value is best. It is optional only for a built-in metric or an obvious cost.
    direction: Direction | None = None
    # A smaller relative difference does not count.
    margin: Annotated[float, Meta(ge=0, lt=1)] = 0.02
    # The most candidates in the finals. 0 turns the finals off.
    finalists: Annotated[int, Meta(ge=0)] = 32
    # The most rounds in the finals.
    rounds: Annotated[int, Meta(ge=2, le=10_000)] = 40
    # The time limit for each workload's finals. Default: 15, or half the sweep's time if that is longer.
    finals_time_s: Positive | None = None
    # If true, no best is chosen while any candidate is unresolved.
    strict: bool = False
    # A shell command that is run once for each best candidate, in its folder.
    finalize: str | None = None


class Profile(Section, kw_only=True):
    """Metrics that help to say why a candidate is fast. They never change a verdict."""

    # The profilers: "code", "counters", "simulate" or another package's. Default: the first two. [] for none.
    use: list[str] | None = None
    # "leaders" are each workload's finalists and its baseline.
    candidates: Literal["leaders", "all"] = "leaders"


class Study(Section, kw_only=True):
    """What to tune and how."""

    # The toolchain. Its options are in the table of the same name.
    backend: str
    # The back end's options.
    options: dict[str, Any] = {}
    # Each parameter's values: a list, a range such as { min = 8, max = 64, factor = 2 }, or { permute = "ijk" }.
    space: dict[str, Values | Range] = {}
    # The allowed combinations of some parameters, as a list or a CSV file. Each is crossed with [space].
    configs: Annotated[list[Params], Meta(min_length=1, max_length=MAX_CONFIGS)] | str | None = None
    # Default: the file's name, or for a `study.toml` its folder's.
    name: str = ""
    # The Python file that makes the inputs and checks the outputs.
    harness: str | None = None
    # The problems: a list, a table of values for every combination, or a CSV file. Each has its own best candidate.
    workloads: Workloads | dict[str, Values | Range | Scalar] | str = field(default_factory=lambda: [Workload()])
    # Python expressions over the parameters and the workload. A candidate satisfies all of them.
    constraints: Annotated[list[str], Meta(max_length=MAX_EXPRESSIONS)] = []
    # A value for each parameter: the candidate to beat.
    baseline: Params | None = None
    compile: Compile = field(default_factory=Compile)
    benchmark: Benchmark = field(default_factory=Benchmark)
    check: Check = field(default_factory=Check)
    # Expressions over the parameters, the workload, `time_s` and other metrics.
    metrics: Annotated[dict[str, str], Meta(max_length=MAX_EXPRESSIONS)] = {}
    roofline: Roofline = field(default_factory=Roofline)
    search: Search = field(default_factory=Search)
    select: Select = field(default_factory=Select)
    profile: Profile = field(default_factory=Profile)
    # What the study's paths are relative to, and the file that it came from, if any.
    directory: str = "."
    file: str | None = None
    # The files that `workloads` and `configs` were read from.
    csv_files: list[str] = []


# The top level of `study.toml`, without the back end's table.
KEYS = tuple(name for name in Study.__struct_fields__ if name not in ("options", "directory", "file", "csv_files"))
