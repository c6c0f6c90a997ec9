"""The big table. Only the rows in view are ever formatted, straight from the columns."""

import bisect
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.cells import cell_len
from rich.segment import Segment

from tuitune.model.candidate import FAILED, UNDER_WAY, Status
from tuitune.model.columns import Rows
from tuitune.model.conclusions import best_values
from tuitune.model.text import one_line
from tuitune.model.verdict import Verdict
from tuitune.query.fields import Field, fields_of, objective_name
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.report.shortening import shortened
from tuitune.report.wording import SYMBOLS, gist
from tuitune.ui.config.keys import Action
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import SortBy, clickable
from tuitune.ui.widgets.lines import Line, bar, fitted, left_aligned, piece, right_aligned, scroll_marks

# A column is wider than this only if there is room to spare.
MAX_COLUMN_WIDTH = 24
STATUS_WIDTH = 15
# The widest that a workload's value may be when not all the columns fit.
CROWDED_WIDTH = 12
# The width reserved for a failure's summary, however many parameters there are.
MIN_RESULTS_WIDTH = 24
# The width reserved for a failure's summary before any column may exceed MAX_COLUMN_WIDTH.
CAUSE_WIDTH = 48
MIN_HEIGHT_TO_STACK = 8
MIN_BAR_WIDTH = 4
MAX_BAR_WIDTH = 30
_STALE = " stale"
_HEADINGS = {"spread": "±", "speedup": "vs base", "id": "#"}
_WIDTHS = {"time": 7, "share": 5, "ratio": 6, "count": 3, "metric": 7}


@dataclass
class _Column:
    field: Field
    width: int
    # The values of the rows in view.
    values: NDArray[Any]
    # The two lines of its heading. The upper is mostly empty.
    heading: tuple[str, str]


def _is_result(field: Field) -> bool:
    return field.kind not in ("name", "param", "workload")


def _cell_width(field: Field) -> int:
    if field.coded is None:
        return _WIDTHS[field.kind]
    return max(map(cell_len, _sample(field)), default=0)


def _sample(field: Field) -> list[str]:
    """Returns the first 24 and the last 8 of a parameter's values, formatted."""
    count = 0 if field.coded is None else len(field.coded.values)
    return [field.format(code) for code in (*range(min(count, 24)), *range(max(count - 8, 24), count))]


def _cells(column: _Column) -> list[str]:
    texts, width = [column.field.format(value) for value in column.values.tolist()], column.width - 1
    if column.field.coded is not None and any(cell_len(text) > width for text in texts):
        texts = list(map(shortened([*texts, *_sample(column.field)], width).__getitem__, texts))
    return [right_aligned(text, width) for text in texts]


def _stacked(label: str) -> tuple[str, str]:
    """Splits a label into two lines, at the word break nearest to its middle."""
    halves = [(label[:place], label[place + 1 :]) for place, letter in enumerate(label[:-1]) if letter in "_ .-"]
    return min((each for each in halves if each[0]), key=lambda each: max(map(cell_len, each)), default=("", label))


