"""The CPU's floating-point mode. A candidate can change it for all later code, including our check of its outputs."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from collections.abc import Iterator

# Larger than any platform's fenv_t.
_STATE_BYTES = 256
_libm = ctypes.CDLL(None) if hasattr(ctypes.CDLL(None), "fegetenv") else ctypes.CDLL("libm.so.6")


def _state() -> ctypes.Array[ctypes.c_char]:
    _libm.fegetenv(state := ctypes.create_string_buffer(_STATE_BYTES))
    return state


# The mode from before any of the user's code or an SDK was loaded.
_USUAL = _state()


def unusual_float_mode() -> str:
    """Describes how the current mode is unusual, or returns "" if it is the default."""
    one, tiny, least = 1.0, 2.0**-60, sys.float_info.min
    if least / 2 * 2 != least:
        return "flushes the smallest numbers to zero"
    return "" if one + tiny == one - tiny else "does not round to the nearest"


@contextlib.contextmanager
def usual_float_mode() -> Iterator[None]:
    """Switches to the default mode. The candidate's is restored on exit, so the timed calls match the checked one."""
    theirs = _state()
    _libm.fesetenv(_USUAL)
    try:
        yield
    finally:
        _libm.fesetenv(theirs)
