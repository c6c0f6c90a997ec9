"""Draws the shapes view's matrix of workloads by configurations. Each cell is a loss in percent, coloured by size."""

import bisect
import functools
import math
from dataclasses import dataclass

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from tuitune.analysis.dispatch.grid import Cell
from tuitune.analysis.dispatch.shapes import Shapes
from tuitune.model.candidate import UNDER_WAY
from tuitune.model.columns import MISSING, Rows
from tuitune.model.text import format_value, one_line
from tuitune.report.shortening import shortened
from tuitune.report.wording import SYMBOLS
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import SortBy, clickable
from tuitune.ui.widgets.lines import Line, fitted, left_aligned, piece, right_aligned

KEPT = "◆"
MIN_CELL_WIDTH, MAX_CELL_WIDTH = 4, 9
MAX_KEY_WIDTH = 16
KEPT_WIDTH = 6
# A cell's colour fades at each of these losses.
LOSS_STEPS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5)
_MARKS = {Cell.FAILED: "✗", Cell.SKIPPED: "–", Cell.EXCLUDED: "/"}
LEGEND = f"% behind the best   {KEPT} kept   ✗ failed   / excluded   – skipped   · not tried"


@dataclass(frozen=True)
class Labels:
    """The formatted values of the workload keys and the parameters that vary."""

    keys: dict[str, list[str]]
    params: dict[str, list[str]]
    value_widths: dict[str, int]
    param_width: int

    @classmethod
    def of(cls, shapes: Shapes) -> "Labels":
        found = []
        for points in (shapes.grid.workloads, shapes.grid.configs):
            names = dict.fromkeys(name for point in points for name in point)
            texts = {name: [format_value(point.get(name, "")) for point in points] for name in names}
            found.append({name: each for name, each in texts.items() if len(set(each)) > 1} or texts)
        keys, params = found
        widths = {key: min(max(map(cell_len, set(each))), MAX_KEY_WIDTH) for key, each in keys.items()}
        widest = max((cell_len(text) for each in params.values() for text in set(each)), default=0)
        return cls(keys, params, widths, widest)


def loss_in_brief(loss: float) -> str:
    """Formats a loss in at most three characters."""
    return f"{loss * 100:.0f}" if loss < 9.995 else f"{loss + 1:.0f}×" if loss < 98.5 else ">>>"


@functools.lru_cache(maxsize=4)
def _heat(palette: Palette) -> list[Style]:
    return [palette.heat(1 - step / len(LOSS_STEPS))[0] for step in range(len(LOSS_STEPS) + 1)]


class LossMap:
    """The layout for one redraw. Columns are indices into `shapes.order`."""

    def __init__(self, shapes: Shapes, labels: Labels, palette: Palette, width: int, height: int) -> None:
        self._shapes, self._labels, self._palette, self._width = shapes, labels, palette, width
        self._params = list(labels.params)[: max(height // 4, 1)]
        self._key_widths = self._fitting_keys(width // 2 - KEPT_WIDTH)
        names_width = min(max((cell_len(one_line(name)) for name in self._params), default=0) + 2, width // 3)
        self.left_width = max(sum(self._key_widths.values()) + len(self._key_widths) + KEPT_WIDTH + 1, names_width)
        room = width - self.left_width - 2
        roomy = max(room // max(len(shapes.order), 1), 7 if width >= 120 else 5)
        self.cell_width = max(min(labels.param_width + 1, MAX_CELL_WIDTH, roomy), MIN_CELL_WIDTH)
        self.columns_shown = max(room // self.cell_width, 1)

    def _fitting_keys(self, room: int) -> dict[str, int]:
        """Returns the widths of the keys that fit in `room`.

        Long names are first cut to the width of their values. The bottom pane shows the keys that still do not fit.
        """
        for most in (MAX_KEY_WIDTH, 3):
            values = self._labels.value_widths.items()
            widths = {key: max(each, min(cell_len(one_line(key)), most)) for key, each in values}
            if sum(widths.values()) + len(widths) <= room:
                break
        return {key: each for key, each in widths.items() if (room := room - each - 1) >= 0}

    def heading(self, columns: range, cursor: int, sorted_by: str, arrow: str) -> list[Line]:
        palette, order, lines = self._palette, self._shapes.order, []
        for name in self._params:
            texts = self._labels.params[name]
            short = shortened({texts[order[column]] for column in columns}, self.cell_width - 1)
            line = [piece(right_aligned(one_line(name) + " ", self.left_width), palette.dim)]
            for column in columns:
                is_kept = column < self._shapes.kept_count
                style = palette.heading if column == cursor else palette.text if is_kept else palette.dim
                line.append(piece(right_aligned(short[texts[order[column]]], self.cell_width), style))
            lines.append(list(Segment.simplify(line)))

        def title(name: str, text: str, width: int) -> Segment:
            style = palette.heading if name == sorted_by else palette.dim
            text = shortened([text], width)[text]
            return piece(right_aligned(arrow * (name == sorted_by) + text, width + 1), clickable(style, SortBy(name)))

        line = [title(f"key {key}", one_line(key), width) for key, width in self._key_widths.items()]
        line = [*fitted(line, self.left_width - KEPT_WIDTH - 1), title("loss", "kept", KEPT_WIDTH - 1)]
        marks = "".join((KEPT * (column < self._shapes.kept_count)).rjust(self.cell_width) for column in columns)
        line += [piece("‹" if columns.start else " ", palette.heading), piece(marks, palette.accent)]
        return [*lines, [*line, piece(" ›" * (columns.stop < len(order)), palette.heading)]]

    def rows(self, places: Rows, columns: range, cursor: tuple[int, int]) -> list[Line]:
        """`places` are rows of the grid. `cursor` is one of those, and a column."""
        return [self._row(place, columns, cursor[1] if place == cursor[0] else None) for place in places.tolist()]

    def _row(self, place: int, columns: range, cursor: int | None) -> Line:
        shapes, palette, heat = self._shapes, self._palette, _heat(self._palette)
        keys = "".join(
            f" {right_aligned(self._labels.keys[key][place], each)}" for key, each in self._key_widths.items()
        )
        kept_loss = float(shapes.kept_losses[place])
        kept = f"{loss_in_brief(kept_loss)}{'%' * (kept_loss < 9.995)}" if math.isfinite(kept_loss) else "none"
        label = left_aligned(keys, self.left_width - KEPT_WIDTH - 1) + kept.rjust(KEPT_WIDTH) + " "
        line = [piece(label, palette.text if cursor is None else palette.heading)]
        shown, grid = shapes.order[columns.start : columns.stop], shapes.grid
        cells = zip(*(each[place, shown].tolist() for each in (grid.cells, grid.losses, grid.rows)), strict=True)
        for column, (cell, loss, row) in zip(columns, cells, strict=True):
            if cell == Cell.OK:
                text, style = loss_in_brief(loss), heat[bisect.bisect(LOSS_STEPS, loss)]
            elif cell == Cell.UNMEASURED and row != MISSING and (status := shapes.table.status_of(row)) in UNDER_WAY:
                text, style = SYMBOLS[status], palette.of_status(status)
            else:
                text = "" if cell == Cell.FILTERED_OUT else _MARKS.get(cell, "·")
                style = palette.alarm if cell == Cell.FAILED else palette.dim
            line.append(Segment(text.rjust(self.cell_width), palette.found if column == cursor else style))
        return list(Segment.simplify(line))
