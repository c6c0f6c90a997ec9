"""Making sure that the finals and `finalize` use exactly the binary that the sweep checked."""

import collections
from collections.abc import Awaitable

from tuitune.engine.jobs import Done, Jobs
from tuitune.engine.slots.slot import BinaryLostError, Pool
from tuitune.model.candidate import Purpose, Status
from tuitune.model.errors import RunError
from tuitune.workers.jobs import Task

MAX_REBUILDS = 3


class PostponedError(Exception):
    """A row's inputs have changed, or its binary is lost, so the sweep has work to do first."""


class Binaries:
    def __init__(self, jobs: Jobs, pool: Pool, builds: bool) -> None:
        self._jobs = jobs
        self._pool = pool
        self._builds = builds
        self._lost: dict[int, None] = {}
        self._rebuilds: collections.Counter[int] = collections.Counter()

    async def are_there(self, rows: list[int], purpose: Purpose) -> bool:
        """Whether all the rows' binaries are intact. Those that are missing or changed are noted as lost."""
        lost = []
        for row in rows if self._builds else ():
            job = self._jobs.describe(Task.MEASURE, row, self._jobs.binary_of(row), purpose)
            # After a rebuild, check only the artifact. A benchmark may write to the build's other files, and would do
            # that again after every rebuild.
            if not await self._pool.has_binary(job, whole=not self._rebuilds[row]):
                lost.append(row)
        self._lost |= dict.fromkeys(lost)
        return not lost

    async def verified(self, row: int, purpose: Purpose, running: Awaitable[Done]) -> Done:
        """Awaits a later job of the row, and returns its result if that says something about the row.

        Raises PostponedError if the inputs changed meanwhile, or if the job may have failed for want of its binary.
        """
        try:
            done = await running
        except BinaryLostError:
            self._lost[row] = None
            raise PostponedError from None
        if not self._jobs.is_current(row, done):
            raise PostponedError
        if done.result.status not in (Status.OK, Status.WRONG) and not await self.are_there([row], purpose):
            raise PostponedError
        return done

    def take_lost(self) -> list[int]:
        """Returns the rows to build again, and clears the list. Raises RunError if one keeps getting lost."""
        rows, self._lost = list(self._lost), {}
        self._rebuilds.update(rows)
        for row in rows:
            if self._rebuilds[row] > MAX_REBUILDS:
                raise RunError(
                    f"the binary of #{row} is changed or removed each time that it has been checked. "
                    "A benchmark must leave its {artifact} as the build made it."
                )
        return rows