class Grid:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        self.first_column = 0
        self.hidden_columns = 0
        self._top = 0
        self._heading_height = 1
        self._status_width = STATUS_WIDTH
        self._last_place: tuple[int | None, int] = (None, 0)
        self._bests = Paced(lambda: best_values(selection.table))
        self._costly: dict[str, Paced[NDArray[Any]]] = {}

    def draw(self, palette: Palette, width: int, height: int) -> list[Line]:
        selection = self.selection
        id_width = max(len(str(selection.table.size - 1)), 2)
        self._status_width = STATUS_WIDTH + len(_STALE) * bool(selection.table.column("stale").any())
        room = width - id_width - self._status_width - 5
        headings, widths = self._sizes(room, may_stack=height >= MIN_HEIGHT_TO_STACK)
        headings = self._shortened(headings, widths)
        self._heading_height = 2 if any(upper for upper, _ in headings.values()) else 1
        rows = self._rows_in_view(max(height - self._heading_height, 1))
        errors = selection.table.errors.codes[rows] >= 0
        names, spare = self._fitting(widths, room, bool(errors.any()))
        gap = 1 if not self.hidden_columns and spare > 3 * len(names) else 0
        fields, spare = fields_of(selection.table), spare - gap * len(names)
        columns = [
            _Column(fields[name], widths[name] + gap, self._values(fields[name], rows), headings[name])
            for name in names
        ]
        lines = self._heading(columns, id_width, bool(len(rows) and errors.all()), palette, width)
        cells = [_cells(column) for column in columns]
        bars = self._bars(rows, min(spare - 3, MAX_BAR_WIDTH))
        cursor, verdicts, marks = (
            selection.cursor,
            selection.verdicts,
            scroll_marks(self._top, len(rows), len(selection.rows), palette.rule),
        )
        for index, row in enumerate(rows.tolist()):
            verdict = verdicts.get(int(selection.table.workload[row]))
            texts = [(column, own[index]) for column, own in zip(columns, cells, strict=True)]
            line = fitted(self._row(row, verdict, texts, id_width, bars[index], palette), width - 1)
            lines.append([*(palette.under_cursor(line) if row == cursor else line), marks[index]])
        return lines

    def position_at(self, y: int) -> int | None:
        return self._top + y - self._heading_height if y >= self._heading_height else None

    def _rows_in_view(self, count: int) -> Rows:
        selection = self.selection
        rows, position, cursor = selection.rows, selection.position, selection.cursor
        # When rows move, scroll so that the cursor stays on the same screen line, unless the table's top is in view.
        if cursor == self._last_place[0] and self._top:
            self._top += position - self._last_place[1]
        self._last_place = cursor, position
        self._top = max(min(self._top, position, len(rows) - count), position - count + 1, 0)
        return rows[self._top : self._top + count]

    def _sizes(self, room: int, may_stack: bool) -> tuple[dict[str, tuple[str, str]], dict[str, int]]:
        """Each column's heading and width, in order. If the parameters do not all fit, long names take two lines."""
        fields, objective = fields_of(self.selection.table), objective_name(self.selection.table)
        names = [name for name in self.selection.columns if name not in ("id", "status")]
        names.sort(key=lambda name: (_is_result(fields[name]), name != objective))
        cells = {name: _cell_width(fields[name]) for name in names}
        headings = {name: ("", self._label(fields[name])) for name in names}

        def widths(most: int) -> dict[str, int]:
            return {name: min(max(cells[name], *map(cell_len, headings[name])), most) + 1 for name in names}

        roomy = widths(MAX_COLUMN_WIDTH)
        if sum(roomy[name] for name in names if name == objective or not _is_result(fields[name])) <= room:
            least = CAUSE_WIDTH if self.selection.table.errors.values else 0

            def overflows(most: int) -> bool:
                sizes = widths(most)
                results = sum(sizes[name] for name in names if _is_result(fields[name]))
                return sum(sizes.values()) + max(least - results, 0) > room

            wider = range(MAX_COLUMN_WIDTH + 1, max(widths(room).values(), default=0))
            extra = bisect.bisect_left(wider, True, key=overflows)
            return headings, widths(MAX_COLUMN_WIDTH + extra)
        for name in names:
            if may_stack and roomy[name] > cells[name] + 3:
                upper, lower = _stacked(one_line(fields[name].label))
                headings[name] = (upper, lower + self._arrow(fields[name])) if upper else headings[name]
        cells |= {name: min(cells[name], CROWDED_WIDTH) for name in names if fields[name].kind == "workload"}
        return headings, widths(MAX_COLUMN_WIDTH)

    def _shortened(self, headings: dict[str, tuple[str, str]], widths: dict[str, int]) -> dict[str, tuple[str, str]]:
        """Shortens the headings to fit their columns, keeping the sort arrow."""
        fields, found = fields_of(self.selection.table), {}
        arrows = {name: self._arrow(fields[name]) for name in headings}
        uppers = {name: upper for name, (upper, _) in headings.items()}
        lowers = {name: lower.removesuffix(arrows[name]) for name, (_, lower) in headings.items()}
        for name, (upper, lower) in headings.items():
            if max(cell_len(upper), cell_len(lower)) > (width := widths[name] - 1):
                upper = shortened(uppers.values(), width)[upper]
                lower = shortened(lowers.values(), width - len(arrows[name]))[lowers[name]] + arrows[name]
            found[name] = upper, lower
        return found

    def _fitting(self, widths: dict[str, int], room: int, has_errors: bool) -> tuple[list[str], int]:
        """Returns the columns to show and the width left.

        They are the objective, and as many others as fit from `first_column` on.
        """
        fields, objective = fields_of(self.selection.table), objective_name(self.selection.table)
        others = [name for name in widths if name != objective]
        self.first_column = max(min(self.first_column, len(others) - 1), 0)
        shown = {objective} & set(widths)
        left = room - widths.get(objective, 0)
        reserved = MIN_RESULTS_WIDTH - widths.get(objective, 0) if has_errors else 0
        for name in others[self.first_column :]:
            if widths[name] > left - (reserved if len(shown) > 1 and not _is_result(fields[name]) else 0):
                break
            shown.add(name)
            left -= widths[name]
        self.hidden_columns = len(widths) - len(shown) - self.first_column
        return [name for name in widths if name in shown], left

    def _values(self, field: Field, rows: Rows) -> NDArray[Any]:
        table, name = self.selection.table, field.name
        if not field.is_costly:
            return field.values().take(rows)
        if name not in self._costly:
            self._costly[name] = Paced(lambda: fields_of(self.selection.table)[name].values())
        # Costly values are refreshed only now and then, so they may lack the newest rows.
        values = self._costly[name].get(table.version, self.selection.stage)
        taken: NDArray[Any] = (
            values[rows] if len(values) >= table.size else np.append(values, np.nan)[np.minimum(rows, len(values))]
        )
        return taken

    def _arrow(self, field: Field) -> str:
        sort = self.selection.sort
        return "▲▼"[sort.descending] if field.name == sort.name else ""

    def _label(self, field: Field) -> str:
        return one_line(_HEADINGS.get(field.name, field.label)) + self._arrow(field)

    def _heading(
        self, columns: list[_Column], id_width: int, only_errors: bool, palette: Palette, width: int
    ) -> list[Line]:
        fields, sort = fields_of(self.selection.table), self.selection.sort

        def cell(field: Field, text: str) -> Segment:
            style = palette.heading if field.name == sort.name else palette.dim
            return Segment(text, clickable(style, SortBy(field.name)))

        named = [each for each in columns if not (only_errors and _is_result(each.field))]
        upper, lower = (
            [cell(each.field, " " + right_aligned(each.heading[y], each.width - 1)) for each in named] for y in (0, 1)
        )
        line = [
            cell(fields["id"], right_aligned(self._label(fields["id"]), id_width + 2)),
            cell(fields["status"], left_aligned(f"    {self._label(fields['status'])}", self._status_width + 1)),
            Segment("‹" if self.first_column else " ", clickable(palette.heading, Action.LEFT)),
            *lower,
            Segment("  cause" * only_errors, palette.dim),
        ]
        more = Segment("›" if self.hidden_columns else " ", clickable(palette.heading, Action.RIGHT))
        above = [Segment(" " * (id_width + self._status_width + 4)), *upper]
        return [above, [*fitted(line, width - 1), more]][-self._heading_height :]

    def _row(
        self,
        row: int,
        verdict: Verdict | None,
        cells: list[tuple[_Column, str]],
        id_width: int,
        bar_text: str,
        palette: Palette,
    ) -> Line:
        table, marked = self.selection.table, row in self.selection.marks
        status, stale = self.selection.status_under_way(row) or table.status_of(row), bool(table.stale[row])
        is_best = verdict is not None and row == verdict.best
        note = (
            _STALE
            if stale and status not in UNDER_WAY
            else " baseline"
            if table.baseline[row] and status is Status.OK
            else ""
        )
        line = [
            Segment(f"{'◆' if marked else ' '}{row:>{id_width + 1}}", palette.accent if marked else palette.dim),
            Segment("★" if is_best else "=" if verdict and row in verdict.tied else " ", palette.warning),
            Segment(
                " " + left_aligned(f"{SYMBOLS[status]} {status}{note}", self._status_width), palette.of_status(status)
            ),
        ]
        faded = stale or status in (Status.QUEUED, Status.SKIPPED, Status.CANCELLED)
        error = table.errors[row] if status is not Status.OK else None
        # One segment for all the cells: the cost of painting grows with the number of segments.
        text = "".join([f" {cell}" for column, cell in cells if not (error and _is_result(column.field))])
        line.append(Segment(text, palette.bold if is_best else palette.dim if faded else palette.text))
        if error:
            line.append(
                piece(f"  {gist(error.summary)}", palette.failed if status in FAILED and not stale else palette.dim)
            )
        elif bar_text and status is Status.OK and not stale:
            line.append(Segment(f"  {bar_text}", palette.ok if is_best else palette.faint_ok))
        return line

    def _bars(self, rows: Rows, width: int) -> list[str]:
        """Each row's result as a share of its workload's best."""
        table = self.selection.table
        if width < MIN_BAR_WIDTH:
            return [""] * len(rows)
        bests, objective = self._bests.get(table.version, self.selection.choices), table.ranked_by
        pairs = zip(
            table.objective()[rows].tolist(),
            (bests.get(each, 0) for each in table.workload[rows].tolist()),
            strict=True,
        )
        return [
            bar(objective.speedup(min(value, 1e9 * best), best), width) if best > 0 and value > 1e-9 * best else ""
            for value, best in pairs
        ]
