"""One candidate in the benchmark lane: load, check, time, or profile."""

from __future__ import annotations

import contextlib
import functools
import gc
import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from tuitune.model.cost import COSTLY_CALL_S, SLOW_CALL_S
from tuitune.workers.child.backend import Backend, Candidate, Skip, Timer, WrongError
from tuitune.workers.child.channel import board
from tuitune.workers.child.measuring import threads
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.costly import CostlyCalls, Sampled
from tuitune.workers.child.measuring.harness import Harness, Inputs
from tuitune.workers.child.measuring.late_writes import refuse_late_writes
from tuitune.workers.child.measuring.loaded import Loaded
from tuitune.workers.child.measuring.repetition import LONG_CALL_S, needs_restoring, time_calls, timer_for
from tuitune.workers.child.measuring.second_inputs import (
    make_second_inputs,
    on_later_call,
    try_second_inputs,
    witness_second_inputs,
)
from tuitune.workers.child.measuring.starvation import noting_starvation
from tuitune.workers.child.measuring.timing import Sampling, sample
from tuitune.workers.child.measuring.witness import Witness
from tuitune.workers.child.messages import Done, Order, Setup
from tuitune.workers.child.outcome import finite_numbers
from tuitune.workers.child.profiling.job import run_profiler
from tuitune.workers.child.profiling.profiler import Calls
from tuitune.workers.child.reads.file_watch import watch

# Sampling that the study did not ask for must not turn a slow candidate into a timeout.
SHARE_OF_LIMIT = 0.7

Quiet = Callable[[], AbstractContextManager[None]]


