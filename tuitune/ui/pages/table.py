"""The table, with a pane for the cursor's error or samples."""

import shlex
import statistics
from typing import TYPE_CHECKING

from tuitune.model.candidate import FAILED, Status
from tuitune.model.text import format_point, format_time
from tuitune.query.fields import fields_of
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection, Sort
from tuitune.report.candidate_text import candidate_in_words, finals_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.lines import Line, piece, wrapped
from tuitune.ui.pages.page import Page
from tuitune.ui.widgets.evidence import cause_lines, sample_lines
from tuitune.ui.widgets.grid import Grid

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard

MIN_HEIGHT_FOR_PANE = 10
_KIND_NOTES = {"param": "parameter", "workload": "of the workload"}
_COLUMN_NOTES = {
    "time": "the time of one call",
    "spread": "±: how much the samples vary",
    "speedup": "vs base: how many times better than the baseline",
    "attempt": "how often it has been run",
    "workload": "the workload's number",
    "device": "where it was measured",
}


class TablePage(Page):
    footer = "filter failed rerun mark open next_view edit rerun_all sort cancel pause copy compare columns export"

    def __init__(self, dashboard: "Dashboard", selection: Selection) -> None:
        super().__init__(dashboard)
        self.selection = selection
        self._grid = Grid(selection)
        self._grid_height = 0
        self._samples = Paced(lambda: selection.source.samples_of(selection.cursor or 0))

    def draw(self, width: int, height: int) -> list[Line]:
        selection = self.selection
        pane_height = min(max(height // 4, 4), 10) if height >= MIN_HEIGHT_FOR_PANE else 0
        self._grid_height = height - pane_height
        lines = self._grid.draw(self.palette, width, self._grid_height)
        if (row := selection.cursor) is None:
            return [*lines, [], *wrapped(self._why_empty(), width, self.palette.dim, 2)]
        lines += [[]] * (self._grid_height - len(lines))
        return lines + (self._pane(row, width, pane_height - 1) if pane_height else [])

    def _why_empty(self) -> str:
        selection, key = self.selection, self.dashboard.settings.keymap.label("back")
        if selection.source.progress < 1:
            return "Loading…"
        if selection.table.size:
            what = "Nothing has failed" if selection.failed_only and not selection.filter_text else "No row matches"
            return f"{what}. Press {key} to see them all."
        return "No candidates yet."

    def _pane(self, row: int, width: int, height: int) -> list[Line]:
        selection, table, palette = self.selection, self.selection.table, self.palette
        error, status = table.errors[row], table.status_of(row)
        lines = [self.divider(candidate_in_words(selection.source, row), width, finals_in_words(table, row))]
        point = [
            piece(f" {format_point({**table.workloads[table.workload[row]], **table.params_of(row)})}", palette.dim)
        ]
        if error and status is not Status.OK:
            body = cause_lines(error, palette, width, height)
            if status in FAILED and isinstance(selection.source, JournalSource):
                command = f"tuitune repro {shlex.quote(str(selection.source.path))} {row}"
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
        position = self._grid.position_at(y)
        if position is None or y >= self._grid_height or position >= len(self.selection.rows):
            return False
        self.selection.move_to(position)
        return True

    def chosen_rows(self) -> list[int]:
        return self.selection.chosen()

    def row_in_hand(self) -> int | None:
        return self.selection.cursor

    def do_left(self) -> None:
        self._grid.first_column -= 1

    def do_right(self) -> None:
        self._grid.first_column += bool(self._grid.hidden_columns)

    def do_mark(self) -> None:
        if (row := self.selection.cursor) is not None:
            self.selection.marks ^= {row}
            self.move(1)

    async def do_open(self) -> None:
        from tuitune.ui.pages.details import DetailsPage

        if (row := self.selection.cursor) is not None:
            self.move(0)
            await self.dashboard.navigator.push(DetailsPage(self.dashboard, self.selection, row))

    async def do_compare(self) -> None:
        from tuitune.ui.pages.compare import CandidatesPage

        selection = self.selection
        rows = sorted(selection.marks) + ([selection.cursor] if len(selection.marks) == 1 else [])
        if len(rows) == 2 and rows[0] is not None and rows[1] is not None and rows[0] != rows[1]:
            await self.dashboard.navigator.push(CandidatesPage(self.dashboard, selection, rows[0], rows[1]))
        else:
            self.dashboard.say(f"Mark two candidates with {self.dashboard.settings.keymap.label('mark')} first.")

    def do_sort(self) -> None:
        names, current = self.selection.columns or ["id"], self.selection.sort.name
        self.do_sort_by(names[(names.index(current) + 1) % len(names)] if current in names else names[0])

    def do_sort_by(self, name: str) -> None:
        selection = self.selection
        selection.sort = Sort(name, name == selection.sort.name and not selection.sort.descending)
        selection.release_cursor()
        self.dashboard.say(f"Sorted by {name}, {'descending' if selection.sort.descending else 'ascending'}.")

    def do_reverse(self) -> None:
        self.do_sort_by(self.selection.sort.name)

    def do_copy(self) -> None:
        if rows := self.selection.chosen():
            text = "\n".join(format_point(self.selection.table.params_of(row)) for row in rows)
            self.dashboard.copy(text, "the parameters")

    async def do_columns(self) -> None:
        from tuitune.ui.pages.chooser import Choice, ChooserPage

        selection = self.selection

        def toggle(name: str) -> None:
            selection.column_choices[name] = name not in selection.columns

        fields = [field for name, field in fields_of(selection.table).items() if name not in ("id", "status")]
        choices = [
            Choice(field.name, _COLUMN_NOTES.get(field.name, _KIND_NOTES.get(field.kind, "metric"))) for field in fields
        ]
        await self.dashboard.navigator.push(
            ChooserPage(self.dashboard, "Columns", choices, toggle, lambda name: name in selection.columns)
        )
