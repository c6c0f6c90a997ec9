"""Getting a kernel's arguments out of the CPU's caches."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.workers.child.backend import Memory
from tuitune.workers.child.native.machine_code import Assembly, Register, Routine, runs_here

LINE_BYTES = 64
# The cache size to assume if the machine does not report one.
ASSUMED_CACHE_BYTES = 1 << 26


def evict(memory: Sequence[Memory] | None) -> None:
    """Flushes the memory from the caches. If it is None, its address is unknown, so the whole cache is evicted."""
    if memory is None or not runs_here():
        _ballast()[::LINE_BYTES] += 1
        return
    for each in memory:
        flush_routine()(*lines_of(each))


def lines_of(memory: Memory) -> tuple[int, int]:
    """Returns the address of the memory's first cache line, and the number of lines."""
    first = memory.address // LINE_BYTES
    return first * LINE_BYTES, (memory.address + max(memory.size_bytes, 1) - 1) // LINE_BYTES - first + 1


@functools.cache
def flush_routine() -> Routine:
    """Returns a routine that flushes cache lines. Its arguments are the two values that `lines_of` returns."""
    with Path("/proc/cpuinfo").open() as cpu:
        has_quicker_flush = " clflushopt" in cpu.read(1 << 14)
    code = Assembly()
    code.await_memory()
    with code.repeated(Register.RSI):
        code.flush_line_at_rdi(unordered=has_quicker_flush)
        code.add_number(Register.RDI, LINE_BYTES)
    code.await_memory()
    return code.finish()


@functools.cache
def _ballast() -> Any:
    sizes = [path.read_text().strip() for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")]
    cache_bytes = sum(1024 * int(size[:-1]) for size in sizes if size.endswith("K")) or ASSUMED_CACHE_BYTES
    # Twice the cache's size, since a cache does not strictly evict the oldest line first.
    return np.zeros(2 * cache_bytes, np.uint8)
