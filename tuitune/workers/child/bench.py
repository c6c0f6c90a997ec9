"""A benchmark worker's state: the harness, and the inputs that it keeps across candidates."""

from __future__ import annotations

from pathlib import Path

from tuitune.workers.child.backend import Backend, Candidate
from tuitune.workers.child.channel import Channel, Message, board
from tuitune.workers.child.forked import Work, run_forked
from tuitune.workers.child.harness import Harness, Inputs
from tuitune.workers.child.measure import Measurement, Quiet
from tuitune.workers.child.outcome import outcome_of
from tuitune.workers.child.timing import Sampling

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
        self._inputs: dict[Path, Inputs] = {}

    def run(self, job: Message, candidate: Candidate) -> Message:
        path = Path(job["inputs"])
        if job["task"] == "inputs":
            return self._prepare(candidate, path)
        inputs = self._inputs_at(path)

        def work(quiet: Quiet) -> Message:
            measurement = Measurement(self.backend, self.harness, self.sampling, inputs, candidate, quiet)
            if job["task"] == "profile":
                return outcome_of(measurement.profile, "run_error")
            return outcome_of(lambda: measurement.measure(job["timeout_s"], job["purpose"] == "finals"), "run_error")

        return self._isolated(work)

    def _prepare(self, candidate: Candidate, path: Path) -> Message:
        def store() -> Message:
            self.harness.store_inputs(candidate.workload, path)
            return {}

        def load() -> Message:
            self._inputs_at(path)
            return {}

        board.phase("while making the inputs and the reference")
        # In a fork too: a thread pool that the reference started would hang every later fork.
        result = {"status": "ok"} if path.exists() else self._isolated(lambda _: outcome_of(store, "run_error"))
        return outcome_of(load, "run_error") if result.get("status") == "ok" else result

    def _inputs_at(self, path: Path) -> Inputs:
        if path not in self._inputs:
            if sum(kept.stat().st_size for kept in self._inputs) > KEPT_INPUT_BYTES:
                self._inputs.clear()
            self._inputs[path] = self.harness.load_inputs(path)
        return self._inputs[path]

    def _isolated(self, work: Work) -> Message:
        return run_forked(work, self.channel) if self.backend.forks else work(self.channel.quiet)
