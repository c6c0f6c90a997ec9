"""Linux's perf events for this process, as perf_event_open(2) describes them."""

from __future__ import annotations

import collections
import contextlib
import ctypes
import errno
import mmap
import os
import platform
import struct
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tuitune.workers.child.backend import Window

_SYSCALLS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
_DISABLED, _INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR = 1, 2, 1 << 5, 1 << 6
_READ_BOTH_TIMES, _SAMPLE_IP, _CLOSE_ON_EXEC, _RECORD_SAMPLE = 3, 1, 8, 9
_PR_DISABLE, _PR_ENABLE = 31, 32
# The first version of perf_event_attr: type, size, config, sample_period, sample_type, read_format and the flags.
_ATTRIBUTES = struct.Struct("=IIQQQQQ16x")
_RING_PAGES = 32
_DATA_HEAD_OFFSET = 1024
_libc = ctypes.CDLL(None, use_errno=True)


class Event(NamedTuple):
    type: int
    config: int


CPU_CLOCK = Event(1, 0)


def window() -> Window:
    """Returns a window that enables and disables all events that this thread has opened."""
    prctl = ctypes.cast(_libc.prctl, ctypes.c_void_p).value or 0
    return Window((prctl, _PR_ENABLE, 0, 0), (prctl, _PR_DISABLE, 0, 0))


@contextlib.contextmanager
def _opened(event: Event, thread: int, period_ns: int = 0) -> Iterator[int]:
    if sys.platform != "linux" or platform.machine() not in _SYSCALLS:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    # Unprivileged users may count only user-space events. An inherited event cannot have a ring buffer.
    flags = _DISABLED | _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR | (0 if period_ns else _INHERIT)
    fields = event.type, _ATTRIBUTES.size, event.config, period_ns, _SAMPLE_IP, _READ_BOTH_TIMES, flags
    attributes = ctypes.create_string_buffer(_ATTRIBUTES.pack(*fields))
    words = map(ctypes.c_long, (thread, -1, -1, _CLOSE_ON_EXEC))
    if (descriptor := _libc.syscall(ctypes.c_long(_SYSCALLS[platform.machine()]), attributes, *words)) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class Counter:
    """Counts one event in the given threads, and in any threads that they start."""

    def __init__(self, event: Event, threads: Sequence[int], stack: contextlib.ExitStack) -> None:
        self._descriptors = []
        for thread in threads:
            with contextlib.suppress(ProcessLookupError):
                self._descriptors.append(stack.enter_context(_opened(event, thread)))
        self._last = [0, 0, 0]

    def take(self) -> int | None:
        """Returns the count since the last call, or None if no hardware counter was free for part of that time."""
        readings = (struct.unpack("=QQQ", os.read(descriptor, 24)) for descriptor in self._descriptors)
        before, self._last = self._last, [sum(column) for column in zip(*readings)]
        count, enabled_ns, running_ns = (now - then for now, then in zip(self._last, before))
        return count if running_ns == enabled_ns else None


@contextlib.contextmanager
def ticking(period_ns: int) -> Iterator[collections.Counter[int]]:
    """Samples this thread's instruction pointer while its events are enabled. The counts are filled in on exit."""
    addresses: collections.Counter[int] = collections.Counter()
    with (
        _opened(CPU_CLOCK, 0, period_ns) as descriptor,
        mmap.mmap(descriptor, (1 + _RING_PAGES) * mmap.PAGESIZE) as ring,
    ):
        yield addresses
        # No record has been consumed, so the ring buffer has not wrapped around.
        offset, end = mmap.PAGESIZE, mmap.PAGESIZE + struct.unpack_from("=Q", ring, _DATA_HEAD_OFFSET)[0]
        while offset < end:
            kind, _, size_bytes, address = struct.unpack_from("=IHHQ", ring, offset)
            if kind == _RECORD_SAMPLE:
                addresses[address] += 1
            offset += size_bytes
