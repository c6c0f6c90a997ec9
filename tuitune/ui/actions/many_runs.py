"""The actions that re-run and resume runs from their list."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuitune.model import commands
from tuitune.model.candidate import FAILED
from tuitune.model.conclusions import retired_rows
from tuitune.model.errors import InputError, TuituneError
from tuitune.model.text import count_of
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source
from tuitune.ui.actions.background import Background
from tuitune.ui.actions.controller import Controller
from tuitune.ui.actions.steering import MANY
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.pages.runs.page import RunsPage
from tuitune.ui.widgets.messages import Messages

_Calls = dict[Source, Callable[[], None]]


@dataclass(frozen=True)
class ManyRunsActions:
    page: RunsPage
    controller: Controller
    background: Background
    messages: Messages

    def handlers(self) -> Handlers:
        return {
            Action.RERUN: lambda: self._rerun_failures(self.page.chosen_runs()),
            Action.RERUN_ALL: lambda: self._rerun_failures(self.page.matching_runs()),
            Action.RESUME: lambda: self._resume(self.page.chosen_runs()),
        }

    def _ours(self, sources: list[Source]) -> list[Source]:
        ours: list[Source] = [source for source in sources if isinstance(source, JournalSource)]
        if sources and not ours:
            raise InputError("These are another tool's results. Open them to re-run their rows with a command.")
        return ours

    def _rerun_failures(self, sources: list[Source]) -> None:
        calls: _Calls = {}
        count = 0
        for source in self._ours(sources):
            if rows := np.flatnonzero(source.table.having(FAILED) & ~retired_rows(source.table)).tolist():
                calls[source] = functools.partial(self.controller.send, source.path, commands.Rerun(rows, only=True))
                count += len(rows)
        what = f"{count_of(count, 'failed candidate')} of {_in_words(calls)}"
        if not calls:
            self.messages.say("No candidate has failed here, so there is nothing to re-run.")
        elif len(calls) > 1 or count > MANY:
            self.messages.confirm(f"Re-run {what}?", lambda: self._start(calls, f"Re-running {what}."))
        else:
            self._start(calls, f"Re-running {what}.")

    def _resume(self, sources: list[Source]) -> None:
        calls: _Calls = {}
        for source in self._ours(sources):
            if source.table.facts.is_live:
                calls[source] = functools.partial(self.controller.send, source.path, commands.Resume())
            elif not self.page.selection.history.state_of(source).is_complete:
                calls[source] = functools.partial(self.controller.resume, source.path)
        if calls:
            self._start(calls, f"Resuming {_in_words(calls)}.")
        else:
            self.messages.say("Nothing is left to measure here. Open a finished run to measure it again after an edit.")

    def _start(self, calls: _Calls, words: str) -> None:
        def call_each() -> None:
            problems = []
            for source, call in calls.items():
                try:
                    call()
                except (TuituneError, OSError) as error:
                    problems.append(f"{source.path.name}: {error}")
            if problems:
                raise InputError("\n".join(problems))

        self.page.selection.keep_in_view(list(calls))
        self.page.selection.marks.clear()
        self.background.run(call_each, words)


def _in_words(calls: _Calls) -> str:
    return next(iter(calls)).path.name if len(calls) == 1 else count_of(len(calls), "run")
