"""One row's re-run: its command, and what that did to the row."""

import collections
import enum
import math
import time
import weakref

from tuitune.model.candidate import FAILED, UNDER_WAY, Status
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_objective
from tuitune.reruns.command import RerunCommand
from tuitune.reruns.shell_job import JobState, ShellJob
from tuitune.sources.identity import identity_of, rows_of
from tuitune.sources.source import Source

# How long to wait for a result after its command ends, before reporting none. A later result still counts.
RESULT_WAIT_S = 2.0


class Outcome(enum.StrEnum):
    """How a re-run ended. The values are the words that `tally` prints."""

    QUEUED = "queued"
    RUNNING = "running"
    OK = "ok"
    ROW_FAILED = "with a failed result"
    SKIPPED = "skipped"
    NO_RESULT = "with no new result"
    COMMAND_FAILED = "whose command failed"
    TIMED_OUT = "timed out"
    NOT_RUN = "not run"
    CANCELLED = "cancelled"


COMMAND_TROUBLE = frozenset({Outcome.COMMAND_FAILED, Outcome.TIMED_OUT, Outcome.NOT_RUN})
_OF_STATES = {
    JobState.QUEUED: Outcome.QUEUED,
    JobState.RUNNING: Outcome.RUNNING,
    JobState.FAILED: Outcome.COMMAND_FAILED,
    JobState.TIMED_OUT: Outcome.TIMED_OUT,
    JobState.CANCELLED: Outcome.CANCELLED,
}


class Rerun:
    def __init__(self, source: Source, row: int, command: RerunCommand, timeout_s: float) -> None:
        """If the command does not fit the row, the job is created as already failed."""
        table = source.table
        self.source = source
        self.job = ShellJob("", timeout_s)
        try:
            self.job.command = command.for_row(row)
        except InputError as error:
            self.job.end(JobState.FAILED, str(error))
        self.identity = identity_of(table, row)
        self.label = label_of(table, row)
        # Where the row's new result is, once there is one.
        self.new_row: int | None = None
        self._status: Status | None = None
        self._result = ""
        self._is_different = False
        self._row, self._size, self._offset = row, table.size, int(table.offset[row])
        self._table, self._figures = weakref.ref(table), _figures_of(table, row)
        self._seen = self._table, table.version

    def look_for_result(self) -> None:
        """Looks for the row's new result. This is cheap while the table has not changed."""
        table = self.source.table
        if self._seen[0]() is table and self._seen[1] == table.version:
            return
        self._seen = weakref.ref(table), table.version
        rows = rows_of(table, self.identity)
        if table is self._table():
            rows = [row for row in rows if row >= self._size or (row == self._row and self._was_written(table))]
        elif self._row in rows and table.size <= self._size:
            rows = [self._row]
        if not rows or table.status_of(row := rows[-1]) in UNDER_WAY:
            self.new_row = None
            return
        self.new_row, self._status = row, table.status_of(row)
        self._is_different = _figures_of(table, row) != self._figures
        is_further = row >= self._size and rows_of(table, self.identity)[0] != row
        further = f", as the further row #{row}. Only a row with an id replaces an earlier one"
        self._result = _result_in_words(table, row) + further * is_further

    def _was_written(self, table: Table) -> bool:
        return int(table.offset[self._row]) != self._offset or _figures_of(table, self._row) != self._figures

    @property
    def is_settled(self) -> bool:
        """Whether the outcome can be reported, with no need to wait longer for a result."""
        job = self.job
        if job.state is not JobState.SUCCEEDED:
            return not job.is_under_way
        return self._has_new_result or time.monotonic() - (job.ended_at or 0.0) > RESULT_WAIT_S

    @property
    def _has_new_result(self) -> bool:
        return self.new_row is not None and self._is_different

    @property
    def outcome(self) -> Outcome:
        if not self.job.command:
            return Outcome.NOT_RUN
        if outcome := _OF_STATES.get(self.job.state):
            return outcome
        if not self._has_new_result:
            return Outcome.NO_RESULT
        return (
            Outcome.OK
            if self._status is Status.OK
            else Outcome.ROW_FAILED
            if self._status in FAILED
            else Outcome.SKIPPED
        )

    @property
    def outcome_in_words(self) -> str:
        job, besides = self.job, f"; the row is now {self._result}" * self._has_new_result
        match self.outcome:
            case Outcome.QUEUED | Outcome.RUNNING:
                return f"waiting for {job.waits_for}" if job.waits_for else str(self.outcome)
            case Outcome.NOT_RUN:
                return f"not run. {job.failure}"
            case Outcome.COMMAND_FAILED:
                return f"the command failed: {job.failure}{besides}"
            case Outcome.TIMED_OUT:
                return f"the command timed out after {job.timeout_s:g} s{besides}"
            case Outcome.CANCELLED:
                return f"cancelled{besides}"
            case Outcome.NO_RESULT if self.new_row is None:
                return "the command ended, but wrote no new result for this row"
            case Outcome.NO_RESULT:
                return f"no new result, the same as before: {self._result}"
        return self._result


def label_of(table: Table, row: int) -> str:
    return table.names[row] or f"#{row}"


def tally(reruns: list[Rerun]) -> str:
    counts = collections.Counter(rerun.outcome for rerun in reruns)
    parts = [f"{counts[outcome]:,} {outcome}" for outcome in Outcome if counts[outcome]]
    return f"{count_of(len(reruns), 'row')}: {', '.join(parts)}"


def _figures_of(table: Table, row: int) -> object:
    return table.status_of(row), float(table.time_s[row]).hex(), table.metrics_of(row), table.errors[row]


def _result_in_words(table: Table, row: int) -> str:
    status, value = table.status_of(row), float(table.numbers(table.facts.about.objective)[row])
    if status is not Status.OK and (error := table.errors[row]):
        return f"{status}: {error.summary}"
    has_value = status is Status.OK and math.isfinite(value)
    return f"{status}, {format_objective(table.facts.about.objective, value)}" if has_value else str(status)
