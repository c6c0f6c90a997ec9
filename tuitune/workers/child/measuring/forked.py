"""Running jobs in a fork of the warm worker, which nothing that they do can reach.

The fork holds no descriptor of ours that a kernel could close or write to. Jobs and results pass through
shared memory, and it stops itself whenever it has something to say. Forking costs more than a short
measurement, so a fork serves the next candidate too while it is seen to be as it began.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import signal
from collections.abc import Callable, Iterator
from typing import NoReturn

from tuitune.workers.child.channel import Channel, Message, encode
from tuitune.workers.child.hygiene import NativeState
from tuitune.workers.child.keeper import PR_SET_CHILD_SUBREAPER, PR_SET_PDEATHSIG, prctl
from tuitune.workers.child.measuring.measure import Quiet

MESSAGE_BYTES = 1 << 22
MAX_USES = 32
_NOTHING, _BEGIN_TIMING, _END_TIMING, _DONE, _DONE_AND_CLEAN = range(5)


class Forks:
    def __init__(
        self, work: Callable[[Message, Quiet], Message], is_clean: Callable[[], bool], channel: Channel
    ) -> None:
        self._work = work
        self._is_clean = is_clean
        self._channel = channel
        self._shared = mmap.mmap(-1, MESSAGE_BYTES)
        self._uses = 0
        self.pid: int | None = None

    def run(self, job: Message, alone: bool) -> Message:
        """A job that is `alone` gets a fork to itself. A failure in a used fork is only a `suspect` one."""
        if alone:
            self._end()
        self._put(_NOTHING, job)
        was_used = self.pid is not None
        if self.pid is None:
            self.pid, self._uses = os.fork(), 0
            if self.pid == 0:
                self._serve()
        else:
            os.kill(self.pid, signal.SIGCONT)
        self._uses += 1
        result = self._await_result(self.pid)
        is_ok = result.get("status") == "ok"
        if alone or not is_ok or self._shared[0] != _DONE_AND_CLEAN or self._uses >= MAX_USES:
            self._end()
        return {"status": "run_error", "suspect": True} if was_used and not is_ok else result

    def _await_result(self, pid: int) -> Message:
        while os.WIFSTOPPED(status := os.waitpid(pid, os.WUNTRACED)[1]):
            if (request := self._shared[0]) in (_DONE, _DONE_AND_CLEAN):
                return self._get()
            # With no request, the kernel has stopped itself, which is a hang.
            if request in (_BEGIN_TIMING, _END_TIMING):
                self._shared[0] = _NOTHING
                self._channel.begin_timing() if request == _BEGIN_TIMING else self._channel.end_timing()
                os.kill(pid, signal.SIGCONT)
        self.pid = None
        return {"crashed": os.waitstatus_to_exitcode(status)}

    def _end(self) -> None:
        if self.pid is not None:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.pid = None

    def _put(self, state: int, message: Message) -> None:
        data = encode(message)
        self._shared[1 : 1 + len(data)] = data
        self._shared[0] = state

    def _get(self) -> Message:
        self._shared.seek(1)
        message: Message = json.loads(self._shared.readline())
        return message

    # In the fork

    def _serve(self) -> NoReturn:
        try:
            prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            prctl(PR_SET_CHILD_SUBREAPER, 1)
            os.close(self._channel.fd)
            state = NativeState()
            while True:
                result = self._work(self._get(), self._quiet)
                self._put(_DONE_AND_CLEAN if self._is_clean() and state.is_unchanged() else _DONE, result)
                signal.raise_signal(signal.SIGSTOP)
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
