"""The shared libraries that this process has loaded, as its loader lists them."""

from __future__ import annotations

import ctypes
import functools
import os
import sys

# From dlfcn.h.
_RTLD_DI_LINKMAP = 2


class _Link(ctypes.Structure):
    """The start of `struct link_map`, from link.h."""

    _fields_ = (
        ("address", ctypes.c_size_t),
        ("path", ctypes.c_char_p),
        ("dynamic", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    )


def loaded_libraries() -> list[str]:
    """By the paths at which they were found, in order. Empty on any system but Linux."""
    paths, address = [], _first_link()
    while address:
        link = _Link.from_address(address)
        paths.append(link.path or b"")
        address = link.next
    return [os.fsdecode(path) for path in paths if b"/" in path]


@functools.cache
def _first_link() -> int | None:
    program, link = ctypes.CDLL(None), ctypes.c_void_p()
    if sys.platform == "linux" and hasattr(program, "dlinfo"):
        program.dlinfo(ctypes.c_void_p(program._handle), _RTLD_DI_LINKMAP, ctypes.byref(link))
    return link.value
