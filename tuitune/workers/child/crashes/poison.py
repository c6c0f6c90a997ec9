"""Telling AddressSanitizer where each argument ends. Otherwise it sees an argument and its padding as one mapping."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

_poison = getattr(ctypes.CDLL(None), "__asan_poison_memory_region", None)
IS_SANITIZED = _poison is not None
# This memory is never freed, since the poison would outlive it and affect whatever was allocated there next.
_never_freed: list[object] = []


def poison_around(name: str, memory: NDArray[Any], canaries: Sequence[NDArray[Any]]) -> None:
    assert _poison
    _never_freed.append(canaries)
    for canary in canaries:
        _poison(ctypes.c_void_p(canary.ctypes.data), ctypes.c_size_t(canary.size))
    os.write(2, f"\ntuitune-array {memory.ctypes.data} {memory.ctypes.data + memory.size} {name}\n".encode())
