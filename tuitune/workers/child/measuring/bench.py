"""A benchmark worker's state: the harness, and the inputs that it keeps across candidates."""

from __future__ import annotations

from pathlib import Path

from tuitune.workers.child.backend import Backend
from tuitune.workers.child.candidate import make_candidate
from tuitune.workers.child.channel import Channel, Message, board
from tuitune.workers.child.measuring.forked import Forks
from tuitune.workers.child.measuring.harness import Harness, Inputs
from tuitune.workers.child.measuring.measure import Measurement, Quiet
from tuitune.workers.child.measuring.timing import Sampling
from tuitune.workers.child.outcome import outcome_of

# Past this, the inputs of other workloads are let go, and read from their file again when needed.
KEPT_INPUT_BYTES = 1 << 28


def make_harness(setup: Message) -> Harness:
    path = Path(setup["study_dir"], setup["harness"]) if setup["harness"] else None
    return Harness(path, setup["rtol"], setup["atol"])


class Bench:
    def __init__(self, backend: Backend, setup: Message, channel: Channel) -> None:
        self.backend = backend
        self.channel = channel
        self.sampling = Sampling(**setup["sampling"])
        self.harness = make_harness(setup)
        self.forks = Forks(self._work, backend.has_unloaded, channel)
        self._device: str = setup["device"]
        self._limits_memory: bool = setup["limits_memory"]
        self._inputs: dict[Path, Inputs] = {}

    def run(self, job: Message) -> Message:
        path = Path(job["inputs"])
        if job["task"] != "inputs":
            self._inputs_at(path)
            return self._isolated(job)
        board.phase("while making the inputs and the reference")
        # In a fork too: a thread pool that the reference started would hang every later fork.
        result = {"status": "ok"} if path.exists() else self._isolated(job)
        return outcome_of(lambda: self._load(path), "run_error") if result.get("status") == "ok" else result

    def _isolated(self, job: Message) -> Message:
        if not self.backend.forks:
            return self._work(job, self.channel.quiet)
        # The finals must owe nothing to an earlier candidate, and a leak must not count against a later one.
        return self.forks.run(job, alone=bool(job["task"] != "measure" or job["purpose"] or self._limits_memory))

    def _work(self, job: Message, quiet: Quiet) -> Message:
        candidate, path = make_candidate(job, self.backend, self._device), Path(job["inputs"])

        def work() -> Message:
            if job["task"] == "inputs":
                self.harness.store_inputs(candidate.workload, path)
                return {}
            board.clear()
            measurement = Measurement(
                self.backend, self.harness, self.sampling, self._inputs_at(path), candidate, quiet
            )
            if job["task"] == "profile":
                return measurement.profile()
            return measurement.measure(job["timeout_s"], job["purpose"] == "finals")

        return outcome_of(work, "run_error")

    def _load(self, path: Path) -> Message:
        self._inputs_at(path)
        return {}

    def _inputs_at(self, path: Path) -> Inputs:
        if path not in self._inputs:
            if sum(kept.stat().st_size for kept in self._inputs) > KEPT_INPUT_BYTES:
                self._inputs.clear()
            self._inputs[path] = self.harness.load_inputs(path)
        return self._inputs[path]
