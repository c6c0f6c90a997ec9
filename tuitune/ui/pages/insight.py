"""Five charts of what the filter shows: one at a time, or all at once where there is room."""

from types import MappingProxyType

import numpy as np
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from tuitune.analysis import insight
from tuitune.analysis.correlation import MAX_ROWS, MIN_ROWS, followers, own_metrics
from tuitune.analysis.leaders import direction_of
from tuitune.model.columns import Rows
from tuitune.model.text import format_point
from tuitune.query.fields import Field, fields_of, objective_name, with_items
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.report.explanation_text import followers_in_words
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import Page
from tuitune.ui.widgets.clicks import ClickTarget, ShowChart, clickable
from tuitune.ui.widgets.lines import Line, apart, clipped, piece, width_of, wrapped
from tuitune.ui.widgets.panel import Panel
from tuitune.ui.widgets.plots import Plot
from tuitune.ui.widgets.space_charts import CELL_WIDTH, LABEL_WIDTH, effect_lines, heat_lines

CHARTS = ("effects", "heat map", "progress", "distribution", "pairs")
ROOM_FOR_ALL = (140, 34)
MIN_PLOT_SIZE = (24, 6)
# Drawing a plot is slow, so a live run's are drawn this often.
REDRAW_EVERY_S = 1.0


class _Chart(Vertical):
    """A title over lines, or over a plot."""

    def __init__(self, page: Page, has_plot: bool) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self.panel = Panel(lambda width, height: self.lines, lambda: page.palette)
        self.plot = Plot() if has_plot else None

    def compose(self) -> ComposeResult:
        yield self.panel
        if self.plot:
            self.plot.display = False
            yield self.plot

    def show(self, lines: list[Line], plotted: bool = False) -> None:
        self.lines = lines
        self.panel.styles.height = 1 if plotted else "1fr"
        if self.plot:
            self.plot.display = plotted
        self.panel.redraw()


