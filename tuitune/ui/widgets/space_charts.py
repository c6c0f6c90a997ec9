"""The insight view's two charts of the parameters, which are text."""

from collections.abc import Callable

import numpy as np
from rich.segment import Segment

from tuitune.analysis.insight import Effect, HeatMap, goodness_of
from tuitune.model.objective import Objective
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.lines import Line, bar, clipped, left_aligned, piece, right_aligned, width_of

CELL_WIDTH = 10
LABEL_WIDTH = 10

Format = Callable[[float], str]


def effect_lines(
    effects: list[Effect], shown: Format, objective: Objective, palette: Palette, width: int
) -> list[Line]:
    """For each parameter its importance, and under it the typical result at each value."""
    name_width = min(max((len(effect.name) for effect in effects), default=0) + 1, 24)
    lines: list[Line] = []
    for effect in effects:
        name = piece(f" {left_aligned(piece(effect.name).text, name_width)}", palette.bold)
        lines.append(
            [
                name,
                piece(f"{effect.importance:>4.0%} "),
                Segment(bar(effect.importance, max(width - name_width - 8, 1)), palette.accent),
            ]
        )
        goodness = goodness_of(effect.typical, objective)
        cell_width = max(min(max(map(len, effect.labels)), 22) + 3, CELL_WIDTH)
        labels: Line = [Segment("  ")]
        figures: Line = [Segment("  ")]
        for label, value, failed, good in zip(effect.labels, effect.typical, effect.risky, goodness, strict=True):
            if width_of(labels) + cell_width > width:
                lines, labels, figures = [*lines, labels, figures], [Segment("  ")], [Segment("  ")]
            labels += [
                piece(" " + right_aligned(label, cell_width - 2), palette.dim),
                Segment("✗" if failed else " ", palette.failed),
            ]
            figures.append(
                piece(
                    right_aligned(shown(value) or "–", cell_width - 1) + " ", palette.ok if good == 1 else palette.text
                )
            )
        lines += [labels, figures]
    return lines


def heat_lines(
    heat: HeatMap, shown: Format, objective: Objective, palette: Palette, size: tuple[int, int]
) -> list[Line]:
    """Each cell has its best result, and a cross if anything in it failed."""
    rows, columns = heat.best.shape
    cell_width = min(max((size[0] - LABEL_WIDTH - 1) // max(columns, 1), CELL_WIDTH), 14)
    cell_height = 3 if 3 * rows < size[1] else 1
    goodness = goodness_of(heat.best, objective)
    heading = "".join(clipped(label, cell_width - 1).center(cell_width) for label in heat.across.labels)
    lines = [[piece(" " * LABEL_WIDTH + heading, palette.dim)]]
    for row, label in enumerate(heat.down.labels):
        for y in range(cell_height):
            has_text = y == cell_height // 2
            line = [piece(right_aligned(label * has_text, LABEL_WIDTH - 1) + " ", palette.dim)]
            for column in range(columns):
                value, failed = float(heat.best[row, column]), int(heat.failed[row, column])
                if np.isfinite(value):
                    text, style = (
                        shown(value) + " ✗" * bool(failed),
                        palette.heat(float(np.nan_to_num(goodness[row, column]))),
                    )
                else:
                    text, style = (f"✗ {failed:,}", palette.failed) if failed else ("·", palette.rule)
                line.append(Segment(clipped(text * has_text, cell_width).center(cell_width), style))
            lines.append(line)
    return lines
