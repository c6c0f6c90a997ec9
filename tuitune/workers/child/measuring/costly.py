"""Sampling a costly kernel with as few calls as are needed."""

from __future__ import annotations

from time import monotonic, perf_counter
from typing import Any, NamedTuple

from tuitune.model.cost import COSTLY_CALL_S, FAR_BEHIND, Shortened
from tuitune.workers.child.measuring.loaded import Loaded
from tuitune.workers.child.measuring.repetition import FromPython
from tuitune.workers.child.measuring.timing import MIN_SAMPLES, Sampling

# Fewer than MIN_SAMPLES will do once they have taken this many times `sample_time_s`.
TIME_FACTOR = 2
# Two calls in a row that differ by less than this share are steady, and a third would add little.
STEADY = 0.05
# With unsteady calls, the median of this many leaves out one interruption.
UNSTEADY_SAMPLES = 3
# A call that is this many times as fast as the last may be followed by a faster one still, as under a JIT.
STILL_WARMING = 1.5


class Sampled(NamedTuple):
    samples_s: list[float]
    shortened: Shortened | None = None


class CostlyCalls:
    """Keeps what the last timed call returned, so that checking it needs no further call."""

    def __init__(self, loaded: Loaded, restores: bool, cold: bool, returned: Any) -> None:
        self._loaded, self._timer = loaded, FromPython(loaded, restores, cold)
        self._call = loaded.kernel.plain_call()
        self.can_be_checked = (restores or not loaded.buffers.changed()) and (returned is None or bool(self._call))
        self.returned = returned if self._call else None

    def sample(self, how: Sampling, first_s: float, leader_s: float, give_up_at: float) -> Sampled:
        """If only the first calls were costly, this returns one sample under COSTLY_CALL_S."""
        calls_s, skipped = [first_s], 1 + (how.warmup or 0)
        while True:
            calls_s.append(last_s := self._time())
            if last_s <= COSTLY_CALL_S:
                return Sampled([last_s])
            if not (samples_s := calls_s[skipped:]):
                continue
            before_s, total_s = calls_s[-2], sum(samples_s)
            if 0 < FAR_BEHIND * leader_s < min(calls_s) and before_s < STILL_WARMING * last_s:
                return Sampled(samples_s, Shortened.BEHIND)
            if len(samples_s) >= MIN_SAMPLES and total_s >= how.sample_time_s:
                return Sampled(samples_s)
            is_clear = abs(last_s / before_s - 1) < STEADY or len(samples_s) >= UNSTEADY_SAMPLES
            if (is_clear and total_s >= TIME_FACTOR * how.sample_time_s) or monotonic() + last_s > give_up_at:
                return Sampled(samples_s, Shortened.COSTLY)

    def _time(self) -> float:
        if self._call is None:
            taken_s = self._timer.time(1)
        else:
            self._timer.prepare()
            started = perf_counter()
            # As in any loop, each call pays for freeing one result.
            self.returned = None
            self.returned = self._call()
            taken_s = perf_counter() - started
        self._loaded.end_forked_copy()
        return taken_s
