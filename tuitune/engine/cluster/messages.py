"""The messages between a runner and a host. All paths in them are the runner's paths."""

from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from tuitune.model.candidate import Lane
from tuitune.study.schema import Isolation
from tuitune.workers.jobs import Job, Prepared, Recipe, Result

# The key under which the scheduler stores a worker's `Offer`.
OFFER_KEY = "tuitune"
# Files are sent in chunks, so that no process holds a whole large file in memory.
CHUNK_BYTES = 1 << 24


class Offer(msgspec.Struct, frozen=True, kw_only=True):
    """What a worker tells the scheduler as it joins."""

    version: str
    name: str
    platform: str
    cpu: str
    compile_jobs: int
    devices: list[str]


@dataclass(frozen=True)
class Terms:
    """What a host needs to know of a run."""

    # The runner's client id at the scheduler. It also names the topic on which the host publishes notices.
    client: str
    # An id that is new each time the runner joins the host.
    visit: str
    holder: str
    work_dir: str
    isolation: Isolation


@dataclass(frozen=True)
class Seat:
    """One of a hosted run's slots."""

    number: int
    lane: Lane
    device: str


class File(NamedTuple):
    digest: str
    mode: int


Files = dict[str, File]


@dataclass(frozen=True)
class Order:
    ticket: int
    seat: Seat
    recipe: Recipe
    # With no job, the order only starts the slot's worker.
    job: Job | None
    # Keyed by absolute path.
    study_files: Files
    # Keyed by the path within the job's folder.
    build_files: Files


@dataclass
class Delivery:
    prepared: Prepared | None = None
    result: Result | None = None
    logs: dict[str, bytes] = field(default_factory=dict)
    made: Files = field(default_factory=dict)
    # The contents of the small files in `made` that the runner has not received before, keyed by hash.
    contents: dict[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Refusal:
    """The host cannot do this run's work, for a reason that would stop a local run."""

    reason: str


@dataclass(frozen=True)
class Gone:
    """The hosted run is closed or closing."""
