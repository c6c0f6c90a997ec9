"""How long a run has been working, not counting the time that it was paused or suspended."""

import asyncio
import os
import platform

from tuitune.engine.recorder import Recorder
from tuitune.model.candidate import RunState
from tuitune.model.events import StateChanged

TICK_S = 0.1
# A longer gap between two ticks means that the runner or the machine was suspended.
MAX_GAP_S = 0.6


class Stopwatch:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._ticked_at = recorder.now()

    def change_state(self, state: RunState) -> None:
        self._tick()
        self._record(state, self._ticked_at)

    def elapsed_s(self) -> float:
        """Returns the working time, summed over every runner that the run has had."""
        self._tick()
        return self._recorder.table.facts.elapsed_s(self._ticked_at)

    async def keep_ticking(self) -> None:
        while True:
            await asyncio.sleep(TICK_S)
            self._tick()

    def _tick(self) -> None:
        before, self._ticked_at = self._ticked_at, self._recorder.now()
        if self._ticked_at - before > MAX_GAP_S and self._recorder.table.facts.state == "running":
            self._record("paused", before)
            self._record("running", self._ticked_at)

    def _record(self, state: RunState, at: float) -> None:
        self._recorder.record(StateChanged(state, at, os.getpid(), platform.node()))
