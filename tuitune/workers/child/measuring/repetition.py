"""Making each timed call the same work as the one that was checked."""

from __future__ import annotations

import ctypes
import functools
from time import monotonic
from typing import Any

import numpy as np

from tuitune.workers.child.backend import Kernel, Memory, Timer, Window
from tuitune.workers.child.channel import board
from tuitune.workers.child.measuring.buffers import Region
from tuitune.workers.child.measuring.layout import bytes_differ
from tuitune.workers.child.measuring.loaded import Loaded
from tuitune.workers.child.measuring.timing import Sampling
from tuitune.workers.child.native.eviction import evict

# For a call this long, restoring does not affect the time, and is cheaper than a call to test the need.
LONG_CALL_S = 0.02
# A larger output fits in no cache, so restoring does not affect the time, and the test would take memory.
MAX_JUNK_BYTES = 1 << 25
# Finite in any float of 16 bits, and of both signs, so that a running minimum or maximum keeps some of it.
_JUNK = (3001.0, -3001.0)


def needs_restoring(loaded: Loaded, how: Sampling, call_s: float, tries_junk: bool) -> bool:
    """Whether to restore the arguments between timed calls. Call it just after the first call. In doubt, yes."""
    if how.reset != "auto":
        return bool(how.reset)
    if _overrides(loaded.kernel, "upload") and not _overrides(loaded.kernel, "download"):
        # What it does to the device's copy cannot be seen.
        return True
    if not (changed := loaded.buffers.changed()):
        return False
    can_try = tries_junk and call_s <= LONG_CALL_S and len(changed) == 1
    return not (can_try and _is_only_overwritten(loaded, changed[0]))


def _is_only_overwritten(loaded: Loaded, name: str) -> bool:
    """Whether the kernel leaves the same values when it finds junk in their place.

    Its own output would not do for junk, since a sort leaves that as it is. Only blank floats are tried: junk in an
    index, or in what the harness meant as input, could crash a kernel that is right.
    """
    output = loaded.buffers.arguments[name]
    if not isinstance(output, np.ndarray) or not _is_float(output.dtype) or not output.flags.writeable:
        return False
    regions = [region for region in loaded.buffers.regions if region.has_changed()]
    if len(regions) != 1 or len(regions[0].views) != 1 or regions[0].size_bytes > MAX_JUNK_BYTES:
        return False
    region, view = regions[0], regions[0].views[0][1]
    before = view.of(region.pristine)
    if not ((before == before.flat[0]).all() or (before != before).all()):
        return False
    first_result = region.memory.copy()
    junk = np.full(output.size, _JUNK[0], output.dtype)
    junk[1::2] = _JUNK[1]
    # Where the result is the blank itself, the kernel may have written nothing.
    is_written = (output != before) & (output == output)
    np.copyto(output, junk.reshape(output.shape), where=is_written)
    board.phase("during a call with junk in its output", has_junk=True)
    loaded.kernel.upload()
    loaded.call()
    loaded.buffers.check_fences()
    board.phase("before the timed calls")
    return not bytes_differ(first_result, region.memory)


def _is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "fc" or dtype.name == "bfloat16"


def timer_for(loaded: Loaded, restores: bool, cold: bool) -> Timer:
    """Chooses the timer. Call it while the buffers still hold a call's results."""
    memory = [_memory_of(region, restores and region.has_changed()) for region in loaded.buffers.regions]
    in_regions = {name for region in loaded.buffers.regions for name, _ in region.views}
    # Only Python can restore a container.
    is_plain = not restores or in_regions.issuperset(loaded.buffers.changed())
    native = loaded.kernel.native_timer(memory, cold) if is_plain else None
    return native or FromPython(loaded, restores, cold)


def _memory_of(region: Region, is_restored: bool) -> Memory:
    return Memory(region.address, region.size_bytes, region.pristine.ctypes.data if is_restored else None)


class FromPython(Timer):
    def __init__(self, loaded: Loaded, restores: bool, cold: bool) -> None:
        memory = [_memory_of(region, is_restored=False) for region in loaded.buffers.regions]
        self._loaded, self._restores, self._cold = loaded, restores, cold
        # A runtime's own copy of the arguments lies elsewhere.
        self._evicted = memory if loaded.kernel.uses_arguments and not _overrides(loaded.kernel, "upload") else None
        # Writing the others again would only disturb the caches.
        self._changed = [region for region in loaded.buffers.regions if region.has_changed()]
        self.batches = not (restores or cold)

    def time(self, calls: int) -> float:
        self.prepare()
        return self._loaded.kernel.time(calls)

    def call_within(self, window: Window, calls: int, idle: bool) -> None:
        start, stop = (
            functools.partial(ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * len(words))(address), *words)
            for address, *words in window
        )
        rounds, calls_a_round = (1, calls) if self.batches else (calls, 1)
        for _ in range(rounds):
            self.prepare()
            start()
            self._loaded.kernel.time(0 if idle else calls_a_round)
            stop()

    def prepare(self) -> None:
        if not self.batches:
            with self._loaded.uncounted():
                if self._restores:
                    self._loaded.restore(self._changed)
                if self._cold:
                    evict(self._evicted)


def time_calls(loaded: Loaded, timer: Timer, calls: int) -> float:
    started = monotonic()
    taken_s = timer.time(calls)
    loaded.end_forked_copy()
    if timer.is_native:
        # A native timer restores and evicts by itself, which must not count against the timeout.
        board.allow(monotonic() - started - taken_s)
    return taken_s


def _overrides(kernel: Kernel, method: str) -> bool:
    return getattr(getattr(kernel, method), "__func__", None) is not getattr(Kernel, method)
