"""The worker's side of a trace."""

from __future__ import annotations

import contextlib
import marshal
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

from tuitune.workers.child.keeper import prctl, reap_children
from tuitune.workers.child.tracing.accesses import Accesses
from tuitune.workers.child.tracing.syscalls import AUDIT_ARCH, filter_installer
from tuitune.workers.child.tracing.tracer import END_SIGNAL, NO_TRACING, become_tracer

# From linux/prctl.h. Under Yama, a process must name a tracer that is not its ancestor.
PR_SET_PTRACER = 0x59616D61


class Trace:
    """Covers every process that this one starts within its `with` block, by whatever means."""

    _is_on: ClassVar[bool] = False
    _tracers: ClassVar[set[int]] = set()

    def __init__(self) -> None:
        self.accesses = Accesses({}, set(), set(), set(), set(), NO_TRACING)
        self._fds: list[int] = []

    def __enter__(self) -> Trace:
        if AUDIT_ARCH:
            with contextlib.suppress(OSError):
                Trace._is_on = self._start()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            if Trace._is_on:
                Trace._is_on = False
                self._finish()
        finally:
            for fd in self._fds:
                os.close(fd)

    @classmethod
    def child_setup(cls) -> Callable[[], None] | None:
        """A `preexec_fn` that makes the child stop only at calls on files, which is cheaper to trace."""
        return filter_installer() if cls._is_on else None

    @classmethod
    def has_other_children(cls) -> bool:
        """Whether a process that was started earlier is still running. A new trace would not see it."""
        if not reap_children():
            return False
        lists = [path.read_text() for path in Path("/proc/self/task").glob("*/children")]
        return not lists or any(int(pid) not in cls._tracers for pids in lists for pid in pids.split())

    def _start(self) -> bool:
        for pid in list(self._tracers):
            if _has_ended(pid):
                self._tracers.remove(pid)
        # We keep the pipe's read end open too, so that a dead tracer cannot cause a SIGPIPE.
        their_orders_fd, self._orders_fd = os.pipe()
        self._answers_fd, their_answers_fd = os.pipe()
        self._fds = [their_orders_fd, self._orders_fd, self._answers_fd]
        worker = os.getpid()
        # Signals sent to the group during a fork also reach the child, unless they are ignored.
        # Unless SIGCONT is blocked, the tracer could therefore be paused and never continued.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCONT])
        try:
            if (tracer := os.fork()) == 0:
                become_tracer(worker, their_orders_fd, their_answers_fd)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(their_answers_fd)
        self._tracers.add(tracer)
        prctl(PR_SET_PTRACER, tracer)
        os.write(self._orders_fd, b".")
        return bool(os.read(self._answers_fd, 1))

    def _finish(self) -> None:
        os.write(self._orders_fd, b".")
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [END_SIGNAL])
        signal.raise_signal(END_SIGNAL)
        with os.fdopen(self._answers_fd, "rb", closefd=False) as answers:
            try:
                self.accesses = Accesses(*marshal.loads(answers.read()))
            except (EOFError, ValueError):
                self.accesses = self.accesses._replace(gap="ends its tracer", hindered=True)


def _has_ended(pid: int) -> bool:
    try:
        return bool(os.waitpid(pid, os.WNOHANG)[0])
    except ChildProcessError:
        return True
