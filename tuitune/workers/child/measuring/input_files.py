"""A workload's inputs as a file. Large arrays are mapped from it, so that a host holds them only once."""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tuitune.workers.child.backend import UnavailableError

# A smaller array is simply read, since a process may have only so many mappings.
MIN_MAPPED_BYTES = 1 << 20

# Python's own mmap keeps a descriptor open, which a kernel could close.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def store(inputs: Any, path: Path) -> None:
    """Writes a pickle of everything but the large arrays, and then each large array from a page boundary."""
    large: list[memoryview] = []

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < MIN_MAPPED_BYTES):
            large.append(buffer.raw())
        return small

    frame = pickle.dumps(inputs, protocol=5, buffer_callback=is_small)
    # Whole or not at all, since another worker may look for it.
    partial = path.with_name(f"{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            pickle.dump(([each.nbytes for each in large], frame), file)
            for each in large:
                file.seek(_page_after(file.tell()))
                file.write(each)
        partial.replace(path)
    except OSError as error:
        raise UnavailableError(f"cannot write the inputs in {path.parent}: {error.strerror}") from None


def load(path: Path) -> tuple[Any, Callable[[], object]]:
    """The inputs, and a function that takes their mapped pages out of this process until their next use."""
    with path.open("rb") as file:
        sizes_bytes, frame = pickle.load(file)
        if not sizes_bytes:
            return pickle.loads(frame), tuple
        at, whole_bytes = file.tell(), os.fstat(file.fileno()).st_size
        if (address := _libc.mmap(None, whole_bytes, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)) == -1:
            raise UnavailableError(f"cannot map the inputs in {path.parent}: {os.strerror(ctypes.get_errno())}")
    mapped = (ctypes.c_ubyte * whole_bytes).from_address(address)
    weakref.finalize(mapped, _libc.munmap, address, whole_bytes).atexit = False
    buffers = []
    for size_bytes in sizes_bytes:
        start = _page_after(at)
        buffers.append(memoryview(mapped).cast("B").toreadonly()[start : (at := start + size_bytes)])
    return pickle.loads(frame, buffers=buffers), lambda: _libc.madvise(mapped, whole_bytes, mmap.MADV_DONTNEED)


def _page_after(offset_bytes: int) -> int:
    return offset_bytes + -offset_bytes % mmap.PAGESIZE
