"""A loaded kernel with its buffers: calling it, checking it, and putting its arguments back."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, NamedTuple

from tuitune.workers.child.backend import Kernel
from tuitune.workers.child.channel import board
from tuitune.workers.child.measuring.buffers import Buffers, Region
from tuitune.workers.child.measuring.harness import Harness, Inputs
from tuitune.workers.child.measuring.witness import Witness

# A call that we add is taken to hang after so many times the job's own limit.
PATIENCE = 2


class Call(NamedTuple):
    returned: Any
    taken_s: float


@dataclass
class Loaded:
    kernel: Kernel
    buffers: Buffers
    harness: Harness
    inputs: Inputs
    timeout_s: float
    witness: Witness
    pid: int = field(default_factory=os.getpid)

    def call(self) -> Call:
        started = monotonic()
        returned = self.kernel.call()
        self.end_forked_copy()
        self.kernel.download()
        return Call(returned, monotonic() - started)

    def check(self, returned: Any) -> None:
        self.buffers.check_fences()
        if self.witness.can_object:
            board.phase("during the check")
            self.witness.check(self.inputs, self.buffers, returned)

    def restore(self, regions: Sequence[Region] | None = None) -> None:
        self.buffers.restore(regions)
        self.kernel.upload()

    def uncounted(self) -> AbstractContextManager[None]:
        """For a step that the study did not ask for."""
        return board.uncounted(PATIENCE * self.timeout_s)

    def end_forked_copy(self) -> None:
        """A kernel that forks returns twice."""
        if os.getpid() != self.pid:
            os._exit(0)
