"""A candidate's own copies of the arguments, fenced so that a stray write shows."""

from __future__ import annotations

import ctypes
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.workers.child.backend import Arguments, CandidateError

PAGE_BYTES = mmap.PAGESIZE
# Beyond the canaries lie pages that fault. Address space is free, so they are wide.
FENCE_BYTES = 256 * PAGE_BYTES
# Arrays that all began on a page boundary would compete for the same cache sets.
STAGGER_BYTES = 256
MIN_CANARY_BYTES = 1024
CANARY = 0xA5
PROT_NONE = 0

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class Buffers:
    def __init__(self, pristine: Arguments) -> None:
        self._pristine = pristine
        self._canaries: list[tuple[str, str, NDArray[np.uint8]]] = []
        self.arguments = dict(pristine)
        # One array under two names stays one array.
        copies: dict[int, NDArray[Any]] = {}
        for name, value in pristine.items():
            if isinstance(value, np.ndarray):
                if id(value) not in copies:
                    copies[id(value)] = self._allocate(name, value, len(copies))
                self.arguments[name] = copies[id(value)]
        self.restore()

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, np.ndarray)}

    def restore(self) -> None:
        for name, array in self.arrays().items():
            np.copyto(array, self._pristine[name])

    def check_fences(self) -> None:
        for name, side, canary in self._canaries:
            if touched := int(np.count_nonzero(canary != CANARY)):
                raise CandidateError(f"Wrote out of bounds, {side} '{name}' ({touched:,} bytes or more)")

    def _allocate(self, name: str, like: NDArray[Any], index: int) -> NDArray[Any]:
        if like.dtype.hasobject:
            return like.copy()
        start = MIN_CANARY_BYTES + (index * STAGGER_BYTES) % PAGE_BYTES
        end = start + like.nbytes
        usable = -(-(end + MIN_CANARY_BYTES) // PAGE_BYTES) * PAGE_BYTES
        memory = np.frombuffer(mmap.mmap(-1, usable + 2 * FENCE_BYTES, flags=mmap.MAP_PRIVATE), np.uint8)
        for offset in (0, FENCE_BYTES + usable):
            _mprotect(memory.ctypes.data + offset, FENCE_BYTES, PROT_NONE)
        inside = memory[FENCE_BYTES : FENCE_BYTES + usable]
        inside[:start] = inside[end:] = CANARY
        self._canaries += [
            (name, "before the start of", inside[:start]),
            (name, "past the end of", inside[end:]),
        ]
        array: NDArray[Any] = inside[start:end].view(like.dtype)
        return array.reshape(like.shape, order="F" if like.flags.fnc else "C")
