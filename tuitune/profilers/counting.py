"""Counting events during a kernel's calls, without the overhead of the loop around them."""

from __future__ import annotations

import math
from collections.abc import Callable

from tuitune.workers.child.backend import Timer, Window

MAX_CALLS = 10_000


def calls_in(total_s: float, call_s: float) -> int:
    return min(math.ceil(total_s / call_s), MAX_CALLS) if call_s else 1


def per_call(timer: Timer, window: Window, take: Callable[[], dict[str, float]], calls: int) -> dict[str, float]:
    """Returns the counts for one call, less those of an empty loop. `take` returns the counts since its last call."""
    # Run the empty loop twice, since the first run includes its warm-up.
    for _ in range(2):
        timer.call_within(window, calls, idle=True)
        idle = take()
    timer.call_within(window, calls, idle=False)
    return {name: max(count - idle[name], 0) / calls for name, count in take().items() if name in idle}
