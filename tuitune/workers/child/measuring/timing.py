"""The warm-up and the sampling loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

# A sample this long is well above the clock's own cost and resolution.
MIN_SAMPLE_S = 25e-6
MAX_BATCH = 1 << 14
MIN_SAMPLES = 5
MAX_SAMPLES = 100
WARMUP_SHARE = 0.2
MAX_WARMUP_CALLS = 50


@dataclass
class Sampling:
    warmup: int | None
    iterations: int | None
    sample_time_s: float
    reset: bool


def sample(time_calls: Callable[[int], float], how: Sampling, call_s: float, time_left_s: float) -> list[float]:
    """Seconds a call, for each sample. `call_s` is how long the first call took."""
    # Sampling that the study did not ask for must not turn a slow candidate into a timeout.
    give_up_at = monotonic() + 0.7 * time_left_s - call_s
    if how.warmup is not None:
        for _ in range(how.warmup):
            time_calls(1)
    elif call_s < how.sample_time_s:
        warm_at = monotonic() + WARMUP_SHARE * how.sample_time_s
        for _ in range(MAX_WARMUP_CALLS):
            time_calls(1)
            if monotonic() >= warm_at:
                break
    if how.iterations is not None:
        return [time_calls(1) for _ in range(how.iterations)]

    batch = 1
    samples_s: list[float] = []
    enough_at = monotonic() + how.sample_time_s
    while len(samples_s) < MAX_SAMPLES:
        taken_s = time_calls(batch)
        if taken_s < MIN_SAMPLE_S and batch < MAX_BATCH and len(samples_s) < MIN_SAMPLES and not how.reset:
            batch, samples_s = batch * 2, []
            continue
        samples_s.append(taken_s / batch)
        if monotonic() >= (enough_at if len(samples_s) >= MIN_SAMPLES else give_up_at):
            break
    return samples_s
