"""Workloads by configurations, with the few that `dispatch` would keep."""

import asyncio
import time
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from textual import events

from tuitune.analysis.dispatch.fitting import MOST_KEPT
from tuitune.analysis.dispatch.grid import Cell
from tuitune.analysis.dispatch.shapes import Shapes, grid_for_view, shapes_of, still_copy
from tuitune.model.candidate import FAILED, Params
from tuitune.model.columns import MISSING, Coded, Rows
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_point
from tuitune.query.selection import Selection
from tuitune.report.candidate_text import failure_report
from tuitune.report.wording import gist, objective_in_words
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import ListPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.clicks import ClickTarget, SortBy
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.lines import Line, apart, fitted, piece, scroll_marks, wrapped
from tuitune.ui.widgets.loss_map import LEGEND, Labels, LossMap
from tuitune.ui.widgets.messages import Messages

FIRST_KEEP = 4
# During a run, the map is recomputed after LEAST_WAIT_S, or WAIT_FACTOR times its last cost if that is longer.
LEAST_WAIT_S = 0.3
WAIT_FACTOR = 5
MIN_HEIGHT_FOR_PANE = 12
_ORDERS = {"run": "the run's order", "loss": "the loss with those kept", "choice": "the best of those kept"}
_WITHOUT_ROW = {Cell.EXCLUDED: "a constraint excludes it", Cell.UNMEASURED: "not tried"}


@dataclass(frozen=True)
class _Made:
    # The open run's table, which `shapes` has a copy of.
    table: Table
    version: int
    choices: object
    shapes: Shapes
    labels: Labels


