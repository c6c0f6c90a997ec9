"""A job's candidate, as a back end sees it."""

from __future__ import annotations

from pathlib import Path

from tuitune.workers.child.backend import Backend, Candidate
from tuitune.workers.child.channel import Message


def make_candidate(job: Message, backend: Backend, device: str) -> Candidate:
    directory = Path(job["directory"])
    artifact = directory / backend.artifact_name
    return Candidate(
        job["id"], job["params"], job["workload"], directory, artifact, device, job["recorded"], traced=job["traced"]
    )