class InsightPage(Page):
    DEFAULT_CSS = """
    InsightPage > Panel { height: 1; }
    InsightPage > Horizontal { height: 1fr; }
    InsightPage _Chart { width: 1fr; }
    """
    footer = (Action.RIGHT, Action.FIRST_AXIS, Action.SECOND_AXIS, Action.FILTER, Action.WORKLOAD, Action.NEXT_VIEW)
    footer_words = MappingProxyType({Action.RIGHT: "chart"})

    def __init__(self, settings: Settings, selection: Selection) -> None:
        super().__init__(settings)
        self.selection = selection
        self._charts = {name: _Chart(self, has_plot=index >= 2) for index, name in enumerate(CHARTS)}
        charts = list(self._charts.values())
        self._bands = Horizontal(*charts[:2]), Horizontal(*charts[2:])
        self._current = 0
        self._scroll = 0
        # How many times each chart's two axes have been changed.
        self._axis_changes = {"heat map": [0, 0], "pairs": [0, 0]}
        self._drawing = Paced(self._draw_charts, REDRAW_EVERY_S)

    def compose(self) -> ComposeResult:
        yield self.panel
        yield from self._bands

    def on_resize(self) -> None:
        self.redraw()

    @property
    def _shows_all(self) -> bool:
        return self.size.width >= ROOM_FOR_ALL[0] and self.size.height >= ROOM_FOR_ALL[1]

    def _workload(self) -> int:
        """Returns the one workload that the charts show, since times of different workloads cannot be compared."""
        selection = self.selection
        return selection.workload or (
            0 if selection.cursor is None else int(selection.table.workload[selection.cursor])
        )

    def draw(self, width: int, height: int) -> list[Line]:
        palette, table = self.palette, self.selection.table
        current = palette.heading + palette.cursor
        tabs = [
            piece(f" {name} ", clickable(current if index == self._current else palette.dim, ShowChart(index)))
            for index, name in enumerate(CHARTS)
        ]
        is_implied = len(table.workloads) > 1 and self.selection.workload is None
        where = f"{format_point(table.workloads[self._workload()])} " if is_implied else ""
        return [apart(tabs, [piece(clipped(where, max(width - width_of(tabs) - 1, 0)), palette.warning)], width)]

    def redraw(self) -> None:
        super().redraw()
        if self.size.width:
            choices = (
                self.size,
                self.palette,
                self._current,
                self._scroll,
                self._workload(),
                repr(self._axis_changes),
                self.selection.choices,
            )
            self._drawing.get(self.selection.table.version, choices)

    def _draw_charts(self) -> None:
        table, (width, height) = self.selection.table, self.size
        rows = self.selection.rows
        rows = np.sort(rows[table.workload[rows] == self._workload()])
        objective = fields_of(table).get(objective_name(table))
        sound = rows[table.ranked()[rows]]
        for band, shown in zip(self._bands, (self._current < 2, self._current >= 2), strict=True):
            band.display = shown or self._shows_all
        effects = insight.effects(table, rows) if self._current < 2 or self._shows_all else []
        for index, (name, chart) in enumerate(self._charts.items()):
            chart.display = self._shows_all or index == self._current
            size = (width // (2 if index < 2 else 3), (height - 1) // 2) if self._shows_all else (width, height - 1)
            if not chart.display:
                continue
            if objective is None or not len(rows if index < 2 else sound):
                self._explain(chart, name, "There is no sound result to draw.", size)
            elif chart.plot is None:
                (self._effects if index == 0 else self._heat_map)(chart, rows, effects, objective, size)
            elif size[0] < MIN_PLOT_SIZE[0] or size[1] < MIN_PLOT_SIZE[1]:
                self._explain(chart, name, "No room.", size)
            else:
                self._plot(name, chart, chart.plot, rows, sound, objective, size)

    def _explain(self, chart: _Chart, title: str, words: str, size: tuple[int, int]) -> None:
        chart.show([self.divider(title, size[0] - 1), *wrapped(words, size[0], self.palette.dim)])

    def _effects(
        self, chart: _Chart, rows: Rows, effects: list[insight.Effect], objective: Field, size: tuple[int, int]
    ) -> None:
        lines = effect_lines(effects, objective.format, self.selection.table.ranked_by, self.palette, size[0] - 1)
        if lines and (close := followers(self.selection.table, rows[self.selection.table.ranked()[rows]])):
            lines = wrapped(followers_in_words(objective.label, close), size[0], self.palette.accent) + lines
        self._scroll = max(min(self._scroll, len(lines) - size[1] + 1), 0)
        notes = ["✗ fails more"] * any(effect.risky.any() for effect in effects)
        notes += ["↓ more"] * (len(lines) - self._scroll >= size[1])
        title = self.divider(
            f"variation explained, and typical {objective.label} by value", size[0] - 1, "  ".join(notes)
        )
        chart.show([title, *(lines[self._scroll :] or wrapped("No parameter varies here.", size[0], self.palette.dim))])

    def _heat_map(
        self, chart: _Chart, rows: Rows, effects: list[insight.Effect], objective: Field, size: tuple[int, int]
    ) -> None:
        table = self.selection.table
        if len(axes := insight.heat_map_axes(table, effects)) < 2:
            self._explain(chart, "heat map", "It needs two parameters that vary.", size)
            return
        down, across = self._axes("heat map", axes)
        heat = insight.heat_map(
            table, rows, down, across, (max(size[1] - 2, 1), max((size[0] - LABEL_WIDTH - 1) // CELL_WIDTH, 1))
        )
        title = self.divider(
            f"best {objective.label} by {down.label} ↓ and {across.label} →",
            size[0] - 1,
            "✗ some failed" * bool(heat.failed.any()),
        )
        chart.show([title, *heat_lines(heat, objective.format, table.ranked_by, self.palette, (size[0], size[1] - 1))])

    def _plot(
        self, name: str, chart: _Chart, plot: Plot, rows: Rows, sound: Rows, objective: Field, size: tuple[int, int]
    ) -> None:
        table, palette, note = self.selection.table, self.palette, ""
        if name == "progress":
            title = f"best {objective.label} so far, by evaluations"
            plot.show_progress(table, rows, objective, palette, size)
        elif name == "distribution":
            row = table.baseline_of(self._workload())
            baseline = float(table.objective()[row]) if row is not None and table.ranked()[row] else None
            title, note = f"candidates by {objective.label}", "" if baseline is None else "│ baseline"
            plot.show_distribution(table.objective()[sound], baseline, objective, palette, size)
        else:
            up, across = self._axes("pairs", [objective, *self._others(objective, sound)])
            sound = sound[np.isfinite(up.numbers()[sound]) & np.isfinite(across.numbers()[sound])]
            if up is across or not len(sound):
                self._explain(chart, name, "It needs two figures of the same candidates.", size)
                return
            title, note = (
                f"{up.label} ({direction_of(table, up)}) by {across.label} ({direction_of(table, across)})",
                "● Pareto front" if size[0] >= 70 else "● front",
            )
            plot.show_pairs(table, sound, (across, up), palette, size)
        chart.show([self.divider(title, size[0] - 1, note)], plotted=True)

    def _others(self, objective: Field, sound: Rows) -> list[Field]:
        """Returns the fields to plot the objective against. A metric that only restates the objective comes last."""
        table, kinds = self.selection.table, ("metric", "param", "time", "share")
        fields = [field for field in with_items(table).values() if field.kind in kinds and field.name != objective.name]
        values = {field.name: field.numbers()[sound[:MAX_ROWS]] for field in fields}
        known = {name: each[np.isfinite(each)] for name, each in values.items()}
        closest, own = [name for name, _, _ in followers(table, sound)], own_metrics(table, sound)

        def place(field: Field) -> int:
            if field.name in closest:
                return closest.index(field.name) - len(closest)
            is_dull = field.kind == "metric" and (field.name not in own or len(known[field.name]) < MIN_ROWS)
            return len(kinds) if is_dull or not np.ptp(known[field.name]) else kinds.index(field.kind)

        return sorted((field for field in fields if len(known[field.name])), key=place)

    def _axes(self, chart: str, fields: list[Field]) -> tuple[Field, Field]:
        first = fields[self._axis_changes[chart][0] % len(fields)]
        others = [field for field in fields if field is not first] or [first]
        return first, others[self._axis_changes[chart][1] % len(others)]

    def move(self, by: int) -> None:
        self._scroll = max(self._scroll + by, 0)

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.LEFT: lambda: self._show_chart(self._current - 1),
            Action.RIGHT: lambda: self._show_chart(self._current + 1),
            Action.FIRST_AXIS: lambda: self._change_axis(0),
            Action.SECOND_AXIS: lambda: self._change_axis(1),
        }

    def take_click(self, target: ClickTarget) -> None:
        if isinstance(target, ShowChart):
            self._show_chart(target.index)

    def _show_chart(self, index: int) -> None:
        self._current = index % len(CHARTS)

    def _change_axis(self, axis: int) -> None:
        """Changes an axis of the current chart. If that has none to change, shows the nearest chart that does."""
        name = "heat map" if self._current < 2 else "pairs"
        self._axis_changes[name][axis] += CHARTS[self._current] == name or self._shows_all
        self._current = CHARTS.index(name)
