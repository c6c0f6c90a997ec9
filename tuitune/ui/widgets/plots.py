"""The insight view's three plots. This imports textual-plot, so it is imported only when that view opens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from textual_plot import HiResMode, NumericAxisFormatter, PlotWidget

from tuitune.analysis import insight
from tuitune.analysis.leaders import direction_of, front_of
from tuitune.model.candidate import UNDER_WAY
from tuitune.model.columns import Floats, Rows
from tuitune.model.table import Table
from tuitune.model.text import format_number, format_time
from tuitune.query.fields import Field
from tuitune.ui.config.themes import Palette

MAX_POINTS = 2000
# Values that span more than this factor are drawn on a logarithmic axis.
LOG_SPAN = 8.0
# Beyond this the plot's own arithmetic overflows.
MAX_MAGNITUDE = 1e30


@dataclass
class Axis:
    is_log: bool
    low: float
    high: float
    label: Callable[[float], str]

    @classmethod
    def fitting(cls, values: Floats, is_time: bool) -> "Axis":
        values = np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        low, high = float(values.min()), float(values.max())
        if is_log := low > 0 and high > LOG_SPAN * low:
            low, high = float(np.log10(low)), float(np.log10(high))
        margin = max(0.04 * (high - low), 1e-6 * abs(high)) if high - low > 1e-30 else 0.1 * abs(high) + 1e-12
        return cls(is_log, low - margin, high + margin, format_time if is_time else format_number)

    def place(self, values: Floats) -> Floats:
        values = np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        return np.log10(values) if self.is_log else values


class _Ticks(NumericAxisFormatter):  # type: ignore[misc,unused-ignore]
    def __init__(self, axis: Axis, most: int) -> None:
        self._axis, self._most = axis, max(most, 2)

    def get_ticks(self, min_: float, max_: float, max_ticks: int = 8) -> list[float]:
        if self._axis.is_log:
            steps = [power + np.log10(digit) for power in range(int(min_) - 1, int(max_) + 1) for digit in (1, 2, 5)]
            ticks = [float(step) for step in steps if min_ <= step <= max_]
        else:
            ticks = super().get_ticks(min_, max_, max(self._most, 3))
        return ticks[:: -(-len(ticks) // self._most) or 1]

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [self._axis.label(float(f"{10**tick:.6g}") if self._axis.is_log else round(tick, 15)) for tick in ticks]


class Plot(PlotWidget):  # type: ignore[misc,unused-ignore]
    """A plot with only numbers on its axes. Text labels would be read as markup, so its title is drawn above it."""

    DEFAULT_CSS = """
    Plot { height: 1fr; background: $background; }
    Plot > .plot--axis { color: $secondary; }
    Plot > .plot--tick { color: $secondary; text-style: none; }
    """
    can_focus = False

    def __init__(self) -> None:
        super().__init__(allow_pan_and_zoom=False)

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 9

    def _begin(self, across: Axis, up: Axis, size: tuple[int, int]) -> None:
        self.clear()
        self.set_x_formatter(_Ticks(across, size[0] // 13))
        self.set_y_formatter(_Ticks(up, size[1] // 3))
        self.set_xlimits(across.low, across.high)
        self.set_ylimits(up.low, up.high)

    def show_progress(
        self, table: Table, rows: Rows, objective: Field, palette: Palette, size: tuple[int, int]
    ) -> None:
        steps, bests = insight.best_so_far(table, rows)
        up = Axis.fitting(bests, objective.kind == "time")
        self._begin(Axis(False, 0, len(rows) + 1, format_number), up, size)
        kept = np.unique(np.linspace(0, len(steps) - 1, min(len(steps), MAX_POINTS // 10)).astype(np.intp))
        # The line stops at the last row that has ended: drawn on over queued rows, it would show a plateau.
        ended = np.flatnonzero(~table.having(UNDER_WAY)[np.sort(rows)]) + 1
        corners = np.append(steps[kept], ended.max(initial=0)).repeat(2)[1:-1]
        self.plot(corners, up.place(bests[kept]).repeat(2), palette.colors["ok"].hex6, HiResMode.BRAILLE)

    def show_distribution(
        self, values: Floats, baseline: float | None, objective: Field, palette: Palette, size: tuple[int, int]
    ) -> None:
        across = Axis.fitting(values if baseline is None else np.append(values, baseline), objective.kind == "time")
        bins = int(np.clip(2 * np.sqrt(len(values)), 8, max(size[0] - 12, 8)))
        counts, edges = np.histogram(across.place(values), bins, (across.low, across.high))
        self._begin(across, Axis(False, 0, max(counts.max() * 1.05, 4), format_number), size)
        centres = (edges[1:] + edges[:-1]) / 2
        self.bar(centres[counts > 0], counts[counts > 0], float(edges[1] - edges[0]), palette.colors["accent"].hex6)
        if baseline is not None:
            self.add_v_line(float(across.place(np.array([baseline]))[0]), palette.colors["warning"].hex6)

    def show_pairs(
        self, table: Table, rows: Rows, fields: tuple[Field, Field], palette: Palette, size: tuple[int, int]
    ) -> None:
        numbers = [field.numbers() for field in fields]
        across, up = (
            Axis.fitting(values[rows], field.kind == "time") for field, values in zip(fields, numbers, strict=True)
        )
        self._begin(across, up, size)
        front = front_of(table, rows, *((field, direction_of(table, field)) for field in fields))
        for chosen, marker, color in ((rows, "•", "dim"), (front, "●", "ok")):
            chosen = insight.thinned(chosen, MAX_POINTS)
            fine = HiResMode.BRAILLE if len(chosen) > 200 else None
            self.scatter(
                across.place(numbers[0][chosen]), up.place(numbers[1][chosen]), marker, palette.colors[color].hex6, fine
            )
