"""A job's candidate, as a back end sees it."""

from __future__ import annotations

from pathlib import Path

from tuitune.workers.child.backend import Backend, Candidate
from tuitune.workers.child.messages import Order


def make_candidate(order: Order, backend: Backend, device: str) -> Candidate:
    directory = Path(order.directory)
    artifact = directory / backend.artifact_name
    # JSON has no tuples.
    params = {name: tuple(value) if isinstance(value, list) else value for name, value in order.params.items()}
    return Candidate(order.id, params, order.workload, directory, artifact, device, order.recorded, traced=order.traced)