class ShapesPage(ListPage):
    footer = (Action.OPEN, Action.MORE_SLOTS, Action.FEWER_SLOTS, Action.SORT, Action.FILTER, Action.NEXT_VIEW)
    footer_words = MappingProxyType({Action.MORE_SLOTS: "keep more", Action.FEWER_SLOTS: "fewer"})
    for_any_run = frozenset({Action.MORE_SLOTS, Action.FEWER_SLOTS})

    def __init__(
        self, settings: Settings, selection: Selection, stack: PageStack, messages: Messages, clipboard: Clipboard
    ) -> None:
        super().__init__(settings)
        self.selection = selection
        self._stack, self._messages, self._clipboard = stack, messages, clipboard
        self._keep = FIRST_KEEP
        self._made: _Made | None = None
        self._is_making = False
        self._due_at = 0.0
        self._sorted_by, self._is_reversed = "run", False
        # The grid's rows, in display order.
        self._places: Rows = np.zeros(0, np.intp)
        self._column = self._first_column = 0
        # Until the user moves the cursor, it stays in the top left cell and does not follow a workload.
        self._has_moved = False
        self._map: LossMap | None = None

    # Making the map

    def _ask_if_outdated(self) -> None:
        made, table = self._made, self.selection.table
        is_users = made is None or made.choices != self.selection.choices or made.shapes.keep != self._keep
        is_due = made is not None and made.version != table.version and time.monotonic() >= self._due_at
        if (is_users or is_due) and not self._is_making:
            self._is_making = True
            self.run_worker(self._make())

    async def _make(self) -> None:
        selection, made, keep, started = self.selection, self._made, self._keep, time.monotonic()
        table, version, choices = selection.table, selection.table.version, selection.choices
        if made and made.choices == choices and made.shapes.keep != keep:
            shapes = await asyncio.to_thread(shapes_of, made.shapes.table, made.shapes.grid, keep)
            version, labels = made.version, made.labels
        else:
            chosen = selection.matching_now() if selection.is_narrowed else None
            shapes, labels = await asyncio.to_thread(_from_scratch, still_copy(table), chosen, keep)
        self._take(_Made(table, version, choices, shapes, labels))
        wait_s = max(LEAST_WAIT_S, WAIT_FACTOR * (time.monotonic() - started))
        self._is_making, self._due_at = False, time.monotonic() + wait_s
        self.post_message(self.Moved())
        # Redraw after the wait: the run's last change may arrive during it, and nothing else would trigger a redraw.
        self.set_timer(wait_s, lambda: self.post_message(self.Moved()) if self.display else None)

    def _take(self, made: _Made) -> None:
        """Shows a new map, keeping the cursor on the same workload and configuration."""
        on = self._cursor() if self._has_moved else None
        before, self._made = self._made, made
        self._order_rows()
        if before and on:
            old, new = before.shapes.grid, made.shapes.grid
            same = np.flatnonzero(new.indices[self._places] == old.indices[on[0]])
            self.index = int(same[0]) if len(same) else self.index
            configs: list[Params] = [new.configs[column] for column in made.shapes.order.tolist()]
            self._column = configs.index(old.configs[on[1]]) if old.configs[on[1]] in configs else self._column

    def _order_rows(self) -> None:
        assert self._made is not None
        shapes, key = self._made.shapes, self._sorted_by.removeprefix("key ")
        places = np.arange(len(shapes.grid.workloads))
        if self._sorted_by == "loss":
            places = np.argsort(-shapes.kept_losses, kind="stable")
        elif self._sorted_by == "choice":
            places = np.lexsort((shapes.kept_losses, shapes.kept_places))
        elif self._sorted_by != "run":
            values: Coded[object] = Coded(len(places))
            for place, workload in enumerate(shapes.grid.workloads):
                values[place] = tuple(value) if isinstance(value := workload.get(key), list) else value
            places = np.argsort(values.ranks()[values.codes], kind="stable")
        self._places = places[::-1] if self._is_reversed else places

    def _cursor(self) -> tuple[int, int] | None:
        """Returns the cursor's row and column in the grid, or None if the grid is empty."""
        if not self._made or not len(self._places) or not len(order := self._made.shapes.order):
            return None
        self.index, self._column = min(self.index, len(self._places) - 1), min(self._column, len(order) - 1)
        return int(self._places[self.index]), int(order[self._column])

    # Drawing

    def draw(self, width: int, height: int) -> list[Line]:
        self._ask_if_outdated()
        if not self._made or not (cursor := self._cursor()):
            why = "No row matches." if self.selection.table.size else "No candidates yet."
            return [[], *wrapped(why if self._made else "Loading…", width, self.palette.dim, 2)]
        shapes, pane = self._made.shapes, self._pane(*cursor, width) if height >= MIN_HEIGHT_FOR_PANE else []
        layout = LossMap(shapes, self._made.labels, self.palette, width - 1, height)
        shown = layout.columns_shown
        first = max(min(self._first_column, self._column, len(shapes.order) - shown), self._column - shown + 1, 0)
        self._first_column, columns = first, range(first, min(first + shown, len(shapes.order)))
        self._map = layout
        arrow = "▲▼"[self._is_reversed != (self._sorted_by == "loss")]
        lines = [self._summary(shapes, width), *layout.heading(columns, self._column, self._sorted_by, arrow)]
        window = self.window(len(self._places), height - len(lines) - len(pane), len(lines))
        rows = layout.rows(self._places[window.start : window.stop], columns, (cursor[0], self._column))
        marks = scroll_marks(window.start, len(window), len(self._places), self.palette.rule)
        lines += [[*fitted(line, width - 1), mark] for line, mark in zip(rows, marks, strict=True)]
        return lines + [[]] * (height - len(lines) - len(pane)) + pane

    def _summary(self, shapes: Shapes, width: int) -> Line:
        palette, kept = self.palette, f" Keeping {shapes.kept_count} of {len(shapes.order):,}"
        if unranked := shapes.table.facts.about.unranked:
            return [piece(f" {unranked}", palette.warning)]
        if shapes.keep != self._keep:
            return [piece(f" Choosing {self._keep}…", palette.dim)]
        line = [piece(kept, palette.bold)]
        if shapes.share is not None:
            line.append(piece(f": at best {shapes.share:.1%} of the optimum", palette.text))
        if shapes.unserved:
            line.append(piece(f", with no result on {shapes.unserved:,}", palette.warning))
        elif shapes.kept_count < min(shapes.keep, len(shapes.order)) and shapes.share is not None:
            line.append(piece(". More would not help", palette.text))
        place = f"{self.index + 1:,} of {count_of(len(self._places), 'workload')} "
        return apart(line, [piece(place, palette.dim)], width) if width >= 90 else line

    def _pane(self, place: int, column: int, width: int) -> list[Line]:
        assert self._made is not None
        table, grid, palette = self._made.shapes.table, self._made.shapes.grid, self.palette
        row, cell = int(grid.rows[place, column]), Cell(grid.cells[place, column])
        if cell is Cell.OK:
            loss = float(grid.losses[place, column])
            behind = f"{loss:.1%} behind the best" if loss else "the best of the sweep"
            title = f"#{row} · {objective_in_words(table, float(grid.values[place, column]))} · {behind}"
        elif row == MISSING or cell is Cell.EXCLUDED:
            title = _WITHOUT_ROW[cell]
        else:
            notes = ["stale" * bool(table.stale[row]), gist(error.summary) if (error := table.errors[row]) else ""]
            title = " · ".join(filter(None, [f"#{row}", table.status_of(row), *notes]))
        return [
            self.divider(title, width),
            [piece(f" {format_point(grid.workloads[place])}", palette.text)],
            [piece(f" {format_point(grid.configs[column])}", palette.text)],
            [piece(f" {LEGEND}", palette.dim)],
        ]

    # Keys and clicks

    def move(self, by: int) -> None:
        self._has_moved = True
        super().move(by)

    def _move_across(self, by: int) -> None:
        self._has_moved, self._column = True, max(self._column + by, 0)

    def click_line(self, y: int) -> bool:
        self._has_moved = True
        return super().click_line(y)

    def on_click(self, event: events.Click) -> None:
        if (layout := self._map) and (x := event.screen_x - self.region.x - layout.left_width) >= 0:
            self._has_moved, self._column = True, self._first_column + x // layout.cell_width
            self.post_message(self.Moved())

    def take_click(self, target: ClickTarget) -> None:
        if isinstance(target, SortBy):
            self._sort_by(target.column)

    def chosen_rows(self) -> list[int]:
        # Rows are numbered afresh when another tool's file is read again.
        if not self._made or self._made.table is not self.selection.table or not (cursor := self._cursor()):
            return []
        return [] if (row := int(self._made.shapes.grid.rows[cursor])) == MISSING else [row]

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.LEFT: lambda: self._move_across(-1),
            Action.RIGHT: lambda: self._move_across(1),
            Action.OPEN: self._open_details,
            Action.SORT: self._sort_by_next,
            Action.REVERSE: lambda: self._sort_by(self._sorted_by),
            Action.MORE_SLOTS: lambda: self._keep_more(1),
            Action.FEWER_SLOTS: lambda: self._keep_more(-1),
            Action.COPY: self._copy,
            Action.COPY_PART: self._copy_parameters,
        }

    def _keep_more(self, by: int) -> None:
        # If `_keep` exceeds the useful number, count from that number, so that "fewer" has an effect at once.
        shapes = self._made.shapes if self._made else None
        most = shapes.kept_count if shapes and 0 < shapes.kept_count < shapes.keep else MOST_KEPT
        self._keep = min(max(min(self._keep, most) + by, 1), MOST_KEPT)

    def _sort_by_next(self) -> None:
        names = [*_ORDERS, *(f"key {key}" for key in (self._made.labels.keys if self._made else ()))]
        self._sort_by(names[(names.index(self._sorted_by) + 1) % len(names)] if self._sorted_by in names else "run")

    def _sort_by(self, name: str) -> None:
        self._sorted_by, self._is_reversed = name, name == self._sorted_by and not self._is_reversed
        self.index, self._has_moved = 0, False
        if self._made:
            self._order_rows()
        self._messages.say(
            f"Sorted by {_ORDERS.get(name, name.removeprefix('key '))}{', reversed' * self._is_reversed}."
        )

    async def _open_details(self) -> None:
        from tuitune.ui.pages.details import DetailsPage

        if (row := self.row_in_hand()) is None:
            self._messages.say("This configuration has no candidate on this workload.")
            return
        self._has_moved = True
        await self._stack.push(DetailsPage(self.settings, self.selection.source, row, self._messages, self._clipboard))

    def _copy(self) -> None:
        if (row := self.row_in_hand()) is not None and self.selection.table.status_of(row) in FAILED:
            self._clipboard.copy(failure_report(self.selection.source, row), "the report")
        else:
            self._copy_parameters()

    def _copy_parameters(self) -> None:
        if self._made and (cursor := self._cursor()):
            self._clipboard.copy(format_point(self._made.shapes.grid.configs[cursor[1]]), "the parameters")


def _from_scratch(table: Table, chosen: Rows | None, keep: int) -> tuple[Shapes, Labels]:
    shapes = shapes_of(table, grid_for_view(table, chosen), keep)
    return shapes, Labels.of(shapes)
