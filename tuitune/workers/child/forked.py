"""Running a job in a fork of the warm worker, where nothing that it does can reach the next one.

The fork holds no descriptor of ours that a kernel could close or write to. It leaves its result in
shared memory, and asks for quiet by stopping itself.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import NoReturn

from tuitune.workers.child.channel import Channel, Message, encode
from tuitune.workers.child.keeper import PR_SET_PDEATHSIG, prctl

RESULT_BYTES = 1 << 22
_NOTHING, _BEGIN_TIMING, _END_TIMING, _DONE = range(4)

Work = Callable[[Callable[[], AbstractContextManager[None]]], Message]


def run_forked(work: Work, channel: Channel) -> Message:
    with mmap.mmap(-1, RESULT_BYTES) as shared:
        child = os.fork()
        if child == 0:
            _run_child(work, channel, shared)
        while os.WIFSTOPPED(status := os.waitpid(child, os.WUNTRACED)[1]):
            request, shared[0] = shared[0], _NOTHING
            if request == _BEGIN_TIMING:
                channel.begin_timing()
            elif request == _END_TIMING:
                channel.end_timing()
            else:
                continue  # The kernel stopped itself, which is a hang.
            os.kill(child, signal.SIGCONT)
        if shared[0] == _DONE:
            shared.seek(1)
            with contextlib.suppress(ValueError):
                result: Message = json.loads(shared.readline())
                return result
        return {"crashed": os.waitstatus_to_exitcode(status)}


def _run_child(work: Work, channel: Channel, shared: mmap.mmap) -> NoReturn:
    @contextlib.contextmanager
    def quiet() -> Iterator[None]:
        shared[0] = _BEGIN_TIMING
        signal.raise_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            shared[0] = _END_TIMING
            signal.raise_signal(signal.SIGSTOP)

    try:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        os.close(channel.fd)
        data = encode(work(quiet))
        shared[1 : 1 + len(data)] = data
        shared[0] = _DONE
        os._exit(0)
    finally:
        os._exit(1)
