"""The lines of the list of runs."""

import os
from collections.abc import Mapping, Sequence

from rich.cells import cell_len
from rich.segment import Segment

from tuitune.analysis.history.run_history import ListedRun
from tuitune.model.text import one_line
from tuitune.query.selection import Sort
from tuitune.report import run_list
from tuitune.report.run_list import Tone
from tuitune.report.shortening import shortened
from tuitune.sources.source import Source
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import SortBy, clickable
from tuitune.ui.widgets.lines import Line, left_aligned, piece, right_aligned, width_of

# From this width on, the state, the progress and the whole verdict have columns.
WIDE = 130
AGE_WIDTH = 5
FAILED_WIDTH = 8
STATE_WIDTH = 14
MIN_BACKEND_WIDTH = 9
MAX_BACKEND_WIDTH = 16
MIN_CHANGE_WIDTH = 15
MAX_CHANGE_WIDTH = 36
MIN_BEST_WIDTH = 8


def names_of(sources: Sequence[Source]) -> dict[Source, str]:
    """Names each run by its path, without the folders that all the runs share."""
    paths = {source: source.absolute_path for source in sources}
    common = os.path.commonpath({os.path.dirname(path) for path in paths.values()} or {"/"})  # noqa: PTH120
    return {source: one_line(path.removeprefix(common).lstrip("/")) for source, path in paths.items()}


def _remarks(run: ListedRun, palette: Palette) -> Line:
    styles = {Tone.BAD: palette.alarm, Tone.DOUBTFUL: palette.warning, Tone.GOOD: palette.ok, Tone.QUIET: palette.dim}
    remarks = run_list.remarks_on(run)
    return [piece(", " * bool(place) + remark.text, styles[remark.tone]) for place, remark in enumerate(remarks)]


def explanation(run: ListedRun, palette: Palette) -> Line:
    reason = run_list.reason_for(run)
    return [*_remarks(run, palette), piece(f": {reason}" * bool(reason), palette.text)]


def trouble_lines(runs: Sequence[ListedRun], names: Mapping[Source, str], palette: Palette, width: int) -> list[Line]:
    """Returns a line for each troubled run. A narrow screen shows the study's name, to leave room for the reason."""
    labels = [names[run.source] if width >= WIDE else one_line(run.source.table.facts.about.name) for run in runs]
    name_width = min(max(map(cell_len, labels), default=0), width // 4)
    short = shortened(labels, name_width)
    return [
        [
            piece(left_aligned(short[label], name_width), palette.bold),
            piece(right_aligned(run_list.age_in_words(run.source), AGE_WIDTH) + "  ", palette.dim),
            *explanation(run, palette),
        ]
        for run, label in zip(runs, labels, strict=True)
    ]


class RunRows:
    """The columns, as wide as the runs in view need them."""

    def __init__(self, runs: Sequence[ListedRun], names: Mapping[Source, str], palette: Palette, width: int) -> None:
        self._palette, self._is_wide = palette, width >= WIDE
        self._changes = {run.source: self._change(run) for run in runs}
        backends = (cell_len(run_list.backend_of(run.source.table)) for run in runs)
        self._backend_width = min(max([MIN_BACKEND_WIDTH, *backends]), MAX_BACKEND_WIDTH)
        changes = max(map(width_of, self._changes.values()), default=0)
        self._change_width = min(max(changes, MIN_CHANGE_WIDTH), MAX_CHANGE_WIDTH) if changes else 0
        self._ended_width = max([5, *(len(run_list.progress_in_words(run.state)) for run in runs)])
        room = width - 2 - AGE_WIDTH - 2 - self._backend_width - FAILED_WIDTH - 2 - self._change_width
        room -= (STATE_WIDTH + self._ended_width + 30) if self._is_wide else 0
        longest = max([4, *(cell_len(names[run.source]) for run in runs)])
        # A name takes room from the "best" column, unless the name is very long.
        self._name_width = min(longest, max(room - MIN_BEST_WIDTH - 2, min(room, 28), 12))
        self._shows_best = self._is_wide or room - self._name_width >= MIN_BEST_WIDTH + 2
        self._best_detail = 1 if self._is_wide else 0 if room - self._name_width >= 30 else -1
        short = shortened((names[run.source] for run in runs), self._name_width)
        self._names = {run.source: short[names[run.source]] for run in runs}

    def _change(self, run: ListedRun) -> Line:
        source, palette = run.source, self._palette
        if source.progress < 1:
            return [piece(f"read {source.progress:.0%}", palette.dim)]
        line, facts = _remarks(run, palette), source.table.facts
        if not self._is_wide and (facts.is_live or facts.compiled):
            doing = f"{facts.state_name} {run_list.progress_in_words(run.state)}" + ", " * bool(line)
            return [piece(doing, palette.active), *line]
        return line

    def heading(self, sort: Sort) -> Line:
        palette = self._palette

        def cell(name: str, width: int, *, is_right: bool = False) -> Segment:
            # Failures are sorted with the most first.
            text = name + ("▲▼"[sort.descending != (name == "failed")] if name == sort.name else "")
            style = clickable(palette.heading if name == sort.name else palette.dim, SortBy(name))
            return Segment((right_aligned if is_right else left_aligned)(text, width), style)

        progress = left_aligned("  state", STATE_WIDTH) + right_aligned("ended", self._ended_width)
        return [
            Segment("  "),
            cell("run", self._name_width),
            cell("age", AGE_WIDTH, is_right=True),
            Segment("  "),
            cell("back end", self._backend_width),
            Segment(progress * self._is_wide, palette.dim),
            cell("failed", FAILED_WIDTH, is_right=True),
            Segment("  "),
            cell("change", self._change_width),
            Segment(("  " * bool(self._change_width) + "best") * self._shows_best, palette.dim),
        ]

    def row(self, run: ListedRun) -> Line:
        """Returns a run's line, without the two leading cells for its mark."""
        palette, state, facts = self._palette, run.state, run.source.table.facts
        line = [
            piece(left_aligned(self._names[run.source], self._name_width), palette.bold if run.trouble else None),
            piece(right_aligned(run_list.age_in_words(run.source), AGE_WIDTH) + "  ", palette.dim),
            piece(left_aligned(run_list.backend_of(state.table), self._backend_width), palette.dim),
        ]
        if self._is_wide:
            style = palette.of_run_state(facts.state)
            line.append(piece(left_aligned(f"  {facts.state_name}", STATE_WIDTH), style))
            line.append(piece(right_aligned(run_list.progress_in_words(state), self._ended_width)))
        failed = right_aligned(f"{state.failed:,}", FAILED_WIDTH) + "  "
        line += [piece(failed, palette.failed if state.failed else palette.dim), *self._changes[run.source]]
        gap = " " * (max(self._change_width - width_of(self._changes[run.source]), 0) + 2 * bool(self._change_width))
        if state.error:
            return [*line, piece(f": {state.error}", palette.failed)]
        best = run_list.best_in_words(state, self._best_detail) if self._shows_best else ""
        return [*line, piece(gap + best.removeprefix("best ") if best else "")]
