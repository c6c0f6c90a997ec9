"""All that is known of one candidate: each attempt's trace, samples, metrics, commands, logs and files."""

import math
import os
import textwrap
from pathlib import Path
from types import MappingProxyType

from tuitune.model.candidate import FAILED, UNDER_WAY, Status
from tuitune.model.events import Ended
from tuitune.model.table import Table
from tuitune.model.text import format_metric, format_point, format_time, many_lines
from tuitune.query.selection import Selection
from tuitune.report.candidate_text import candidate_in_words, failure_report, few_samples_in_words
from tuitune.report.wording import SYMBOLS, gist
from tuitune.sources.identity import renumbered
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import FAR, PacedPage
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.lines import Line, left_aligned, piece, right_aligned, wrapped
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.samples import sample_lines
from tuitune.ui.widgets.traces import cause_lines, cause_place, sanitizers_line, trace_lines

# How much of each end of a long log is shown. The pager shows the whole file.
LOG_END_BYTES = 1 << 17
MAX_LOGS = 6
# A cause that is further down its trace than this is also shown above the trace, with this many lines.
CAUSE_LINES = 10


def _read_log(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(LOG_END_BYTES)
            if (size_bytes := os.fstat(file.fileno()).st_size) > 2 * LOG_END_BYTES:
                data += "\n[… the middle is left out …]\n".encode()
                file.seek(size_bytes - LOG_END_BYTES)
            return (data + file.read(LOG_END_BYTES)).decode(errors="replace")
    except OSError as error:
        return f"It cannot be read: {error.strerror}"


def _outdented(record: str) -> str:
    """Dedents a JSON record that was cut from a larger file, and so lost only its first line's indentation."""
    first, _, rest = record.partition("\n")
    return f"{first}\n{textwrap.dedent(rest)}" if first in ("{", "[") else record


def _size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


class DetailsPage(PacedPage):
    footer = (
        Action.BACK,
        Action.NEXT_ROW,
        Action.PREVIOUS_ROW,
        Action.RERUN,
        Action.EDIT,
        Action.COPY,
        Action.SANITIZE,
        Action.FILTER,
        Action.FILES,
        Action.NEXT_MATCH,
        Action.LEFT,
        Action.RIGHT,
        Action.RERUN_LONGER,
    )
    footer_words = MappingProxyType(
        {
            Action.NEXT_ROW: "next",
            Action.NEXT_MATCH: "match",
            Action.FILTER: "search",
            Action.LEFT: "earlier",
            Action.RIGHT: "later",
        }
    )

    def __init__(
        self,
        settings: Settings,
        source: Source,
        row: int,
        messages: Messages,
        clipboard: Clipboard,
        selection: Selection | None = None,
    ) -> None:
        """With `selection`, the user can step through its rows, and its cursor moves along."""
        super().__init__(settings)
        self._place = source.table, row
        self._source, self._selection = source, selection
        self._messages, self._clipboard = messages, clipboard
        # The attempt that is shown. None means the latest, whichever that is.
        self._attempt: int | None = None
        self._length = 0

    @property
    def row(self) -> int:
        return self._followed()[1]

    @property
    def _table(self) -> Table:
        return self._followed()[0]

    def _followed(self) -> tuple[Table, int]:
        """Returns the latest table that has the candidate, and its row there. A rewritten file renumbers the rows."""
        table, row = self._place
        if table is not self._source.table and (rows := renumbered([row], table, self._source.table)):
            self._place = self._source.table, rows[0]
        return self._place

    @property
    def attempt(self) -> int:
        return self._attempt or int(self._table.attempt[self.row])

    def chosen_rows(self) -> list[int]:
        return [self.row] if self._source.table is self._table else []

    def files(self) -> list[Path]:
        if self._source.table is not self._table:
            return []
        if isinstance(self._source, JournalSource):
            return self._source.files_of(self.row, self.attempt)
        return self._source.details(self.row).files

    def inputs(self) -> tuple[int, object]:
        table, row = self._table, self.row
        logged_bytes = sum(map(_size_of, self.files())) if table.status_of(row) in UNDER_WAY else 0
        state = int(table.status[row]), int(table.offset[row]), bool(table.stale[row])
        return logged_bytes, (row, self._position(), self._attempt, state, table, self._source.table)

    def document(self, width: int) -> list[Line]:
        """If the view is at the end of a log that is still being written, it stays at the end."""
        if self._source.table is not self._table:
            return wrapped("The run's file was rewritten, so this row is gone. Go back to the table.", width)
        was_at_end = self._length > 0 and self.top >= self._length - self.panel.size.height
        lines = super().document(width)
        if was_at_end and len(lines) > self._length and self._table.status_of(self.row) in UNDER_WAY:
            self.top = FAR
        self._length = len(lines)
        return lines

    def build(self) -> list[Line]:
        table, row, width, palette = self._table, self.row, self._width, self.palette
        details = self._source.details(row)
        result = next((each for each in details.attempts if each.attempt == self.attempt), None)
        lines = [self.divider(candidate_in_words(self._source, row), width, self._position())]
        lines += wrapped(format_point({**table.workloads[table.workload[row]], **table.params_of(row)}), width)
        lines += self._attempts(details.attempts)
        lines += sanitizers_line(result.sanitized if result else "", palette)
        trace = result.error.trace if result and result.error else ""
        if result and result.error:
            summary = result.error.summary
            if cause_place(trace, summary) > CAUSE_LINES:
                lines += self._section("cause", cause_lines(result.error, palette, width, CAUSE_LINES))
            lines += self._section("trace", trace_lines(trace or summary, summary, palette, width))
        if result:
            lines += [line for warning in result.warnings for line in wrapped(f"! {warning}", width, palette.warning)]
            samples = sample_lines(result.samples_s, palette, width, 5) if result.samples_s[1:] else []
            if result.shortened and result.samples_s:
                samples += wrapped(few_samples_in_words(result.shortened, len(result.samples_s)), width, palette.dim)
            lines += self._section("samples", samples)
            lines += self._section("metrics", self._metrics(result))
            commands = [trace_lines(f"$ {command}", "", palette, width) for command in result.commands]
            lines += self._section("commands", [line for command in commands for line in command])
        lines += self._section(
            "original record", trace_lines(_outdented(details.record), "", palette, width) if details.record else []
        )
        files = self.files()
        lines += self._section(
            "files", [[piece(f" {_size_of(path):>11,} B  ", palette.dim), piece(str(path))] for path in files]
        )
        for path in [path for path in files if path.suffix in (".log", ".txt")][:MAX_LOGS]:
            if (text := _read_log(path)).strip() not in trace:
                lines += self._section(
                    path.name,
                    trace_lines(text, result.error.summary if result and result.error else "", palette, width),
                )
        return lines

    def _position(self) -> str:
        if (selection := self._selection) is None or selection.cursor != self.row:
            return ""
        return f"{selection.position + 1:,} of {len(selection.rows):,}"

    def _section(self, title: str, body: list[Line]) -> list[Line]:
        return [self.divider(title, self._width), *body] if body else []

    def _attempts(self, results: list[Ended]) -> list[Line]:
        palette, latest = self.palette, int(self._table.attempt[self.row])
        shown = [
            (each.attempt, each.status, each.error.summary if each.error else format_time(each.time_s or float("nan")))
            for each in results
        ]
        if not shown or shown[-1][0] != latest:
            shown.append((latest, self._table.status_of(self.row), ""))
        return [
            [
                piece(
                    f" {'▸' if attempt == self.attempt else ' '} attempt {attempt}  ",
                    palette.bold if attempt == self.attempt else palette.dim,
                ),
                piece(left_aligned(f"{SYMBOLS[status]} {status}", 16), palette.of_status(status)),
                piece(gist(words)),
            ]
            for attempt, status, words in shown
        ]

    def _metrics(self, result: Ended) -> list[Line]:
        table, palette = self._table, self.palette
        own = ({} if result.time_s is None else {"time_s": result.time_s}) | result.metrics
        baseline = table.baseline_of(int(table.workload[self.row]))
        compared = baseline is not None and baseline != self.row and table.status_of(baseline) is Status.OK
        name_width = min(max(map(len, own), default=0) + 2, 40)
        lines = [[piece(" " * (name_width + 1) + f"{'this':>10}{'baseline':>11}{'ratio':>9}", palette.dim)]] * bool(
            compared and own
        )
        for name, value in own.items():
            line = [
                piece(f" {left_aligned(piece(name).text, name_width)}", palette.dim),
                piece(right_aligned(format_metric(name, value), 10)),
            ]
            if compared and baseline is not None and not math.isnan(theirs := float(table.numbers(name)[baseline])):
                ratio = f"{value / theirs:.2f}×" if theirs else ""
                line.append(
                    piece(right_aligned(format_metric(name, theirs), 11) + right_aligned(ratio, 9), palette.dim)
                )
            lines.append(line)
        return lines

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.LEFT: self._earlier_attempt,
            Action.RIGHT: self._later_attempt,
            Action.COPY: self._copy,
            Action.COPY_PART: self._copy_part,
            Action.NEXT_ROW: lambda: self._step(1),
            Action.PREVIOUS_ROW: lambda: self._step(-1),
        }

    def _step(self, by: int) -> None:
        if (selection := self._selection) is None or self._source.table is not self._table:
            return
        # If this row has left the filter, the cursor is already on the next.
        selection.move_to(selection.position + (by if selection.cursor == self.row else min(by, 0)))
        if selection.cursor is None or selection.cursor == self.row:
            self._messages.say(f"This is the {'last' if by > 0 else 'first'} row that the table shows.")
        else:
            self._place = self._table, selection.cursor
            self._attempt, self.match_line, self.top, self._length = None, -1, 0, 0

    def _earlier_attempt(self) -> None:
        self._attempt = max(self.attempt - 1, 1)

    def _later_attempt(self) -> None:
        self._attempt = self.attempt + 1 if self.attempt + 1 < self._table.attempt[self.row] else None

    def _result(self) -> Ended | None:
        return next((each for each in self._source.details(self.row).attempts if each.attempt == self.attempt), None)

    def _copy(self) -> None:
        if self._source.table is not self._table:
            return
        earlier = self._result() if self._attempt and self._attempt < self._table.attempt[self.row] else None
        if (earlier.status if earlier else self._table.status_of(self.row)) in FAILED:
            self._clipboard.copy(failure_report(self._source, self.row, earlier), "the report")
        else:
            self._copy_part()

    def _copy_part(self) -> None:
        if self._source.table is self._table:
            if (result := self._result()) and (error := result.error):
                self._clipboard.copy(many_lines(error.trace or error.summary), "the trace")
            else:
                self._clipboard.copy(format_point(self._table.params_of(self.row)), "the parameters")
