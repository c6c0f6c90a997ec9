"""The time that the engine records. It waits by the event loop's timers, so a test can move both."""

import time
from collections.abc import Callable

# Gives seconds since the epoch.
Clock = Callable[[], float]
# Unlike the monotonic clock, Linux's boot clock also runs while the machine sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def steady_clock() -> Clock:
    """It starts at the time of day, and does not follow when that is set."""
    offset_s = time.time() - time.clock_gettime(_STEADY)
    return lambda: round(offset_s + time.clock_gettime(_STEADY), 4)
