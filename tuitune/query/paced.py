"""A cached value that is recomputed when its inputs change, but less often the more it costs."""

import time
from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

T = TypeVar("T")
# Recomputing one value may take this fraction of the time, so that key presses are handled in between.
MAX_SHARE = 0.015
# A value that is quicker to compute than this is always kept up to date.
NEGLIGIBLE_S = 0.004
MAX_WAIT_S = 3.0
# After a key press, or after computing one costly value, the other costly values wait this long.
RESPITE_S = 0.05


class Paced(Generic[T]):
    _respite_until: ClassVar[float] = 0.0

    def __init__(self, compute: Callable[[], T], least_wait_s: float = 0.0) -> None:
        self._compute = compute
        self._least_wait_s = least_wait_s
        self._value: T
        self._choices: object = self
        self._version = -1
        self._is_costly = False
        self._due_at = 0.0

    @staticmethod
    def grant_respite() -> None:
        Paced._respite_until = time.monotonic() + RESPITE_S

    def get(self, version: int, choices: object = None) -> T:
        """Returns the value.

        It is recomputed at once if the user's `choices` changed, and when due if `version` did.
        """
        started = time.monotonic()
        is_due = started >= max(self._due_at, Paced._respite_until if self._is_costly else 0.0)
        if choices != self._choices or (version != self._version and is_due):
            started_cpu_s = time.thread_time()
            self._value, self._choices, self._version = self._compute(), choices, version
            cost_s = time.thread_time() - started_cpu_s
            self._is_costly = cost_s > NEGLIGIBLE_S
            self._due_at = started + max(min(cost_s / MAX_SHARE, MAX_WAIT_S) * self._is_costly, self._least_wait_s)
            if self._is_costly:
                self.grant_respite()
        return self._value
