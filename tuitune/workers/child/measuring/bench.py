"""A benchmark worker's state: the harness, and the inputs that it keeps across candidates."""

from __future__ import annotations

from pathlib import Path

from tuitune.workers.child.backend import Backend
from tuitune.workers.child.candidate import make_candidate
from tuitune.workers.child.channel import Channel, board
from tuitune.workers.child.measuring import input_files
from tuitune.workers.child.measuring.forked import Forks
from tuitune.workers.child.measuring.harness import Inputs, make_harness
from tuitune.workers.child.measuring.measure import Measurement, Quiet
from tuitune.workers.child.measuring.timing import Sampling
from tuitune.workers.child.messages import Done, Order, Outcome, Setup, Task
from tuitune.workers.child.outcome import outcome_of
from tuitune.workers.child.reads.file_watch import watch

# Above this, other workloads' inputs are dropped from memory, and read from their files again when needed.
KEPT_INPUT_BYTES = 1 << 28


class Bench:
    def __init__(self, backend: Backend, setup: Setup, channel: Channel) -> None:
        self.backend = backend
        self.channel = channel
        self.sampling = Sampling(**setup.sampling)
        self.harness = make_harness(setup)
        self.forks = Forks(self._work, backend, channel)
        self._setup = setup
        self._inputs: dict[Path, Inputs] = {}
        self._kept_bytes = 0

    def run(self, order: Order) -> Outcome:
        path = Path(order.inputs)
        if order.task is not Task.INPUTS:
            self._inputs_at(path)
            return self._isolated(order)
        board.phase("while making the inputs and the reference")
        # Made in a fork, because a thread pool that the reference started would hang every later fork.
        made = Done() if path.exists() else self._isolated(order)
        return outcome_of(lambda: self._load(path)) if isinstance(made, Done) else made

    def _isolated(self, order: Order) -> Outcome:
        return self.forks.run(order) if self.backend.forks else self._work(order, self.channel.quiet)

    def _work(self, order: Order, quiet: Quiet) -> Outcome:
        candidate, path = make_candidate(order, self.backend, self._setup.device), Path(order.inputs)

        @watch.job(order, candidate)
        def work() -> Done:
            if order.task is Task.INPUTS:
                input_files.store(self.harness.make_inputs(candidate.workload), path)
                return Done()
            board.clear()
            measurement = Measurement(
                self.backend, self.harness, self.sampling, self._inputs_at(path), candidate, order, quiet
            )
            if order.task is Task.PROFILER:
                return measurement.run_profiler(self._setup)
            return measurement.profile() if order.task is Task.PROFILE else measurement.measure()

        return outcome_of(work)

    def _load(self, path: Path) -> Done:
        self._inputs_at(path)
        return Done()

    def _inputs_at(self, path: Path) -> Inputs:
        if path not in self._inputs:
            if self._kept_bytes > KEPT_INPUT_BYTES:
                self._inputs, self._kept_bytes = {}, 0
            self._inputs[path] = Inputs.load(path)
            self._kept_bytes += path.stat().st_size
        return self._inputs[path]
