"""The table, with a pane for the cursor's error or samples."""

import functools
import statistics

import numpy as np

from tuitune.model.candidate import FAILED, Status
from tuitune.model.text import count_of, format_point, format_time, one_line
from tuitune.query.fields import fields_of
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection, Sort
from tuitune.report.candidate_text import candidate_in_words, failure_report, finals_in_words, repro_command
from tuitune.report.wording import no_failure_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.config.keys import Action, Handler, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.pages.page import Page
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.clicks import ClickTarget, SortBy
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.grid import Grid
from tuitune.ui.widgets.lines import Line, piece, wrapped
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.samples import sample_lines
from tuitune.ui.widgets.traces import cause_lines, sanitizers_line
from tuitune.ui.widgets.under_way import UnderWay

MIN_HEIGHT_FOR_PANE = 10
MIN_HEIGHT_FOR_UNDER_WAY = 14
_KIND_NOTES = {"name": "what its own tool calls it", "param": "parameter", "workload": "of the workload"}
_COLUMN_NOTES = {
    "time": "the time of one call",
    "spread": "±: how much the samples vary",
    "speedup": "vs base: how many times better than the baseline",
    "loss": "how much worse than its workload's best in the sweep",
    "attempt": "how often it has been run",
    "workload": "the workload's number",
    "device": "where it was measured",
}


