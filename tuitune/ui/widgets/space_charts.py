"""The insight view's two charts of the parameters, which are text."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from tuitune.analysis.insight import Effect, HeatMap, goodness_of
from tuitune.model.objective import Objective
from tuitune.report.shortening import shortened
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.lines import Line, bar, centred, left_aligned, piece, right_aligned

CELL_WIDTH = 10
LABEL_WIDTH = 10
MAX_BAR_WIDTH = 20

Format = Callable[[float], str]


@dataclass(frozen=True)
class _Level:
    label: str
    is_risky: bool
    figure: str
    goodness: float
    style: Style

    def cross(self, palette: Palette) -> Segment:
        return Segment("✗" if self.is_risky else " ", palette.failed)


def effect_lines(
    effects: list[Effect], shown: Format, objective: Objective, palette: Palette, width: int
) -> list[Line]:
    """For each parameter its importance, and under it the typical result at each value."""
    names = [piece(effect.name).text for effect in effects]
    name_width = min(max(map(cell_len, names), default=0), width // 2)
    short_names = shortened(names, name_width)
    lines: list[Line] = []
    for effect, name in zip(effects, names, strict=True):
        lines.append(
            [
                piece(f" {left_aligned(short_names[name], name_width)} ", palette.bold),
                piece(f"{effect.importance:>4.0%} "),
                Segment(bar(effect.importance, max(width - name_width - 9, 1)), palette.accent),
            ]
        )
        goodness = goodness_of(effect.typical, objective).tolist()
        levels = [
            _Level(label, bool(risky), shown(value) or "–", good, palette.best if good == 1 else palette.text)
            for label, risky, value, good in zip(effect.labels, effect.risky, effect.typical, goodness, strict=True)
        ]
        lines += _side_by_side(levels, palette, width) or _one_a_line(levels, palette, width)
    return lines


def _side_by_side(levels: list[_Level], palette: Palette, width: int) -> list[Line]:
    """Returns the values on one line and their results under them, or no lines if that does not fit."""
    roomy = max(CELL_WIDTH, *(cell_len(level.label) + 3 for level in levels))
    if 2 + roomy * len(levels) <= width:
        figures, widths = [level.figure for level in levels], [roomy] * len(levels)
    else:
        figures = [level.figure.replace(" ", "") for level in levels]
        widths = [max(cell_len(level.label) + 1, len(text)) + 1 for level, text in zip(levels, figures, strict=True)]
        if (spare := width - 2 - sum(widths)) < 0:
            return []
        widths = [each + min(spare // len(levels), 2) for each in widths]
    above: Line = [Segment("  ")]
    below: Line = [Segment("  ")]
    for level, figure, cell_width in zip(levels, figures, widths, strict=True):
        above += [piece(right_aligned(level.label, cell_width - 1), palette.dim), level.cross(palette)]
        below.append(piece(right_aligned(figure, cell_width - 1) + " ", level.style))
    return [above, below]


def _one_a_line(levels: list[_Level], palette: Palette, width: int) -> list[Line]:
    label_width = min(max(cell_len(level.label) for level in levels), max(width - 2 * CELL_WIDTH - 4, 4))
    labels = shortened([level.label for level in levels], label_width)
    bar_width = min(width - label_width - CELL_WIDTH - 6, MAX_BAR_WIDTH)
    return [
        [
            piece("   " + right_aligned(labels[level.label], label_width), palette.dim),
            level.cross(palette),
            piece(right_aligned(level.figure, CELL_WIDTH - 1) + "  ", level.style),
            Segment(bar(0.05 + 0.95 * level.goodness, bar_width), palette.faint_ok),
        ]
        for level in levels
    ]


def heat_lines(
    heat: HeatMap, shown: Format, objective: Objective, palette: Palette, size: tuple[int, int]
) -> list[Line]:
    """Each cell has its best result, and a cross if anything in it failed."""
    rows, columns = heat.best.shape
    longest_down, longest_across = (max(map(cell_len, axis.labels), default=0) for axis in (heat.down, heat.across))
    label_width = max(min(longest_down + 2, size[0] - 1 - columns * CELL_WIDTH, size[0] // 3), LABEL_WIDTH)
    cell_width = min(max((size[0] - label_width - 1) // max(columns, 1), CELL_WIDTH), max(longest_across + 2, 14))
    cell_height = 3 if 3 * rows < size[1] else 1
    goodness = np.nan_to_num(goodness_of(heat.best, objective))
    down, across = shortened(heat.down.labels, label_width - 1), shortened(heat.across.labels, cell_width - 1)
    heading = "".join(centred(across[label], cell_width) for label in heat.across.labels)
    lines = [[piece(" " * label_width + heading, palette.dim)]]
    for row, label in enumerate(heat.down.labels):
        for y in range(cell_height):
            has_text = y == cell_height // 2
            line = [piece(right_aligned(down[label] * has_text, label_width - 1) + " ", palette.dim)]
            for column in range(columns):
                value, failed, fill = float(heat.best[row, column]), int(heat.failed[row, column]), " "
                if np.isfinite(value):
                    text = shown(value) + " ✗" * bool(failed)
                    style, fill = palette.heat(float(goodness[row, column]))
                else:
                    text, style = (f"✗ {failed:,}", palette.failed) if failed else ("·", palette.rule)
                line.append(Segment(centred(text * has_text, cell_width, fill), style))
            lines.append(line)
    return lines
