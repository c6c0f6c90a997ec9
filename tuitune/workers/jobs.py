"""What a slot is given and what it gives back: plain data, which can travel to another host."""

from typing import Any, Literal

import msgspec

from tuitune.model.candidate import Lane, Params, Status, Workload

Task = Literal["build", "measure", "profile", "shell"]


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
    # Those that a build may read.
    build_files: list[str]
    harness: str | None
    rtol: float | None
    atol: float | None
    sampling: dict[str, Any]
    needs_time: bool
    device_env: str | None
    compile: LaneRecipe
    benchmark: LaneRecipe
    builds: bool
    cacheable: bool
    artifact_name: str
    # Whether a candidate runs in the worker's own process.
    shares_process: bool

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
    # For a build: do not take a failure from the cache.
    fresh: bool = False
    # Set for a job that is not the candidate's own attempt: "finals", "drift", "profile" or "finalize".
    purpose: str = ""
    # What the back end's recording holds of this point, if it has one.
    recorded: dict[str, Any] = {}
    # For "shell".
    command: str = ""
    # For a measurement: the hash of the folder's files, as the build gave it.
    bundle: str | None = None


class Result(msgspec.Struct, kw_only=True, omit_defaults=True):
    status: Status
    summary: str = ""
    trace: str = ""
    commands: list[str] = []
    metrics: dict[str, float] = {}
    # The user's files that the job turned out to read, as paths from the study's folder.
    user_files: list[str] = []

    # Of a build. `binary` hashes the artifact, if there is one, and `bundle` all that was built.
    binary: str | None = None
    bundle: str | None = None
    launch: str = ""
    cached: bool = False
    repeatable: bool = False
    dependencies: list[str] = []

    # Of a measurement.
    samples_s: list[float] = []
    checked: bool = False
    can_profile: bool = False
    # It raised what its back end did not foresee, or crashed.
    unforeseen: bool = False
    spent: bool = False
    # It failed where another candidate had run before it, and is to be tried where none has.
    suspect: bool = False
