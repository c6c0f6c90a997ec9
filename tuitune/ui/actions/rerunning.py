"""The actions that re-run another tool's rows, with a command of the user's."""

import asyncio
import functools
from collections.abc import Awaitable, Callable

from tuitune.model.text import count_of
from tuitune.query.selection import Selection
from tuitune.report.wording import ids_in_words
from tuitune.reruns.command import RerunCommand
from tuitune.reruns.queue import RerunQueue
from tuitune.reruns.rerun import Rerun
from tuitune.reruns.shell_job import DEFAULT_TIMEOUT_S
from tuitune.sources.identity import ChosenRows
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.source import Source
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.actions.rerun_prompt import RerunPrompt
from tuitune.ui.actions.steering import MANY, seconds_in
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.reruns import OutputPage, RerunsPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.lines import Line
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question
from tuitune.ui.widgets.rerun_strip import RerunStrip

REPAINT_EVERY_S = 0.1


class Rerunning:
    """Lasts as long as the dashboard, since commands go on while the user looks elsewhere."""

    def __init__(
        self,
        queue: RerunQueue,
        prompt: RerunPrompt,
        runs: WatchedRuns,
        settings: Settings,
        stack: PageStack,
        messages: Messages,
        spawn: Callable[[Awaitable[None]], object],
        repaint: Callable[[], None],
    ) -> None:
        self.queue = queue
        self._prompt, self._runs, self._settings = prompt, runs, settings
        self._stack, self._messages = stack, messages
        self._spawn, self._repaint = spawn, repaint
        self._strip = RerunStrip(queue, settings)
        self._is_following = False
        # The selection that the latest re-run started from, and its filter at that time.
        self._kept_in: tuple[Selection, tuple[str, bool]] | None = None

    def handlers(self, selection: Selection | None, leave: Callable[[], None]) -> Handlers:
        handlers: Handlers = {}
        if self.queue.all:
            handlers[Action.RERUN_OUTPUT] = self._show_output
        if self.queue.pending:
            handlers[Action.QUIT] = lambda: self._messages.confirm("Leaving ends the re-run commands. Leave?", leave)
            if selection is None:
                handlers[Action.STOP] = self._cancel_all
        if selection and isinstance(selection.source, ImportedSource):
            source, rows = selection.source, self._stack.top.chosen_rows
            handlers |= {
                Action.RERUN: lambda: self._rerun(selection, ChosenRows(source, rows())),
                Action.RERUN_ALL: lambda: self._rerun(selection, ChosenRows(source, selection.matching_now().tolist())),
                Action.RERUN_LONGER: lambda: self._ask_for_timeout(selection, ChosenRows(source, rows())),
                Action.RERUN_COMMAND: lambda: self._change_command(ChosenRows(source, rows() or selection.chosen())),
                Action.CANCEL: lambda: self._cancel_rows(source, rows()),
                Action.STOP: self._cancel_all,
            }
        return handlers

    def lines(self, width: int, screen_height: int) -> list[Line]:
        """Returns the lines to show above the footer's keys."""
        is_hidden = isinstance(self._stack.top, RerunsPage | OutputPage)
        return [] if is_hidden else self._strip.lines(width, screen_height)

    def update(self) -> None:
        if not self.queue.all:
            return
        self.queue.update(self._runs.sources)
        if self._kept_in and self._kept_in[1] == _filter_of(selection := self._kept_in[0]):
            # Keep the results in view. Their row numbers may be new, if the file was rewritten or appended to.
            found = [each.new_row for each in self.queue.recent if each.source is selection.source]
            selection.keep_in_view([row for row in found if row is not None])
        else:
            self._kept_in = None

    def _rerun(self, selection: Selection, chosen: ChosenRows, timeout_s: float = DEFAULT_TIMEOUT_S) -> None:
        def start_or_ask(command: RerunCommand) -> None:
            start = functools.partial(self._start, selection, chosen, command, timeout_s)
            if (count := len(chosen.rows)) > MANY:
                self._messages.confirm(f"Run the command for each of {count_of(count, 'candidate')}?", start)
            else:
                start()

        if chosen.rows:
            self._prompt.with_command(chosen, start_or_ask)
        else:
            self._messages.say("There is nothing to re-run here.")

    def _start(self, selection: Selection, chosen: ChosenRows, command: RerunCommand, timeout_s: float) -> None:
        if not self.queue.add(chosen.source, rows := chosen.rows, command, timeout_s):
            self._messages.say("That is queued or running already." if rows else "Those rows are gone.")
        selection.marks.clear()
        selection.keep_in_view(rows)
        selection.status_under_way = functools.partial(self.queue.status_of, chosen.source)
        self._kept_in = selection, _filter_of(selection)
        if not self._is_following:
            self._is_following = True
            self._spawn(self._follow())

    async def _follow(self) -> None:
        while self._is_following:
            await asyncio.sleep(REPAINT_EVERY_S)
            # Read this before the update, so that the last repaint shows the final state.
            self._is_following = self.queue.is_busy
            self.update()
            self._repaint()

    def _ask_for_timeout(self, selection: Selection, chosen: ChosenRows) -> None:
        def submit(text: str) -> None:
            self._rerun(selection, chosen, seconds_in(text))

        hint = f"For {ids_in_words(chosen.rows) or 'no row'}. The usual one is {DEFAULT_TIMEOUT_S:g}."
        self._messages.ask(Question("timeout in seconds", submit, hint=hint))

    def _change_command(self, chosen: ChosenRows) -> None:
        if chosen.rows:
            self._prompt.change(chosen)
        else:
            self._messages.say("There is no row to try a command on.")

    def _cancel_rows(self, source: Source, rows: list[int]) -> None:
        """Cancels these rows' commands, or else the running command.

        The cursor may have left the running command's row by following a row that was just fixed.
        """
        theirs = [rerun for row in rows for rerun in self.queue.of_row(source, row)]
        self._cancel(theirs or [rerun for rerun in self.queue.pending if rerun.job.is_under_way][:1])

    def _cancel(self, reruns: list[Rerun]) -> None:
        if not (under_way := [each for each in reruns if each.job.is_under_way]):
            self._messages.say("There is nothing to cancel here.")
        elif len(under_way) > MANY:
            question = f"Cancel {count_of(len(under_way), 'command')}?"
            self._messages.confirm(question, lambda: self.queue.cancel(under_way))
        else:
            self.queue.cancel(under_way)

    def _cancel_all(self) -> None:
        self._cancel(list(self.queue.pending))

    async def _show_output(self) -> None:
        self._strip.dismiss()
        await self._stack.push(RerunsPage(self._settings, self._stack, self.queue, self._cancel))


def _filter_of(selection: Selection) -> tuple[str, bool]:
    return selection.filter_text, selection.failed_only
