"""Each workload's verdict and its finals, the run's warnings, and where it ran."""

import numpy as np
from rich.cells import cell_len
from rich.segment import Segment

from tuitune.analysis.dispatch.compromise import compromise
from tuitune.analysis.progress import is_racing
from tuitune.model.candidate import Params
from tuitune.model.events import RoundEnded
from tuitune.model.text import format_metric, format_point, format_value
from tuitune.model.verdict import Standing
from tuitune.query.selection import Selection
from tuitune.report.overview import FEW_WORKLOADS, overview_in_full, worst_in_words
from tuitune.report.wording import compromise_in_words, verdict_in_full
from tuitune.ui.config.keys import Action
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import PacedPage
from tuitune.ui.widgets.lines import Line, left_aligned, piece, right_aligned, wrapped

# With more rows, computing the compromise would delay keys. The shapes view computes it in a thread instead.
MAX_ROWS_FOR_COMPROMISE = 100_000
# The intervals' scale ends here, so that the leaders have room.
SCALE_END = 0.5


class VerdictPage(PacedPage):
    footer = (Action.NEXT_VIEW, Action.WORKLOAD, Action.COPY, Action.DOWN, Action.UP, Action.BACK)
    is_searchable = False

    def __init__(self, settings: Settings, selection: Selection) -> None:
        super().__init__(settings)
        self.selection = selection

    def inputs(self) -> tuple[int, object]:
        return self.selection.table.version, self.selection.choices

    def _indices(self) -> list[int]:
        """Returns the workloads to show in full. If the run has many, these are the few that the filter leaves."""
        selection = self.selection
        if selection.workload is not None:
            return [selection.workload]
        if len(selection.verdicts) <= FEW_WORKLOADS:
            return list(selection.verdicts)
        left = np.unique(selection.table.workload[selection.rows]).tolist() if selection.is_narrowed else []
        return [index for index in left if index in selection.verdicts] if len(left) <= FEW_WORKLOADS else []

    def _overview(self) -> list[list[str]]:
        """Returns the summary of many workloads, as parts that each have a heading and lines."""
        table, verdicts = self.selection.table, list(self.selection.verdicts.values())
        if self._indices() or not verdicts:
            return []
        filter_key, next_key = map(self.settings.keymap.label, (Action.FILTER, Action.WORKLOAD))
        how = f"For a workload's verdict and finals, filter to it with {filter_key}, or step with {next_key}."
        return [overview_in_full(table, verdicts), [*worst_in_words(table, verdicts), how]]

    def build(self) -> list[Line]:
        table, palette, width, indices = self.selection.table, self.palette, self._width, self._indices()
        lines = wrapped(f"✗ The run failed: {table.facts.error}", width, palette.failed) if table.facts.error else []
        for first, *rest in self._overview():
            lines += [*[[]] * bool(lines), *wrapped(first, width, palette.heading)]
            lines += [line for text in rest for line in wrapped(text, width, indent=3)]
        for index in indices:
            verdict = self.selection.verdicts[index]
            first, *rest = verdict_in_full(table, verdict)
            settled = verdict.kind in ("winner", "tie", "baseline") and not verdict.undecided
            lines += wrapped(first, width, palette.bold + (palette.ok if settled else palette.warning))
            lines += [line for text in rest for line in wrapped(text, width, indent=3)]
        if len(indices) != 1 and table.size <= MAX_ROWS_FOR_COMPROMISE and (shared := compromise(table)):
            first, second = compromise_in_words(table, shared)
            lines += [[], *wrapped(first, width, palette.heading), *wrapped(second, width, indent=3)]
        if table.facts.notices:
            lines += [self.divider("warnings", width)]
            lines += [line for text in table.facts.warnings for line in wrapped(text, width, palette.warning)]
        for index in indices or [each for each in table.facts.rounds if is_racing(table, each)][:FEW_WORKLOADS]:
            if race := table.facts.rounds.get(index):
                lines += self._race(race, width)
        if table.facts.hints:
            lines.append(self.divider("notes", width))
            lines += [line for text in table.facts.hints.values() for line in wrapped(text, width, palette.dim)]
        if table.facts.environment:
            lines.append(self.divider("environment", width))
            facts = table.facts.environment.items()
            lines += [line for key, value in facts for line in wrapped(f"{key}: {value}", width, palette.dim)]
        return lines or [[], [piece("  No verdict yet.", palette.dim)]]

    def _race(self, race: RoundEnded, width: int) -> list[Line]:
        table, palette = self.selection.table, self.palette
        where = f" · {format_point(table.workloads[race.workload])}" if len(table.workloads) > 1 else ""
        state = "racing" if is_racing(table, race.workload) else "reopened" * (race.workload in table.facts.reopened)
        if state == "reopened" and table.column("stale").any():
            state = "before the edit"
        plot_width = min(max(width // 4, 12), 50)
        scale = left_aligned(" " * (plot_width // 6) + "0", plot_width - 4) + f"+{SCALE_END:.0%}"
        points = [table.params_of(standing.id) for standing in race.standings]
        # With conditional parameters, the finalists need not have the same names.
        names: Params = {name: name for params in points for name in params}
        widths = {
            name: max(4, *(cell_len(format_value(params.get(name, ""))) for params in (names, *points)))
            for name in names
        }

        def point(params: Params) -> str:
            return " ".join(right_aligned(format_value(params.get(name, "")), widths[name]) for name in names)

        lines = [
            self.divider(f"finals{where} · round {race.round} on {race.device}", width, state),
            [piece(f"{'#':>6}{'value':>10}{'behind':>9} {scale} {'':<10}{point(names)}", palette.dim)],
        ]
        is_past = state == "before the edit"
        outcome = None if state else table.facts.outcomes.get(race.workload)
        for place, standing in enumerate(race.standings):
            out = standing.dropped_in_round
            style = palette.dim if out or is_past else palette.ok if place == 0 else palette.text
            fate = (
                "baseline"
                if table.baseline[standing.id]
                else f"out in {out}"
                if out
                else ("led" if is_past else "leads") * (place == 0)
            )
            # In a tie, the chosen candidate need not be the leader.
            fate = fate or "chosen" * (outcome is not None and standing.id == outcome.best)
            value = right_aligned(format_metric(table.facts.about.objective, standing.value), 10)
            lines.append(
                [
                    piece(
                        f"{standing.id:>6}{value}{right_aligned(f'{standing.behind:+.1%}' * bool(place), 9)} ", style
                    ),
                    Segment(_interval(standing, plot_width), style if out or not place else palette.accent),
                    piece(f" {fate:<10}{point(points[place])}", style),
                ]
            )
        return lines

    def text_to_copy(self) -> tuple[str, str]:
        table, verdicts = self.selection.table, self.selection.verdicts
        parts = self._overview() or [verdict_in_full(table, verdicts[index]) for index in self._indices()]
        return "\n".join(line for part in parts for line in part), "the verdict"


def _interval(standing: Standing, width: int) -> str:
    zero = width // 6

    def place(share: float) -> int:
        return round(min(max(zero + share / SCALE_END * (width - 1 - zero), 0), width - 1))

    cells = [" "] * width
    low, high = standing.interval or (standing.behind, standing.behind)
    cells[zero] = "┊"
    cells[place(low) : place(high) + 1] = "─" * (place(high) + 1 - place(low))
    cells[place(standing.behind)] = "›" if standing.behind > SCALE_END else "●"
    return "".join(cells)