@dataclass
class Measurement:
    backend: Backend
    harness: Harness
    sampling: Sampling
    inputs: Inputs
    candidate: Candidate
    order: Order
    quiet: Quiet

    def measure(self) -> Done:
        try:
            return self._measure()
        except threads.NeedsCoresError:
            return Done(needs_cores=True)

    def profile(self) -> Done:
        with self._loaded() as loaded, self._on_device():
            board.phase("while profiling")
            metrics = loaded.kernel.profile() if self.backend.profiles else {}
            if self.harness.profile:
                metrics.update(self.harness.profile(loaded.kernel.call, self.candidate) or {})
        return Done(finite_numbers(metrics))

    def run_profiler(self, setup: Setup) -> Done:
        try:
            return run_profiler(setup, self.order, self.backend, self.candidate, self._calls)
        except threads.NeedsCoresError:
            return Done(needs_cores=True)

    @contextlib.contextmanager
    def _calls(self) -> Iterator[Calls]:
        with self._loaded() as loaded:
            with self._kept_serial(loaded):
                first = loaded.call()
            restores = needs_restoring(loaded, self.sampling, first.taken_s, self.order.tries_junk)
            timer = timer_for(loaded, restores, cold=self.sampling.cache == "cold")

            def call() -> object:
                loaded.restore()
                return loaded.call().returned

            board.phase("while profiling")
            with self._on_device():
                yield Calls(call, timer, is_serial=bool(self.order.serial_core))

    def _measure(self) -> Done:
        # Made first, so that nothing the kernel does to the process can affect the reference.
        second = self._second_inputs() if self.order.rechecks and self.harness.checks else None
        if second:
            # The reference's own threads must not pass for the kernel's.
            threads.let_pools_settle()
        self._deadline = monotonic() + self.order.sampling_limit_s - board.allowance_s
        with self._loaded() as loaded:
            others_cpu_s = threads.others_cpu_s() if self.order.rechecks else None
            done = self._check_and_time(loaded)
            if others_cpu_s is not None and loaded.kernel.uses_arguments and threads.others_have_worked(others_cpu_s):
                refuse_late_writes(loaded)
            if second:
                load_again = functools.partial(self.backend.load, self.candidate)
                slow_s = self.order.known_s if self.order.known_s > SLOW_CALL_S else 0.0
                try_second_inputs(loaded, second, self.candidate.workload, load_again, slow_s)
            elif loaded.witness.has_outputs_to_compare and self.order.outputs and (second := self._second_inputs()):
                witness_second_inputs(loaded, second)
            return loaded.witness.testify(done, self.inputs, self.order)

    def _second_inputs(self) -> Inputs | None:
        if self.inputs.skip_reason is not None:
            return None
        board.phase("while making a second set of inputs")
        path = Path(f"{self.order.inputs}.second") if self.order.inputs else None
        with board.uncounted(self.order.inputs_timeout_s):
            second = make_second_inputs(self.harness, self.candidate.workload, self.inputs, path)
        return second and self._own(second)

    def _own(self, inputs: Inputs) -> Inputs:
        if not self.harness.has_candidate_arguments:
            return inputs
        board.phase("in candidate_arguments()")
        with board.uncounted(self.order.inputs_timeout_s):
            return self.harness.for_candidate(inputs, self.candidate.params)

    def _check_and_time(self, loaded: Loaded) -> Done:
        kernel, is_timed, restores, costly = loaded.kernel, self.order.is_timed, False, None
        with contextlib.ExitStack() as timing:
            if kernel.self_timed:
                self._refuse_threaded_program()
                timing.enter_context(self._on_device())
            with self._kept_serial(loaded):
                board.phase("during the first call")
                returned, first_s = loaded.call()
            loaded.check(returned)
            report, returns = kernel.report(), returned is not None
            done = Done(
                finite_numbers(report.metrics),
                samples_s=report.samples_s or (),
                checked=bool(self.harness.checks or report.checked),
                reported_time=bool(report.samples_s),
                can_profile=bool(self.harness.profile or self.backend.profiles),
            )
            if is_timed and report.samples_s is None:
                with loaded.uncounted():
                    restores = needs_restoring(loaded, self.sampling, first_s, self.order.tries_junk)
                    timer = timer_for(loaded, restores, cold := self.sampling.cache == "cold")
                    if first_s > COSTLY_CALL_S and self.sampling.iterations is None:
                        costly = CostlyCalls(loaded, restores, cold, returned)
                del returned
                timing.enter_context(self._kept_serial(loaded))
                if not kernel.self_timed:
                    timing.enter_context(self._on_device())
                metrics = dict(done.metrics)
                with self._noting_starvation(metrics), _without_collecting():
                    sampled, costly = self._sample(loaded, timer, costly, first_s)
                # Further digits are noise, and would double the journal.
                samples_s = [float(f"{seconds:.6g}") for seconds in sampled.samples_s]
                too_short = statistics.median(samples_s) < timer.shortest_s
                done = done._replace(
                    metrics=metrics, samples_s=samples_s, too_short=too_short, shortened=sampled.shortened
                )
        # The last timed call is checked in place of a new one, if it had restored arguments and kept its outputs.
        if costly:
            self._check_later_call(loaded, costly.can_be_checked, costly.returned)
        elif is_timed:
            self._check_later_call(loaded, restores and not returns and min(done.samples_s) > LONG_CALL_S)
        return done

    def _refuse_threaded_program(self) -> None:
        programs = [str(self.candidate.artifact), *self.candidate.dependencies]
        if self.order.serial_core and threads.link_to_threads(programs):
            raise threads.NeedsCoresError

    def _kept_serial(self, loaded: Loaded) -> AbstractContextManager[None]:
        if not self.order.serial_core or self.backend.external:
            return contextlib.nullcontext()
        with loaded.uncounted():
            threads.let_pools_settle()
        return threads.kept_serial()

    def _noting_starvation(self, metrics: dict[str, float]) -> AbstractContextManager[None]:
        if self.order.serial_core or self.backend.external or not self.candidate.device.startswith("cpu"):
            return contextlib.nullcontext()
        return noting_starvation(metrics)

    def _sample(
        self, loaded: Loaded, timer: Timer, costly: CostlyCalls | None, call_s: float
    ) -> tuple[Sampled, CostlyCalls | None]:
        """Returns the samples, and `costly` if it made the last call."""
        board.phase("during the timed calls")
        give_up_at = monotonic() + SHARE_OF_LIMIT * (self._deadline + board.allowance_s - monotonic())
        if costly:
            sampled = costly.sample(self.sampling, call_s, self.order.leader_s, give_up_at)
            if (call_s := sampled.samples_s[-1]) > COSTLY_CALL_S:
                return sampled, costly
        time = functools.partial(time_calls, loaded, timer)
        return Sampled(sample(timer, time, self.sampling, call_s, give_up_at)), None

    def _check_later_call(self, loaded: Loaded, is_made: bool, returned: object = None) -> None:
        """Checks a call after the timing. A kernel that skips its work after the first call would otherwise win."""
        loaded.buffers.check_fences()
        if not loaded.witness.can_object:
            return
        with loaded.uncounted():
            board.phase("during the call after the timing")
            if is_made:
                loaded.kernel.download()
            else:
                loaded.restore()
                returned = loaded.call().returned
            try:
                loaded.check(returned)
            except WrongError as error:
                raise on_later_call(error) from None

    @contextlib.contextmanager
    def _on_device(self) -> Iterator[None]:
        with self.quiet(), threads.pinned(self.order.serial_core):
            yield

    @contextlib.contextmanager
    def _loaded(self) -> Iterator[Loaded]:
        if self.inputs.skip_reason is not None:
            raise Skip(self.inputs.skip_reason)
        inputs = self._own(self.inputs)
        board.phase("while loading")
        buffers = Buffers(inputs.arguments)
        kernel = self.backend.load(self.candidate, buffers.arguments)
        try:
            # Declared before the call, since the kernel may never return.
            watch.declare(self.candidate)
            # What a program that times itself returns is its report, and no output.
            witness = Witness(self.harness, compares=self.backend.takes_harness and not kernel.self_timed)
            yield Loaded(kernel, buffers, self.harness, inputs, self.order.timeout_s, witness)
        except BaseException:
            # After a device fault this fails too, and must not hide the cause.
            with contextlib.suppress(Exception):
                kernel.close()
            raise
        kernel.close()


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_collecting:
            gc.enable()
