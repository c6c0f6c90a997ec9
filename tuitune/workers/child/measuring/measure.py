"""One candidate in the benchmark lane: load, check, time, or profile."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from time import monotonic
from typing import Any

from tuitune.workers.child.backend import Backend, Candidate, Kernel, Skip, WrongError
from tuitune.workers.child.channel import board
from tuitune.workers.child.file_watch import watch
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.harness import Harness, Inputs
from tuitune.workers.child.measuring.timing import Sampling, sample
from tuitune.workers.child.messages import Done
from tuitune.workers.child.outcome import finite_numbers

Quiet = Callable[[], AbstractContextManager[None]]


@dataclass
class Measurement:
    backend: Backend
    harness: Harness
    sampling: Sampling
    inputs: Inputs
    candidate: Candidate
    quiet: Quiet

    def measure(self, timeout_s: float, recheck: bool) -> Done:
        deadline = monotonic() + timeout_s
        with self._loaded() as kernel, contextlib.ExitStack() as timing:
            if kernel.self_timed:
                timing.enter_context(self.quiet())
            board.phase("during the first call")
            call_s = self._call_and_check(kernel)
            report = kernel.report()
            samples_s = report.samples_s
            if samples_s is None:
                board.phase("during the timed calls")
                if not kernel.self_timed:
                    timing.enter_context(self.quiet())
                samples_s = self._sample(kernel, call_s, deadline - monotonic())
                # Further digits are noise, and would double the journal.
                samples_s = [float(f"{seconds:.6g}") for seconds in samples_s]
            timing.close()
            self._buffers.check_fences()
            if recheck and self.harness.checks:
                self._check_again(kernel)
        return Done(
            finite_numbers(report.metrics),
            samples_s=samples_s,
            checked=bool(self.harness.checks or report.checked),
            can_profile=bool(self.harness.profile or self.backend.profiles),
        )

    def profile(self) -> Done:
        with self._loaded() as kernel, self.quiet():
            board.phase("while profiling")
            metrics = kernel.profile() if self.backend.profiles else {}
            if self.harness.profile:
                metrics.update(self.harness.profile(kernel.call, self.candidate) or {})
        return Done(finite_numbers(metrics))

    @contextlib.contextmanager
    def _loaded(self) -> Iterator[Kernel]:
        if self.inputs.skip_reason is not None:
            raise Skip(self.inputs.skip_reason)
        board.phase("while loading")
        self._pid = os.getpid()
        self._buffers = Buffers(self.inputs.arguments)
        kernel = self.backend.load(self.candidate, self._buffers.arguments)
        try:
            # Now, since the kernel may never return.
            watch.declare(self.candidate)
            yield kernel
        except BaseException:
            # After a device fault this fails too, and must not hide the cause.
            with contextlib.suppress(Exception):
                kernel.close()
            raise
        kernel.close()

    def _call_and_check(self, kernel: Kernel) -> float:
        started = monotonic()
        returned: Any = kernel.call()
        self._end_forked_copy()
        kernel.download()
        call_s = monotonic() - started
        self._buffers.check_fences()
        if self.harness.checks:
            board.phase("during the check")
            self.harness.check(self.inputs, self._buffers, returned)
        return call_s

    def _check_again(self, kernel: Kernel) -> None:
        """A kernel that is right only once, and then skips its work, would otherwise win."""
        self._restore(kernel)
        board.phase("during the call after the timing")
        try:
            self._call_and_check(kernel)
        except WrongError as error:
            raise WrongError(f"Right at first, but not on a later call: {error}", trace=error.trace) from None

    def _sample(self, kernel: Kernel, call_s: float, time_left_s: float) -> list[float]:
        def time_calls(calls: int) -> float:
            if self.sampling.reset:
                self._restore(kernel)
            taken_s = kernel.time(calls)
            self._end_forked_copy()
            return taken_s

        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return sample(time_calls, self.sampling, call_s, time_left_s)
        finally:
            if was_collecting:
                gc.enable()

    def _restore(self, kernel: Kernel) -> None:
        self._buffers.restore()
        kernel.upload()

    def _end_forked_copy(self) -> None:
        """A kernel that forks returns twice."""
        if os.getpid() != self._pid:
            os._exit(0)
