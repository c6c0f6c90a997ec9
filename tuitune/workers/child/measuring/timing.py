"""The warm-up and the sampling loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from tuitune.workers.child.backend import Timer

# A sample this long is well above the clock's own cost and resolution.
MIN_SAMPLE_S = 25e-6
# Restoring and evicting may take far longer than the calls. A batch grows no further once a sample costs this.
MAX_SAMPLE_COST_S = 2e-3
MAX_BATCH = 1 << 15
MAX_BATCH_GROWTH = 8
MIN_SAMPLES = 5
MAX_SAMPLES = 100
WARMUP_SHARE = 0.2
MAX_WARMUP_CALLS = 50


@dataclass
class Sampling:
    warmup: int | None
    iterations: int | None
    sample_time_s: float
    reset: bool | Literal["auto"]
    cache: Literal["warm", "cold"]


def sample(
    timer: Timer, time_calls: Callable[[int], float], how: Sampling, call_s: float, give_up_at: float
) -> list[float]:
    """Seconds a call, for each sample. `time_calls` runs the timer, and `call_s` is how long a call has taken."""
    if how.warmup is not None:
        for _ in range(how.warmup):
            time_calls(1)
    elif call_s < how.sample_time_s:
        warm_at = monotonic() + WARMUP_SHARE * how.sample_time_s
        for _ in range(MAX_WARMUP_CALLS):
            time_calls(1)
            if monotonic() >= warm_at:
                break

    # One call of a native kernel can be shorter than the clock's tick, so there `iterations` counts batches.
    most_calls = MAX_BATCH if timer.batches and (how.iterations is None or timer.is_native) else 1
    batch = 1
    samples_s: list[float] = []
    enough_at = monotonic() + how.sample_time_s
    while len(samples_s) < (how.iterations or MAX_SAMPLES):
        started = monotonic()
        taken_s = time_calls(batch)
        now = monotonic()
        if batch < most_calls and len(samples_s) < MIN_SAMPLES and (growth := _growth(taken_s, now - started)) > 1:
            batch, samples_s = min(batch * growth, most_calls), []
            continue
        samples_s.append(taken_s / batch)
        if how.iterations is None and now >= (enough_at if len(samples_s) >= MIN_SAMPLES else give_up_at - call_s):
            break
    return samples_s


def _growth(taken_s: float, cost_s: float) -> int:
    """The factor by which the batch should grow, as a power of two."""
    growth = 1
    while taken_s * growth < MIN_SAMPLE_S and cost_s * growth < MAX_SAMPLE_COST_S and growth < MAX_BATCH_GROWTH:
        growth *= 2
    return growth
