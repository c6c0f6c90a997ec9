"""Whether a worker is still as it was before a candidate ran in it."""

from __future__ import annotations

import gc
import os
import re
import resource
import signal
import sys
import threading
import time
from pathlib import Path

from tuitune.workers.child.channel import private_copy
from tuitune.workers.child.keeper import reap_children

_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_CPU, resource.RLIMIT_DATA, resource.RLIMIT_NOFILE)
_THREAD_WATCH_S = 0.005
_NATIVE_FIELDS = re.compile(rb"\n(?:Threads|Sig(?:Pnd|Blk|Ign|Cgt)|ShdPnd|Seccomp|Umask|Uid|VmLck):.*")
_MAX_LEAK_KB = 1 << 16


class Hygiene:
    def __init__(self) -> None:
        self._log_fd = private_copy(2)
        self.settle()

    def settle(self) -> None:
        """Takes the present state, with all that the imports and the device's session set, as clean."""
        self._directory = Path.cwd()
        self._streams = sys.stdout, sys.stderr
        self._had_children = reap_children()
        self._state = _process_state()

    def restore(self) -> None:
        """Restores the working folder and the standard streams."""
        os.chdir(self._directory)
        os.dup2(self._log_fd, 1)
        os.dup2(self._log_fd, 2)
        sys.stdout, sys.stderr = self._streams

    def is_spoiled(self) -> bool:
        return (
            _process_state() != self._state
            or any(stream.closed for stream in self._streams)
            or (not self._had_children and reap_children())
            or _has_busy_threads()
        )


class NativeState:
    """What native code can change in its process, as far as Linux tells. Elsewhere, all counts as changed."""

    def __init__(self) -> None:
        self._first, self._resident_kb = self._read()

    def is_unchanged(self) -> bool:
        state, resident_kb = self._read()
        leaked_kb, self._resident_kb = resident_kb - self._resident_kb, resident_kb
        return state is not None and state == self._first and leaked_kb < _MAX_LEAK_KB and not reap_children()

    def _read(self) -> tuple[object, int]:
        try:
            status = Path("/proc/self/status").read_bytes()
            streams = [(stat.st_dev, stat.st_ino) for stat in map(os.fstat, (0, 1, 2))]
            state = _NATIVE_FIELDS.findall(status), streams, Path.cwd()
            return (state, _process_state()), int(status.partition(b"VmRSS:")[2].split()[0])
        except OSError:
            return None, 0


def _process_state() -> tuple[object, ...]:
    one, tiny, least = 1.0, 2.0**-60, sys.float_info.min
    return (
        # At least one of these differs under another rounding mode, or with flush to zero.
        (one + tiny, one - tiny, (least / 2).hex()),
        os.sched_getaffinity(0) if sys.platform == "linux" else None,
        os.getpriority(os.PRIO_PROCESS, 0),
        os.getpgrp(),
        [resource.getrlimit(limit) for limit in _LIMITS],
        [signal.getitimer(timer)[0] > 0 for timer in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)],
        (sys.gettrace(), sys.getprofile(), gc.isenabled(), time.perf_counter, time.sleep),
    )


def _has_busy_threads() -> bool:
    """Whether other threads use the CPU. An idle thread pool is harmless, and worth keeping."""
    if threading.active_count() == 1:
        return False
    before_s = time.process_time() - time.thread_time()
    time.sleep(_THREAD_WATCH_S)
    return time.process_time() - time.thread_time() - before_s > _THREAD_WATCH_S / 10
