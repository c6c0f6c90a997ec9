"""All the re-runs that one dashboard has asked for."""

import collections
from collections.abc import Callable, Iterable
from pathlib import Path

from tuitune.model.candidate import Status
from tuitune.reruns.command import RerunCommand
from tuitune.reruns.rerun import Rerun
from tuitune.reruns.shell_job import JobState, ShellJob, ShellLane
from tuitune.sources.identity import Identity, identity_of
from tuitune.sources.source import Source

# How many finished re-runs keep their output, and how many are still checked for a late result.
MAX_WITH_OUTPUT = 500
MAX_RECENT = 50


class RerunQueue:
    """Queues re-runs and tracks their outcomes. Use it only on the thread that owns the sources' tables."""

    def __init__(self, open_lane: Callable[[], ShellLane]) -> None:
        self.all: list[Rerun] = []
        # The re-runs that `update` has not seen end yet, in the lane's order.
        self.pending: collections.deque[Rerun] = collections.deque()
        self.recent: collections.deque[Rerun] = collections.deque(maxlen=MAX_RECENT)
        # The re-runs added since the queue was last idle.
        self.batch: list[Rerun] = []
        # Rises whenever an outcome may have changed.
        self.version = 0
        self._open_lane = open_lane
        self._lane: ShellLane | None = None
        self._by_row: dict[tuple[Path, Identity], list[Rerun]] = {}
        self._with_output: collections.deque[ShellJob] = collections.deque()

    def add(self, source: Source, rows: list[int], command: RerunCommand, timeout_s: float) -> list[Rerun]:
        """Queues a re-run for each row that does not have one queued or running, and returns the new re-runs."""
        added = [Rerun(source, row, command, timeout_s) for row in rows if not self.of_row(source, row)]
        if not added:
            return []
        self._lane = self._lane or self._open_lane()
        self._lane.submit([rerun.job for rerun in added if rerun.job.is_under_way])
        for rerun in added:
            self._by_row.setdefault((source.path, rerun.identity), []).append(rerun)
        # Stop tracking these rows' earlier re-runs, so that a new result is not credited to them.
        identities = {rerun.identity for rerun in added}
        for rerun in [each for each in self.recent if each.source is source and each.identity in identities]:
            self.recent.remove(rerun)
        self.batch = self.batch + added if self.pending else added
        self.all += added
        self.pending += added
        return added

    def of_row(self, source: Source, row: int) -> list[Rerun]:
        """Returns the row's re-runs that are queued or running."""
        found = self._by_row.get((source.path, identity_of(source.table, row)), []) if self.pending else []
        return [rerun for rerun in found if rerun.job.is_under_way]

    def status_of(self, source: Source, row: int) -> Status | None:
        """What the row shows while its command is queued or running."""
        states = {rerun.job.state for rerun in self.of_row(source, row)}
        return Status.BENCHMARKING if JobState.RUNNING in states else Status.QUEUED if states else None

    def cancel(self, reruns: Iterable[Rerun]) -> None:
        if self._lane:
            self._lane.cancel([rerun.job for rerun in reruns])

    @property
    def is_busy(self) -> bool:
        """Whether a command is queued or running, or has just ended and its result is still awaited."""
        return bool(self.pending) or not all(rerun.is_settled for rerun in self.recent)

    def update(self, sources: list[Source]) -> None:
        """Takes note of the commands that have ended, and looks for their results."""

        def look(rerun: Rerun) -> None:
            # A run whose files were gone for a while comes back as another source.
            rerun.source = by_path.get(rerun.source.path, rerun.source)
            rerun.look_for_result()

        by_path, self.version = {source.path: source for source in sources}, self.version + 1
        while self.pending and not self.pending[0].job.is_under_way:
            if (rerun := self.pending.popleft()).job.started_at is not None:
                look(rerun)
                self.recent.append(rerun)
                self._with_output.append(rerun.job)
        while len(self._with_output) > MAX_WITH_OUTPUT:
            self._with_output.popleft().forget_output()
        for rerun in self.recent:
            look(rerun)
        if not self.pending:
            self._by_row.clear()

    def close(self) -> None:
        if self._lane:
            self._lane.close()
