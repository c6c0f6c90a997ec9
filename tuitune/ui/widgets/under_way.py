"""The pane with the running rows and the newest failure, which the table's order would put off the screen."""

import numpy as np

from tuitune.model.candidate import ACTIVE, FAILED
from tuitune.model.text import format_duration, format_point
from tuitune.query.paced import Paced
from tuitune.query.selection import Selection
from tuitune.report.wording import SYMBOLS, gist
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.lines import Line, left_aligned, piece


class UnderWay:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._found = Paced(self._find)
        # The row on each line that was last drawn.
        self.rows: list[int | None] = []

    def active_rows(self) -> list[int]:
        """Returns the active rows. Running jobs come first, with the oldest at the top since it may be hanging."""
        table = self._selection.table
        jobs = sorted(table.facts.jobs.values(), key=lambda job: job.at)
        active, _ = self._found.get(table.version, table)
        return list(
            dict.fromkeys([*(job.id for job in jobs), *(row for row in active if table.status_of(row) in ACTIVE)])
        )

    def draw(self, palette: Palette, height: int) -> list[Line]:
        """Returns exactly `height` lines, so that the table above does not jump."""
        table, shown = self._selection.table, self.active_rows()[: height - 1]
        _, failure = self._found.get(table.version, table)
        failure = failure if failure is not None and table.status_of(failure) in FAILED else None
        self.rows = [*shown, *[None] * (height - 1 - len(shown)), failure]
        lines = [[] if row is None else self._line(row, palette) for row in self.rows]
        return lines if failure is not None else [*lines[:-1], [piece("  No new failure.", palette.dim)]]

    def _find(self) -> tuple[list[int], int | None]:
        table = self._selection.table
        failed = np.flatnonzero(table.having(FAILED) & ~table.column("stale"))[::-1]
        newest = int(failed[table.offset[failed].argmax()]) if len(failed) else None
        return np.flatnonzero(table.having(ACTIVE))[:1000].tolist(), newest

    def _line(self, row: int, palette: Palette) -> Line:
        table, status = self._selection.table, self._selection.table.status_of(row)
        job = next((job for job in table.facts.jobs.values() if job.id == row), None)
        state = f"● {job.purpose}" if job and job.purpose else f"{SYMBOLS[status]} {status}"
        line = [
            piece(f"{row:>{max(len(str(table.size - 1)), 2) + 2}}  ", palette.dim),
            piece(left_aligned(state, 16), palette.active if job else palette.of_status(status)),
        ]
        if not job and (error := table.errors[row]):
            return [*line, piece(f"newest: {gist(error.summary)}", palette.failed)]
        age = format_duration(max(table.now() - job.at, 0.0)) if job else ""
        point, columns = table.workloads[table.workload[row]] | table.params_of(row), self._selection.columns
        shown = {name: value for name, value in point.items() if name in columns} or point
        return [*line, piece(f"{age:>6}  ", palette.dim), piece(format_point(shown))]
