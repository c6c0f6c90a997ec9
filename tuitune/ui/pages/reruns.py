"""The re-run commands since the dashboard started, with the output of each."""

from collections.abc import Callable
from types import MappingProxyType

from tuitune.model.text import format_duration, many_lines, one_line
from tuitune.report.candidate_text import shortened_trace
from tuitune.reruns.queue import RerunQueue
from tuitune.reruns.rerun import Outcome, Rerun
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.config.themes import Palette
from tuitune.ui.pages.page import FAR, DocumentPage, ListPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.lines import Line, chopped, left_aligned, piece, wrapped
from tuitune.ui.widgets.rerun_strip import look_of, output_of

MAX_LABEL_WIDTH = 28
_UNREMARKABLE = (Outcome.OK, Outcome.SKIPPED, Outcome.CANCELLED)


class RerunsPage(ListPage):
    footer = (Action.BACK, Action.OPEN, Action.CANCEL, Action.STOP, Action.COPY)
    footer_words = MappingProxyType({Action.OPEN: "all its output", Action.STOP: "cancel all"})
    of_run = False

    def __init__(
        self, settings: Settings, stack: PageStack, queue: RerunQueue, cancel: Callable[[list[Rerun]], None]
    ) -> None:
        super().__init__(settings)
        self._stack, self._queue, self._cancel = stack, queue, cancel
        # Until the user moves it, the cursor follows the command that is running.
        self._follows = True
        first = len(queue.all) - len(queue.batch)
        notable = (place for place, each in enumerate(queue.batch, first) if each.outcome not in _UNREMARKABLE)
        self.index = next(notable, len(queue.all) - 1)

    @property
    def _rerun(self) -> Rerun:
        return self._queue.all[min(self.index, len(self._queue.all) - 1)]

    def move(self, by: int) -> None:
        self._follows = False
        super().move(by)

    def click_line(self, y: int) -> bool:
        self._follows = False
        return super().click_line(y)

    def draw(self, width: int, height: int) -> list[Line]:
        reruns, pending, palette = self._queue.all, len(self._queue.pending), self.palette
        if self._follows and pending:
            self.index = len(reruns) - pending
        lines = [self.divider("Re-run commands", width, f"{len(reruns) - pending:,} of {len(reruns):,} ended")]
        window = self.window(len(reruns), height // 3, 1)
        label_width = min(max(len(reruns[index].label) for index in window), MAX_LABEL_WIDTH)
        for index in window:
            rerun = reruns[index]
            symbol, style = look_of(rerun.outcome, palette)
            elapsed = "" if rerun.job.started_at is None else format_duration(rerun.job.elapsed_s)
            line = [
                piece(f" {symbol} ", style),
                piece(left_aligned(piece(rerun.label).text, label_width), palette.bold),
                piece(f" {elapsed:>6}  ", palette.dim),
                piece(rerun.outcome_in_words, style),
            ]
            lines.append(self.item(index, line, width))
        lines += [self.divider(self._rerun.label, width), *_heading(self._rerun, palette, width)[: height // 4]]
        room = max(height - len(lines), 1)
        return lines + _output_lines(output_of(self._rerun.job)[-room:], width)[-room:]

    def text_to_copy(self) -> tuple[str, str]:
        return _transcript(self._rerun)

    def handlers(self) -> Handlers:
        return super().handlers() | {
            Action.OPEN: lambda: self._stack.push(OutputPage(self.settings, self._rerun)),
            Action.CANCEL: lambda: self._cancel([self._rerun]),
            Action.RERUN_OUTPUT: self._stack.pop,
        }


class OutputPage(DocumentPage):
    footer = (Action.BACK, Action.UP, Action.DOWN, Action.TOP, Action.BOTTOM, Action.FILTER, Action.COPY)
    footer_words = MappingProxyType({Action.FILTER: "search"})
    of_run = False

    def __init__(self, settings: Settings, rerun: Rerun) -> None:
        super().__init__(settings)
        self._rerun = rerun
        self._last_top = self.top = FAR

    def text_to_copy(self) -> tuple[str, str]:
        return _transcript(self._rerun)

    def document(self, width: int) -> list[Line]:
        rerun = self._rerun
        lines = [self.divider(rerun.label, width), *_heading(rerun, self.palette, width)]
        lines += _output_lines(output_of(rerun.job), width)
        # If the view is at the end, it follows new output.
        is_at_end, self._last_top = self.top >= self._last_top, max(len(lines) - self.size.height, 0)
        self.top = self._last_top if is_at_end else self.top
        return lines


def _transcript(rerun: Rerun) -> tuple[str, str]:
    output = many_lines("\n".join(output_of(rerun.job)))
    return f"$ {one_line(rerun.job.command)}\n{shortened_trace(output)}", "the command and its output"


def _heading(rerun: Rerun, palette: Palette, width: int) -> list[Line]:
    command = chopped(f"$ {rerun.job.command}", width - 2) if rerun.job.command else []
    words = wrapped(rerun.outcome_in_words, width, look_of(rerun.outcome, palette)[1])
    return [*words, *([piece(f" {part}", palette.dim)] for part in command)]


def _output_lines(output: list[str], width: int) -> list[Line]:
    return [[piece(f" {part}")] for line in output for part in chopped(line, width - 2)]
