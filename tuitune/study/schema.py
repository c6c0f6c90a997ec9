"""The study as typed data. Each class is one table of `study.toml`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from tuitune.model.candidate import Direction, Params, Value, Workload

MAX_COMPILE_JOBS = 1024

Positive = Annotated[float, Meta(gt=0, le=1e30)]
NotNegative = Annotated[float, Meta(ge=0, le=1e30)]
Count = Annotated[int, Meta(ge=1)]
Isolation = Literal["auto", "reserve", "pause", "none"]


class Section(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Range(Section, kw_only=True):
    """From `min` up to `max`, by adding `step` (default 1) or multiplying by `factor`."""

    min: int | float
    max: int | float
    step: int | float | None = None
    factor: int | float | None = None


class LaneSettings(Section, kw_only=True):
    timeout_s: Positive = 60.0
    # For a worker's imports, and for making a workload's inputs and reference.
    startup_timeout_s: Positive = 300.0
    memory_mb: Positive | None = None
    python: str | None = None
    env: dict[str, Value] = {}


class Compile(LaneSettings, kw_only=True):
    timeout_s: Positive = 300.0
    jobs: Annotated[int, Meta(ge=1, le=MAX_COMPILE_JOBS)] | None = None


class Benchmark(LaneSettings, kw_only=True):
    devices: list[str | int] = []
    device_env: str | None = None
    warmup: Annotated[int, Meta(ge=0)] | None = None
    iterations: Annotated[int, Meta(ge=1, le=100_000)] | None = None
    sample_time_s: Positive = 0.05
    reset: bool = False
    isolation: Isolation = "auto"


class Check(Section, kw_only=True):
    rtol: NotNegative | None = None
    atol: NotNegative | None = None


class Roofline(Section, kw_only=True):
    """One call's operations and bytes, as expressions, and the device's peaks."""

    flops: str | None = None
    bytes: str | None = None
    peak_flops_per_s: Positive | None = None
    peak_bytes_per_s: Positive | None = None


class Search(Section, kw_only=True):
    strategy: str | None = None
    budget: Count | None = None
    time_limit_s: Positive | None = None
    seed: Annotated[int, Meta(ge=0)] = 0


class Select(Section, kw_only=True):
    # Left empty, a Plan fills it in: "time_s", or a recording's own.
    objective: str = ""
    direction: Direction = "min"
    margin: Annotated[float, Meta(ge=0, lt=1)] = 0.02
    finalists: Annotated[int, Meta(ge=0)] = 32
    rounds: Annotated[int, Meta(ge=2, le=10_000)] = 40
    finals_time_s: Positive | None = None
    strict: bool = False
    finalize: str | None = None


class Study(Section, kw_only=True):
    """What to tune and how. `options` is the table named after the back end."""

    backend: str
    options: dict[str, Any] = {}
    space: dict[str, list[Value] | Range] = {}
    name: str = ""
    harness: str | None = None
    workloads: Annotated[list[Workload], Meta(min_length=1, max_length=10_000)] = field(default_factory=lambda: [{}])
    constraints: list[str] = []
    baseline: Params | None = None
    compile: Compile = field(default_factory=Compile)
    benchmark: Benchmark = field(default_factory=Benchmark)
    check: Check = field(default_factory=Check)
    metrics: dict[str, str] = {}
    roofline: Roofline = field(default_factory=Roofline)
    search: Search = field(default_factory=Search)
    select: Select = field(default_factory=Select)
    # What the study's paths are relative to, and the file that it came from, if any. Not keys.
    directory: str = "."
    file: str | None = None
