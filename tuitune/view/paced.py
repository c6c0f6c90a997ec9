"""A value that is worked out again when its inputs change, but no more often than its cost allows."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
# Each such value may take this share of the time, so that keys are answered in between.
MAX_SHARE = 0.02
# Anything quicker than this is simply kept current.
NEGLIGIBLE_S = 0.004
MAX_WAIT_S = 3.0


class Paced(Generic[T]):
    def __init__(self, compute: Callable[[], T], least_wait_s: float = 0.0) -> None:
        self._compute = compute
        self._least_wait_s = least_wait_s
        self._value: T
        self._choices: object = self
        self._version = -1
        self._due_at = 0.0

    def get(self, version: int, choices: object = None) -> T:
        """A change of `choices` is the user's, and shows at once. A change of `version` may wait."""
        started = time.monotonic()
        if choices != self._choices or (version != self._version and started >= self._due_at):
            started_cpu_s = time.thread_time()
            self._value, self._choices, self._version = self._compute(), choices, version
            cost_s = time.thread_time() - started_cpu_s
            wait_s = min(cost_s / MAX_SHARE, MAX_WAIT_S) if cost_s > NEGLIGIBLE_S else 0.0
            self._due_at = started + max(wait_s, self._least_wait_s)
        return self._value
