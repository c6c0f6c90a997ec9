"""Running jobs in a fork of the worker, so that a kernel cannot damage the worker itself.

The fork holds no descriptor of ours that a kernel could close or write to. Jobs and results pass through
shared memory, and the fork stops itself to signal a message. Forking costs more than a short
measurement, so a fork also serves the next candidate if its state is seen to be unchanged.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import signal
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from tuitune.model.crash import Caught
from tuitune.workers.child.backend import Backend
from tuitune.workers.child.channel import Channel
from tuitune.workers.child.crashes.handler import handler
from tuitune.workers.child.crashes.inspection import Inspection
from tuitune.workers.child.hygiene import NativeState
from tuitune.workers.child.keeper import PR_SET_CHILD_SUBREAPER, PR_SET_PDEATHSIG, prctl
from tuitune.workers.child.measuring.measure import Quiet
from tuitune.workers.child.messages import Crashed, Done, Order, Outcome, decode, encode

MESSAGE_BYTES = 1 << 22
MAX_USES = 32
_NOTHING, _BEGIN_TIMING, _END_TIMING, _DONE, _DONE_AND_CLEAN = range(5)


class Forks:
    def __init__(self, work: Callable[[Order, Quiet], Outcome], backend: Backend, channel: Channel) -> None:
        self._work = work
        self._backend = backend
        self._channel = channel
        self._shared = mmap.mmap(-1, MESSAGE_BYTES)
        # How many jobs the last job's fork had served before it.
        self.earlier_jobs = 0
        self.pid: int | None = None
        self._artifact = Path()
        if backend.forks:
            handler.prepare()
        # Whether it can tell where a fork crashed or hangs.
        self.catches = handler.is_ready
        if self.catches:
            signal.signal(signal.SIGUSR1, self._report_hang)

    def run(self, order: Order) -> Outcome:
        if order.alone:
            self._end()
        self._put(_NOTHING, order)
        self._artifact = Path(order.directory, self._backend.artifact_name)
        if self.pid is None:
            handler.clear()
            self.pid, self.earlier_jobs = os.fork(), 0
            if self.pid == 0:
                self._serve()
        else:
            self.earlier_jobs += 1
            os.kill(self.pid, signal.SIGCONT)
        outcome = self._await_outcome(self.pid)
        is_sound = isinstance(outcome, Done) and self._shared[0] == _DONE_AND_CLEAN
        if order.alone or not is_sound or self.earlier_jobs + 1 >= MAX_USES:
            self._end()
        return outcome

    def _await_outcome(self, pid: int) -> Outcome:
        while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
            if records := handler.records():
                self._channel.send(Inspection(pid, self._artifact).of_crash())
                return Crashed(-records[0].signal)
            if (request := self._shared[0]) in (_DONE, _DONE_AND_CLEAN):
                outcome: Outcome = self._get()
                return outcome
            # With no request, the kernel has stopped itself, which is a hang.
            if request in (_BEGIN_TIMING, _END_TIMING):
                self._shared[0] = _NOTHING
                self._channel.begin_timing() if request == _BEGIN_TIMING else self._channel.end_timing()
                os.kill(pid, signal.SIGCONT)
        self.pid = None
        return Crashed(os.waitstatus_to_exitcode(status))

    def _report_hang(self, *_: object) -> None:
        """Sends the fork's stack. The runner signals for this when a job times out."""
        with contextlib.suppress(OSError):
            self._channel.send(Inspection(self.pid, self._artifact).of_hang() if self.pid else Caught())
        signal.signal(signal.SIGUSR1, signal.SIG_DFL)
        signal.raise_signal(signal.SIGUSR1)

    def _end(self) -> None:
        if self.pid is not None:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.pid = None

    def _put(self, state: int, message: Order | Outcome) -> None:
        data = encode(message)
        self._shared[1 : 1 + len(data)] = data
        self._shared[0] = state

    def _get(self) -> Any:
        self._shared.seek(1)
        return decode(self._shared.readline())

    # In the fork

    def _serve(self) -> NoReturn:
        try:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            prctl(PR_SET_CHILD_SUBREAPER, 1)
            os.close(self._channel.fd)
            signal.signal(signal.SIGUSR1, signal.SIG_DFL)
            handler.install()
            state = NativeState()
            while True:
                outcome = self._work(self._get(), self._quiet)
                self._put(_DONE_AND_CLEAN if self._backend.has_unloaded() and state.is_unchanged() else _DONE, outcome)
                signal.raise_signal(signal.SIGSTOP)
                handler.install()
        finally:
            os._exit(1)

    @contextlib.contextmanager
    def _quiet(self) -> Iterator[None]:
        self._shared[0] = _BEGIN_TIMING
        signal.raise_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._shared[0] = _END_TIMING
            signal.raise_signal(signal.SIGSTOP)
