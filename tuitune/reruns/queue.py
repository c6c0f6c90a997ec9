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

# Of the re-runs that have ended, so many keep their output, and so many are still looked at for a late result.
MAX_WITH_OUTPUT = 500
MAX_RECENT = 50


class RerunQueue:
    """Belongs to the thread that owns the sources' tables."""

    def __init__(self, open_lane: Callable[[], ShellLane]) -> None:
        self.all: list[Rerun] = []
        # In the lane's order, and until `update` has seen them end.
        self.pending: collections.deque[Rerun] = collections.deque()
        self.recent: collections.deque[Rerun] = collections.deque(maxlen=MAX_RECENT)
        # Those since the queue was last idle.
        self.batch: list[Rerun] = []
        # Rises whenever an outcome may have changed.
        self.version = 0
        self._open_lane = open_lane
        self._lane: ShellLane | None = None
        self._by_row: dict[tuple[Path, Identity], list[Rerun]] = {}
        self._with_output: collections.deque[ShellJob] = collections.deque()

    def add(self, source: Source, rows: list[int], command: RerunCommand, timeout_s: float) -> list[Rerun]:
        """Passes over the rows that are queued or running already."""
        added = [Rerun(source, row, command, timeout_s) for row in rows if not self.of_row(source, row)]
        if not added:
            return []
        self._lane = self._lane or self._open_lane()
        self._lane.submit([rerun.job for rerun in added if rerun.job.is_under_way])
        for rerun in added:
            self._by_row.setdefault((source.path, rerun.identity), []).append(rerun)
        # What these rows get from now on is not an earlier command's doing.
        identities = {rerun.identity for rerun in added}
        for rerun in [each for each in self.recent if each.source is source and each.identity in identities]:
            self.recent.remove(rerun)
        self.batch = self.batch + added if self.pending else added
        self.all += added
        self.pending += added
        return added

    def of_row(self, source: Source, row: int) -> list[Rerun]:
        """Those that are queued or running."""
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
        """Also while the result of a command that has just ended is awaited."""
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
