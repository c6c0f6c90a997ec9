"""What one viewer has chosen to see of one run: the filter, the order, the cursor and the marks."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuitune.model.candidate import FAILED, Status
from tuitune.model.columns import MISSING, Mask, Rows
from tuitune.model.conclusions import verdicts
from tuitune.model.errors import FilterError
from tuitune.model.rest import rest_of
from tuitune.model.table import Table
from tuitune.model.tally import Tally, tally_of
from tuitune.model.verdict import Verdict
from tuitune.query import filters
from tuitune.query.fields import fields_of, objective_name, shown_by_default
from tuitune.query.ordering import ordered
from tuitune.query.paced import Paced
from tuitune.sources.identity import renumbered
from tuitune.sources.source import Source


@dataclass(frozen=True)
class Sort:
    name: str
    descending: bool = False


class Selection:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.filter_text = ""
        self.failed_only = False
        self.marks: set[int] = set()
        # Columns that the user has switched on or off.
        self.column_choices: dict[str, bool] = {}
        # Gives the status of a row whose re-run is queued or running, which another tool's files do not record.
        self.status_under_way: Callable[[int], Status | None] = lambda row: None
        # The current digest of each study file that, when last checked, differed from the run's record of it.
        self.edited_files: dict[str, str] = {}
        self._workload: int | None = None
        self._sort: Sort | None = None
        # None until the user moves it: until then it stays on the top row, whichever that is.
        self._cursor: int | None = None
        self._position = 0
        # Re-run rows stay in view until the filter changes, so that the user can see them succeed.
        self._kept: frozenset[int] = frozenset()
        self._table = source.table
        self._rows = Paced(self._compute_rows)
        self._verdicts = Paced(self._compute_verdicts)
        self._tally = Paced(lambda: tally_of(self.table))
        self._rest_count = Paced(lambda: int(np.count_nonzero(rest_of(self.table, self.unseen_edits))))
        self._default_columns = Paced(self._compute_default_columns)

    @property
    def table(self) -> Table:
        """The source's table. If it was replaced, the cursor and the marks move to their candidates' new rows."""
        if (table := self.source.table) is not self._table:
            old, self._table = self._table, table
            self._kept = frozenset(renumbered(self._kept, old, table))
            self.marks = set(renumbered(self.marks, old, table))
            if self._cursor is not None and self._cursor != MISSING:
                self._cursor = next(iter(renumbered([self._cursor], old, table)), MISSING)
            if self._workload is not None and self._workload < len(old.workloads):
                workload = old.workloads[self._workload]
                self._workload = table.workloads.index(workload) if workload in table.workloads else None
        return table

    @property
    def workload(self) -> int | None:
        """The index of the workload that the rows are narrowed to, or None if there is none or it has left the run."""
        return self._workload if self._workload is not None and self._workload in self.verdicts else None

    @workload.setter
    def workload(self, index: int | None) -> None:
        self._workload = index

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filter_text or self.failed_only or self.workload is not None)

    @property
    def sort(self) -> Sort:
        if self._sort and self._sort.name in fields_of(self.table):
            return self._sort
        name = objective_name(self.table)
        return Sort(name, not self.table.ranked_by.lower_is_better) if name in fields_of(self.table) else Sort("id")

    @sort.setter
    def sort(self, sort: Sort) -> None:
        self._sort = sort

    @property
    def choices(self) -> object:
        """A cache key for the rows. When it changes, they are recomputed at once."""
        return self.stage, self.filter_text, self.failed_only, self.workload, self._sort, self._kept

    @property
    def stage(self) -> object:
        """A cache key for values that the user's choices do not affect.

        When it changes, they are recomputed at once.
        """
        return self.table, self.table.size > 0, self.source.progress >= 1, self.table.facts.state

    @property
    def rows(self) -> Rows:
        """The rows that the filter shows, in order."""
        return self._rows.get(self.table.version, self.choices)

    @property
    def verdicts(self) -> dict[int, Verdict]:
        """The verdicts by workload, without the workloads that were removed from the study."""
        return self._verdicts.get(self.table.version, (self.stage, self.table.facts.about))

    @property
    def unseen_edits(self) -> dict[str, str]:
        """The edited files that no runner has recorded yet."""
        recorded = self.table.facts.provenance.files
        return {name: digest for name, digest in self.edited_files.items() if recorded.get(name) != digest}

    @property
    def tally(self) -> Tally | None:
        return self._tally.get(self.table.version, self.stage)

    @property
    def rest_count(self) -> int:
        """How many candidates a resume would measure."""
        return self._rest_count.get(self.table.version, (self.stage, self.unseen_edits))

    @property
    def columns(self) -> list[str]:
        shown = self._default_columns.get(self.table.version, self.stage)
        if self.workload is not None:
            shown = shown - {name for name, field in fields_of(self.table).items() if field.kind == "workload"}
        return [name for name in fields_of(self.table) if self.column_choices.get(name, name in shown)]

    def set_filter(self, text: str) -> None:
        """Sets the filter. If it is invalid, raises FilterError and keeps the previous one."""
        filters.check(self.table, text)
        self.filter_text, self._kept = text.strip(), frozenset()

    def apply_filter(self, text: str) -> None:
        """As `set_filter`, and the cursor goes to the top if the filter hides its row."""
        self.set_filter(text)
        self.go_to_top_unless_shown()

    def widen(self) -> bool:
        """Clears the marks, or else every filter. False if there was nothing to clear."""
        if self.marks:
            self.marks.clear()
        elif self.is_narrowed:
            self.workload = None
            self.set_failed_only(False)
            self.apply_filter("")
        else:
            return False
        return True

    def set_failed_only(self, failed_only: bool) -> None:
        self.failed_only, self._kept = failed_only, frozenset()

    def keep_in_view(self, rows: list[int]) -> None:
        size = self.table.size
        self._kept |= frozenset(row for row in rows if row < size)

    def matching_now(self) -> Rows:
        """What the filter matches at this moment, without the rows that are only kept in view."""
        return np.flatnonzero(self._mask())

    @property
    def position(self) -> int:
        """The cursor's index in `rows`. If its candidate is no longer shown, the cursor moves to the next row."""
        rows = self.rows
        if self._cursor is None or not len(rows):
            return 0
        if not (self._position < len(rows) and rows[self._position] == self._cursor):
            found = np.flatnonzero(rows == self._cursor)
            self._position = int(found[0]) if len(found) else min(self._position, len(rows) - 1)
            self._cursor = int(rows[self._position])
        return self._position

    @property
    def cursor(self) -> int | None:
        return int(self.rows[self.position]) if len(self.rows) else None

    def move_to(self, position: int) -> None:
        if len(rows := self.rows):
            self._position = min(max(position, 0), len(rows) - 1)
            self._cursor = int(rows[self._position])

    def go_to_top_unless_shown(self) -> None:
        """Moves the cursor to the top if a new filter hides its row."""
        if self._cursor is not None and not (self.rows == self._cursor).any():
            self.release_cursor()

    def release_cursor(self) -> None:
        self._cursor, self._position = None, 0

    def chosen(self) -> list[int]:
        """Returns the marked rows, or if there are none the cursor's row."""
        self.move_to(self.position)
        return sorted(self.marks) or ([] if self.cursor is None else [self.cursor])

    def _mask(self) -> Mask:
        table = self.table
        mask = np.zeros(table.size, np.bool_)
        # A file that was rewritten may have lost a name that the filter uses.
        with contextlib.suppress(FilterError):
            mask = filters.matching(table, self.filter_text)
        if self.failed_only:
            mask &= table.having(FAILED)
        if self.workload is not None:
            mask &= table.column("workload") == self.workload
        return mask

    def _compute_rows(self) -> Rows:
        table, mask, sort = self.table, self._mask(), self.sort
        mask[list(self._kept)] = True
        by_workload = sort.name == objective_name(table)
        # The finals' winners go first, whatever their single sweep time, unless the user has chosen an order.
        # So does a best that was chosen by the median of its repeats.
        known = self.verdicts.values() if table.facts.outcomes or table.medians else ()
        decided = [verdict for verdict in known if verdict.rounds or table.medians]
        first = [] if self._sort else [row for each in decided for row in (each.best, *each.tied) if row is not None]
        return ordered(table, np.flatnonzero(mask), fields_of(table)[sort.name], sort.descending, by_workload, first)

    def _compute_verdicts(self) -> dict[int, Verdict]:
        return {index: verdict for index, verdict in enumerate(verdicts(self.table)) if verdict.space_size != 0}

    def _compute_default_columns(self) -> set[str]:
        return {name for name, field in fields_of(self.table).items() if shown_by_default(self.table, field)}
