"""Catching a kernel that returns while its threads still work. They may well be done before the check looks."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.workers.child.backend import WrongError
from tuitune.workers.child.channel import board
from tuitune.workers.child.measuring.loaded import Loaded

# The threads sometimes finish before we look, so we try several times.
MAX_TRIES = 8
BUDGET_S = 0.1
# Threads that start later than this already fail the ordinary check.
WATCH_S = 0.002
# Of a larger output, only some items are watched, from end to end.
MAX_WATCHED_BYTES = 1 << 25


def refuse_late_writes(loaded: Loaded) -> None:
    """Raises WrongError if the outputs change after a call returns. The buffers must hold a call's results."""
    written = [region.memory for region in loaded.buffers.regions if region.has_changed()]
    enough_at = time.monotonic() + BUDGET_S
    for _ in range(MAX_TRIES):
        with loaded.uncounted():
            board.phase("during a call that shows whether it waits for its threads")
            loaded.restore()
            returned = loaded.call().returned
            outputs = [*written, returned] if type(returned) is np.ndarray else written
            # Unlike a copy, this keeps the interpreter's lock, so Python's threads get no further meanwhile.
            on_return = [_some_bytes(output) for output in outputs]
            time.sleep(WATCH_S)
            if any(_some_bytes(output) != before for output, before in zip(outputs, on_return)):
                raise WrongError("Its outputs changed after it had returned. It must wait for its threads")
        if time.monotonic() > enough_at:
            return


def _some_bytes(output: NDArray[Any]) -> bytes:
    step = output.nbytes // MAX_WATCHED_BYTES | 1
    return (output if step == 1 else output.flat[::step]).tobytes()
