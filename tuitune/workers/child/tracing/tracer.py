"""The tracer: a fork of the worker that follows, with ptrace, every process that the worker starts.

Seccomp's own notifications would need no ptrace, but a signal can interrupt one. Under dash, whose SIGCHLD
does not restart a call, a `[ -f x ]` or a redirection would then fail now and again.

The worker's own threads are watched only for their forks. A process with our filter stops at the calls on
files, and any other at every call. A filtered process cannot do without its tracer, which therefore stays until
the last of them has ended.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import marshal
import os
import re
import signal
import struct
from typing import NoReturn

from tuitune.workers.child.tracing.accesses import AccessLog
from tuitune.workers.child.tracing.decoding import Thread, note_call
from tuitune.workers.child.tracing.syscalls import AUDIT_ARCH, CALLS_BY_NUMBER

# The worker ignores this signal, but it still stops there for the tracer.
END_SIGNAL = signal.SIGURG
NO_TRACING = "cannot be traced on this machine"

# From linux/ptrace.h and linux/wait.h.
_CONTINUE, _DETACH, _NEXT_CALL = 7, 17, 24
_SEIZE, _INTERRUPT, _LISTEN, _GET_CALL = 0x4206, 0x4207, 0x4208, 0x420E
_FORKED, _VFORKED, _CLONED, _EXECUTED, _FILTERED, _STOPPED = 1, 2, 3, 4, 7, 128
_OPTIONS = 1 | sum(1 << event for event in (_FORKED, _VFORKED, _CLONED, _EXECUTED, _FILTERED))
_CALL_SIGNAL = signal.SIGTRAP | 0x80
_LEAVING_CALL = 2
_CALL = struct.Struct("B3xI16x7Q")
_ANY_THREAD = 0x40000000


def become_tracer(worker: int, orders_fd: int, answers_fd: int) -> NoReturn:
    """Begins at the first byte on `orders_fd`, and confirms with a byte. A second byte and END_SIGNAL end it."""
    try:
        gc.disable()
        # A build that is being terminated still needs its tracer while it cleans up.
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGPIPE):
            signal.signal(number, signal.SIG_IGN)
        for fd in set(map(int, os.listdir("/proc/self/fd"))) - {orders_fd, answers_fd}:
            # The descriptor of the listing itself is already closed.
            with contextlib.suppress(OSError):
                os.close(fd)
        tracer = _Tracer(worker, orders_fd, answers_fd)
        if os.read(orders_fd, 1) and tracer.seize():
            os.set_blocking(orders_fd, False)
            os.write(answers_fd, b".")
            tracer.follow()
    finally:
        os._exit(0)


class _Tracee(Thread):
    def __init__(self, pid: int, *, is_worker: bool, is_filtered: bool = False) -> None:
        super().__init__(pid)
        self.is_worker = is_worker
        self.is_filtered = is_filtered


class _Tracer:
    def __init__(self, worker: int, orders_fd: int, answers_fd: int) -> None:
        self._worker = worker
        self._orders_fd = orders_fd
        self._answers_fd = answers_fd
        self._ptrace = ctypes.CDLL(None).ptrace
        self._ptrace.argtypes, self._ptrace.restype = (ctypes.c_long,) * 4, ctypes.c_long
        self._call = ctypes.create_string_buffer(_CALL.size)
        self._tracees: dict[int, _Tracee] = {}
        self._log = AccessLog()
        self._has_ended = False
        self._report = b""

    def seize(self) -> bool:
        for pid in map(int, os.listdir(f"/proc/{self._worker}/task")):
            if self._ptrace(_SEIZE, pid, 0, _OPTIONS) == 0:
                self._tracees[pid] = _Tracee(pid, is_worker=True)
        return self._worker in self._tracees

    def follow(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, _ANY_THREAD)
                if os.WIFSTOPPED(status):
                    self._take_stop(pid, os.WSTOPSIG(status), status >> 16)
                elif ended := self._tracees.pop(pid, None):
                    ended.forget_memory()
                # Reported only after detaching, so that the next tracer can attach to the worker.
                if self._report and not any(tracee.is_worker for tracee in self._tracees.values()):
                    with contextlib.suppress(OSError), open(self._answers_fd, "wb") as answers:
                        answers.write(self._report)
                    self._report = b""

    def _take_stop(self, pid: int, number: int, event: int) -> None:
        tracee, passed_on = self._tracees.get(pid) or self._adopt(pid), 0
        if event == _FILTERED or number == _CALL_SIGNAL:
            tracee.is_filtered |= event == _FILTERED
            if not self._has_ended:
                self._note(pid, tracee)
        elif event == _EXECUTED:
            tracee.forget_memory()
        elif not event:
            passed_on = number
            if tracee.is_worker and number == END_SIGNAL and not self._has_ended:
                self._end_if_ordered(pid)
        if self._has_ended and tracee.is_worker:
            self._ptrace(_DETACH, pid, 0, passed_on)
            del self._tracees[pid]
        elif event == _STOPPED and number != signal.SIGTRAP:
            # It is paused, and stays so until SIGCONT.
            self._ptrace(_LISTEN, pid, 0, 0)
        else:
            runs_on = tracee.is_worker or tracee.is_filtered or self._has_ended
            self._ptrace(_CONTINUE if runs_on else _NEXT_CALL, pid, 0, passed_on)

    def _adopt(self, pid: int) -> _Tracee:
        process, parent = pid, 0
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{pid}/status", "rb", buffering=0) as status:
            process, parent = map(int, re.findall(rb"\n(?:Tgid|PPid):\s*(\d+)", status.read(1 << 10)))
        maker = self._tracees.get(parent if process == pid else process)
        tracee = _Tracee(pid, is_worker=process == self._worker, is_filtered=bool(maker and maker.is_filtered))
        self._tracees[pid] = tracee
        return tracee

    def _note(self, pid: int, tracee: _Tracee) -> None:
        log = self._log
        if self._ptrace(_GET_CALL, pid, _CALL.size, ctypes.addressof(self._call)) < 0:
            # Either it was just killed, or Linux is older than 5.3.
            log.gap = NO_TRACING
            return
        stage, arch, number, *arguments = _CALL.unpack_from(self._call)
        if arch != AUDIT_ARCH:
            log.gap, log.hindered = "starts a program for another instruction set", True
        elif stage != _LEAVING_CALL and (call := CALLS_BY_NUMBER.get(number)):
            try:
                note_call(log, tracee, call, arguments)
            except Exception:  # Whatever it is, the build must go on.
                log.gap = "starts a program that cannot be looked into"

    def _end_if_ordered(self, stopped: int) -> None:
        try:
            os.read(self._orders_fd, 1)
        except BlockingIOError:
            return
        self._has_ended, self._report = True, marshal.dumps(tuple(self._log.summary()))
        for pid, tracee in self._tracees.items():
            if tracee.is_worker and pid != stopped:
                self._ptrace(_INTERRUPT, pid, 0, 0)