class TablePage(Page):
    footer = (
        Action.FILTER,
        Action.FAILED,
        Action.RERUN,
        Action.MARK,
        Action.OPEN,
        Action.NEXT_VIEW,
        Action.EDIT,
        Action.RERUN_ALL,
        Action.SORT,
        Action.CANCEL,
        Action.PAUSE,
        Action.COPY,
        Action.COMPARE,
        Action.PROFILE,
        Action.COLUMNS,
        Action.EXPORT,
    )

    def __init__(
        self, settings: Settings, selection: Selection, stack: PageStack, messages: Messages, clipboard: Clipboard
    ) -> None:
        super().__init__(settings)
        self.selection = selection
        self._stack, self._messages, self._clipboard = stack, messages, clipboard
        self._grid = Grid(selection)
        self._grid_height = 0
        self._under_way = UnderWay(selection)
        self._samples = Paced(lambda: selection.source.samples_of(selection.cursor or 0))
        self._sanitized = Paced(self._read_sanitized)

    def _read_sanitized(self) -> str:
        source, row = self.selection.source, self.selection.cursor
        return source.sanitized(row) if isinstance(source, JournalSource) and row is not None else ""

    def draw(self, width: int, height: int) -> list[Line]:
        selection = self.selection
        pane_height = min(max(height // 4, 4), 10) if height >= MIN_HEIGHT_FOR_PANE else 0
        pinned = self._pinned(width, height, height - pane_height)
        self._grid_height = height - pane_height - len(pinned)
        lines = self._grid.draw(self.palette, width, self._grid_height)
        if (row := selection.cursor) is None:
            lines += [[], *wrapped(self._why_empty(), width, self.palette.dim, 2)]
        lines += [[]] * (self._grid_height - len(lines))
        return lines + pinned + (self._pane(row, width, pane_height - 1) if pane_height and row is not None else [])

    def _pinned(self, width: int, height: int, grid_height: int) -> list[Line]:
        table, self._under_way.rows = self.selection.table, []
        shows_all = table.size < grid_height - 1 and not self.selection.is_narrowed
        if not table.facts.is_live or shows_all or height < MIN_HEIGHT_FOR_UNDER_WAY:
            return []
        count = len(self._under_way.active_rows())
        if not (count or table.facts.slots):
            return []
        room = min(max(height // 8, 2), 6)
        more = f"{count - room:,} more" if count > room else ""
        return [self.divider("under way", width, more), *self._under_way.draw(self.palette, room + 1)]

    def _why_empty(self) -> str:
        selection, key = self.selection, self.settings.keymap.label(Action.BACK)
        if selection.source.progress < 1:
            return "Loading…"
        if selection.table.size:
            is_all_failures = selection.failed_only and not selection.filter_text and selection.workload is None
            what = no_failure_in_words(selection.table) if is_all_failures else "No row matches."
            return f"{what} Press {key} to see them all."
        return "No candidates yet."

    def _pane(self, row: int, width: int, height: int) -> list[Line]:
        selection, table, palette = self.selection, self.selection.table, self.palette
        error, status = table.errors[row], table.status_of(row)
        lines = [self.divider(candidate_in_words(selection.source, row), width, finals_in_words(table, row))]
        lines += (
            found := sanitizers_line(self._sanitized.get(0, (table, row, status, int(table.offset[row]))), palette)
        )
        height -= len(found)
        point = [
            piece(f" {format_point({**table.workloads[table.workload[row]], **table.params_of(row)})}", palette.dim)
        ]
        if error and status is not Status.OK:
            body = cause_lines(error, palette, width, height)
            if status in FAILED and isinstance(selection.source, JournalSource):
                command = repro_command(selection.source.path, row)
                body += [[piece(" Reproduce: ", palette.dim), piece(command, palette.text)]]
            return [*lines, *body, point]
        samples_s = self._samples.get(int(table.offset[row]), (table, row, status))
        if len(samples_s) > 1:
            figures = {"min": min(samples_s), "median": statistics.median(samples_s), "max": max(samples_s)}
            words = "  ".join(f"{name} {format_time(value)}" for name, value in figures.items())
            lines += sample_lines(samples_s, palette, width, max(height - 2, 1))
            lines.append([piece(f" {len(samples_s):,} samples  {words}", palette.text)])
        return [*lines, point]

    def move(self, by: int) -> None:
        self.selection.move_to(self.selection.position + by)

    def click_line(self, y: int) -> bool:
        if 0 <= (line := y - self._grid_height - 1) < len(self._under_way.rows):
            places = np.flatnonzero(self.selection.rows == self._under_way.rows[line])
            for place in places.tolist():
                self.selection.move_to(place)
            return bool(len(places))
        position = self._grid.position_at(y)
        if position is None or y >= self._grid_height or position >= len(self.selection.rows):
            return False
        self.selection.move_to(position)
        return True

    def chosen_rows(self) -> list[int]:
        return self.selection.chosen()

    def row_in_hand(self) -> int | None:
        return self.selection.cursor

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.LEFT: self._earlier_columns,
            Action.RIGHT: self._further_columns,
            Action.MARK: self._toggle_mark,
            Action.OPEN: self._open_details,
            Action.COMPARE: self._compare_marked,
            Action.SORT: self._sort_by_next,
            Action.REVERSE: self._reverse_order,
            Action.COPY: self._copy,
            Action.COPY_PART: self._copy_parameters,
            Action.COLUMNS: self._choose_columns,
        }

    def commands(self) -> dict[str, Handler]:
        return {f"Sort by {one_line(name)}": functools.partial(self._sort_by, name) for name in self.selection.columns}

    def take_click(self, target: ClickTarget) -> None:
        if isinstance(target, SortBy):
            self._sort_by(target.column)

    def _earlier_columns(self) -> None:
        self._grid.first_column -= 1

    def _further_columns(self) -> None:
        self._grid.first_column += bool(self._grid.hidden_columns)

    def _toggle_mark(self) -> None:
        if (row := self.selection.cursor) is not None:
            self.selection.marks ^= {row}
            self.move(1)

    async def _open_details(self) -> None:
        from tuitune.ui.pages.details import DetailsPage

        if (row := self.selection.cursor) is not None:
            self.move(0)
            await self._stack.push(
                DetailsPage(self.settings, self.selection.source, row, self._messages, self._clipboard, self.selection)
            )

    async def _compare_marked(self) -> None:
        from tuitune.analysis.explanation import default_pair
        from tuitune.ui.pages.compare import CandidatesPage

        selection = self.selection
        rows = sorted(selection.marks) + ([selection.cursor] if len(selection.marks) == 1 else [])
        if not selection.marks and (row := selection.cursor) is not None and selection.table.ranked()[row]:
            rows += default_pair(selection.table, int(selection.table.workload[row]), row)
        if len(rows) == 2 and rows[0] is not None and rows[1] is not None and rows[0] != rows[1]:
            await self._stack.push(CandidatesPage(self.settings, selection.source, rows[0], rows[1]))
        else:
            self._messages.say(f"Mark two candidates with {self.settings.keymap.label(Action.MARK)} first.")

    def _sort_by_next(self) -> None:
        names, current = self.selection.columns or ["id"], self.selection.sort.name
        self._sort_by(names[(names.index(current) + 1) % len(names)] if current in names else names[0])

    def _sort_by(self, name: str) -> None:
        selection = self.selection
        selection.sort = Sort(name, name == selection.sort.name and not selection.sort.descending)
        selection.release_cursor()
        self._messages.say(f"Sorted by {name}, {'descending' if selection.sort.descending else 'ascending'}.")

    def _reverse_order(self) -> None:
        self._sort_by(self.selection.sort.name)

    def _copy(self) -> None:
        source, rows = self.selection.source, self.selection.chosen()
        failed = [row for row in rows if source.table.status_of(row) in FAILED]
        if not failed:
            self._copy_parameters()
            return
        reports = "\n\n".join(failure_report(source, row) for row in failed)
        self._clipboard.copy(
            reports, "the report" if len(rows) == 1 else f"the report of {count_of(len(failed), 'failure')}"
        )

    def _copy_parameters(self) -> None:
        if rows := self.selection.chosen():
            text = "\n".join(format_point(self.selection.table.params_of(row)) for row in rows)
            self._clipboard.copy(text, "the parameters")

    async def _choose_columns(self) -> None:
        selection = self.selection

        def toggle(name: str) -> None:
            selection.column_choices[name] = name not in selection.columns

        fields = [field for name, field in fields_of(selection.table).items() if name not in ("id", "status")]
        choices = [
            Choice(field.name, _COLUMN_NOTES.get(field.name, _KIND_NOTES.get(field.kind, "metric"))) for field in fields
        ]
        chooser = Chooser(self.settings, self._stack)
        await chooser.offer("Columns", choices, toggle, lambda name: name in selection.columns)
