"""Keeping this run's compilers out of other runs' timings.

While another run times kernels on a core that our compilers use, the two take turns with that core's lock.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator

from tuitune.engine.tasks import is_set_within
from tuitune.model.errors import RunError
from tuitune.store.device_lock import DeviceLock, Presence
from tuitune.store.locks import POLL_S

# Short enough to notice a new run before its first worker has started.
LOOK_EVERY_S = 0.1
# A turn lasts as long as the wait for it did, within these bounds. It goes on while nobody else waits.
TURN_S = (0.1, 10.0)


class Neighbours:
    def __init__(self, compile_cores: list[int], holder: str, set_paused: Callable[[bool], None]) -> None:
        # The cores on which this run times kernels, and wants no other run's compilers.
        self.timing_cores: list[int] = []
        # While above 0, a turn is not given up.
        self.insisting = 0
        self._compile_parts = {f"cpu{core}" for core in compile_cores}
        self._holder = f"a compiler of {holder}"
        self._set_paused = set_paused
        self._presence = Presence()
        self._working = 0
        self._has_work = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None

    def begin(self) -> None:
        self._watching = self._watching or asyncio.create_task(self._watch())

    def end(self) -> None:
        if self._watching:
            self._watching.cancel()

    @contextlib.contextmanager
    def compiling(self) -> Iterator[None]:
        self.begin()
        self._working += 1
        self._has_work.set()
        try:
            yield
        finally:
            self._working -= 1

    async def _watch(self) -> None:
        """Gives up if the lock files cannot be used, since other runs cannot be seen then."""
        with contextlib.closing(self._presence), contextlib.suppress(RunError):
            try:
                while True:
                    await self._look()
            finally:
                self._set_paused(False)

    async def _look(self) -> None:
        self._presence.claim([f"cpu{core}" for core in self.timing_cores])
        shared = self._presence.of_others(self._compile_parts)
        self._set_paused(bool(shared))
        if shared and self._working:
            await self._take_turn(shared)
            return
        self._has_work.clear()
        await (is_set_within(self._has_work, LOOK_EVERY_S) if shared else asyncio.sleep(LOOK_EVERY_S))

    async def _take_turn(self, parts: list[str]) -> None:
        asked_at = time.monotonic()
        with contextlib.closing(DeviceLock(parts, self._holder, is_shared=True)) as lock:
            async with lock.held(lambda holder: None):
                started = time.monotonic()
                due_s = min(max(started - asked_at, TURN_S[0]), TURN_S[1])
                self._set_paused(False)
                while self._working:
                    await asyncio.sleep(POLL_S)
                    had_s = time.monotonic() - started
                    if not self.insisting and had_s > due_s and (lock.is_wanted() or had_s > TURN_S[1]):
                        break
                self._set_paused(True)
