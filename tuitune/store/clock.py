"""The time that a journal records. The engine waits by the event loop's timers, so a test can move both."""

import time
from collections.abc import Callable

# Gives seconds since the epoch.
Clock = Callable[[], float]
# Unlike the monotonic clock, Linux's boot clock also runs while the machine sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_clock(start: float | None = None) -> Clock:
    """A clock that starts at `start`, or at the current time, and ignores changes to the system clock."""
    offset_s = (time.time() if start is None else start) - time.clock_gettime(_STEADY)
    return lambda: round(offset_s + time.clock_gettime(_STEADY), 4)
