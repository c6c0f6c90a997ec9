"""Checking the possible winners on a second set of inputs, which catches a kernel that caches its answer."""

from dataclasses import dataclass

from msgspec.structs import replace

from tuitune.engine.finals.binaries import Binaries, PostponedError
from tuitune.engine.inputs.revision import Revision
from tuitune.engine.jobs import Jobs
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Urgency
from tuitune.engine.sweep.results import Results
from tuitune.model.candidate import Purpose, Status
from tuitune.model.conclusions import verdicts


@dataclass
class Recheck:
    recorder: Recorder
    revision: Revision
    jobs: Jobs
    results: Results
    binaries: Binaries

    async def passes(self, row: int, device: str | None = None) -> bool:
        """Whether the row is correct on the second inputs. If not, it and its duplicates are marked as failed."""
        table = self.recorder.table
        if not self._is_due(row):
            return True
        if table.stale[row] or not await self.binaries.are_there([row], Purpose.RECHECK):
            raise PostponedError
        measuring = self.jobs.measure(row, self.jobs.binary_of(row), Urgency.SWEEP, Purpose.RECHECK, device)
        done = await self.binaries.verified(row, Purpose.RECHECK, measuring)
        if done.result.status is Status.OK:
            self.recorder.record(replace(self.recorder.result_of(row), rechecked=True))
            return True
        self.results.fail_later(row, "recheck", done)
        return False

    async def leaders(self) -> bool:
        """Rechecks bests until each workload's has passed, in a run without finals. Returns False if postponed."""
        table = self.recorder.table
        try:
            while due := [each.best for each in verdicts(table) if each.best is not None and self._is_due(each.best)]:
                for row in due:
                    await self.passes(row)
        except PostponedError:
            return False
        return True

    def _is_due(self, row: int) -> bool:
        result = self.recorder.result_of(row)
        return bool(self.revision.recipe.harness) and result.checked and not result.rechecked
