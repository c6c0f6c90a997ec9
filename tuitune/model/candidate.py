"""What a candidate is made of: its values, its status and its failure."""

import enum
from typing import Literal, TypeAlias

import msgspec

Scalar: TypeAlias = bool | int | float | str
# A parameter's value is hashable, so a list in the study is a tuple here.
Value: TypeAlias = Scalar | tuple[Scalar, ...]
Params: TypeAlias = dict[str, Value]
Workload: TypeAlias = dict[str, Scalar | list[Scalar]]
Lane: TypeAlias = Literal["compile", "benchmark"]
RunState: TypeAlias = Literal["running", "paused", "finished", "interrupted"]
Direction: TypeAlias = Literal["min", "max"]


class Status(enum.StrEnum):
    QUEUED = "queued"
    COMPILING = "compiling"
    COMPILED = "compiled"
    BENCHMARKING = "benchmarking"
    OK = "ok"
    SKIPPED = "skipped"
    CANCELLED = "cancelled"
    COMPILE_ERROR = "compile_error"
    RUN_ERROR = "run_error"
    TIMEOUT = "timeout"
    WRONG = "wrong"


class Purpose(enum.StrEnum):
    """What a job is for. Only the candidate's own attempt changes its row."""

    ATTEMPT = ""
    FINALS = "finals"
    # With a second set of inputs, and no timing.
    RECHECK = "recheck"
    DRIFT = "drift"
    PROFILE = "profile"
    FINALIZE = "finalize"
    # Finding the source lines of a crash.
    LOCATE = "locate"
    SANITIZE = "sanitizer"


# Our own files in an attempt's folder.
LOG_NAMES = ("compile.log", "benchmark.log", *(f"{purpose}.log" for purpose in Purpose if purpose))

STATUSES = tuple(Status)
STATUS_CODE = {status: code for code, status in enumerate(STATUSES)}
ACTIVE = frozenset({Status.COMPILING, Status.COMPILED, Status.BENCHMARKING})
UNDER_WAY = ACTIVE | {Status.QUEUED}
FAILED = frozenset({Status.COMPILE_ERROR, Status.RUN_ERROR, Status.TIMEOUT, Status.WRONG})

# Filters, exports and expressions give these a meaning, so a study cannot.
BUILT_IN_NAMES = frozenset(
    {"id", "status", "attempt", "device", "workload", "time", "time_s", "spread", "speedup", "error"}
    | {"stale", "cached", "checked", "failed", "duplicate", "duplicate_of", "baseline"}
)


class Failure(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Why a candidate did not end `ok`. A skipped one carries its reason here too."""

    stage: str
    summary: str
    trace: str = ""


RETIRED = Failure("study", "No longer in the study's space")
# The stage of a row that fails because it reported no time, while others do.
SILENT = "report"


class Candidate(msgspec.Struct, kw_only=True):
    """One row of a run with its latest attempt, as the JSON export gives it."""

    id: int
    # In another tool's results: its folder's name, or its record's own id.
    name: str | None = None
    workload: Workload
    params: Params
    status: Status
    attempt: int
    duplicate_of: int | None
    cached: bool
    stale: bool
    checked: bool
    baseline: bool
    device: str | None
    time_s: float | None
    metrics: dict[str, float]
    error: dict[str, str] | None


class Gap(msgspec.Struct, frozen=True):
    """A configuration that has no result on a workload."""

    workload: int
    params: Params
    # Its candidate, if there is one: it was cancelled, say.
    row: int | None


def workload_key(workload: Workload) -> frozenset[tuple[str, object]]:
    """A workload's identity, whatever the order of its keys."""
    return frozenset((key, tuple(value) if isinstance(value, list) else value) for key, value in workload.items())


def point_key(params: Params) -> tuple[tuple[str, Value], ...]:
    """A point's identity, whatever the order of its parameters."""
    return tuple(sorted(params.items()))
