"""The shared libraries that this process has loaded, as its loader lists them."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterator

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


def loaded_libraries(after: int | None = None) -> list[str]:
    """The paths of the loaded libraries, in load order. Empty on any system but Linux.

    `after` is what `last_library` gave. That library must still be loaded.
    """
    links = _links_from(_Link.from_address(after).next if after else _first_link())
    return [os.fsdecode(path) for link in links if b"/" in (path := link.path or b"")]


def last_library() -> int | None:
    links = list(_links_from(_first_link()))
    return ctypes.addressof(links[-1]) if links else None


def _links_from(address: int | None) -> Iterator[_Link]:
    while address:
        yield (link := _Link.from_address(address))
        address = link.next


@functools.cache
def _first_link() -> int | None:
    program, link = ctypes.CDLL(None), ctypes.c_void_p()
    if sys.platform == "linux" and hasattr(program, "dlinfo"):
        program.dlinfo(ctypes.c_void_p(program._handle), _RTLD_DI_LINKMAP, ctypes.byref(link))
    return link.value
