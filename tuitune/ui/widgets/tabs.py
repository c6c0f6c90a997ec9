"""A run's views, and the line with their tabs and the filter in force."""

from enum import Enum

from rich.cells import cell_len
from rich.segment import Segment

from tuitune.model.text import format_point, one_line
from tuitune.query.selection import Selection
from tuitune.ui.config.keys import Action
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import clickable
from tuitune.ui.widgets.lines import Line, apart, clipped, piece, width_of


class View(Enum):
    """A run's views, in the order of their tabs. A view's value is the action that shows it."""

    TABLE = Action.VIEW_TABLE
    FAILURES = Action.VIEW_FAILURES
    VERDICT = Action.VIEW_VERDICT
    INSIGHT = Action.VIEW_INSIGHT
    LANES = Action.VIEW_LANES
    SHAPES = Action.VIEW_SHAPES


_TABS_WIDTH = sum(len(f" 1 {view.value.word} ") for view in View)


def tab_line(selection: Selection, shown: View, palette: Palette, width: int) -> Line:
    parts = [selection.filter_text, "failed" * selection.failed_only]
    if selection.workload is not None:
        parts.append(format_point(selection.table.workloads[selection.workload]))
    words, rule = one_line(" ".join(filter(None, parts))), Segment("─", palette.rule)
    right = [piece(f" {len(selection.rows):,} of {selection.table.size:,} ", palette.text)] if words else []
    if selection.marks:
        right.append(piece(f" {len(selection.marks):,} marked ", palette.accent))
    # When space is short, the other tabs' names are dropped first, and then the filter is clipped.
    room = width - width_of(right) - 3
    is_roomy = room >= _TABS_WIDTH + (cell_len(words) + 3 if words else 0)
    left = [rule]
    for number, view in enumerate(View, start=1):
        style = clickable(palette.heading + palette.cursor if view is shown else palette.dim, view.value)
        left.append(Segment(f" {number} {view.value.word} " if is_roomy or view is shown else f" {number} ", style))
    if words:
        right.insert(0, piece(f" {clipped(words, max(room - width_of(left) - 2, 1))} ·", palette.warning))
    return apart(left, [*right, rule], width, rule)
