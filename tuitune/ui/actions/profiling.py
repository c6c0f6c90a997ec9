"""The key that profiles rows."""

import os
import platform
from collections.abc import Callable
from dataclasses import dataclass

from tuitune.model.candidate import Status
from tuitune.model.commands import ProfileRows
from tuitune.model.text import count_of
from tuitune.query.selection import Selection
from tuitune.report.wording import ids_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.actions.background import Background
from tuitune.ui.actions.controller import Controller
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.widgets.messages import Messages

SIMULATE = "simulate"


@dataclass(frozen=True)
class ProfileActions:
    selection: Selection
    chosen_rows: Callable[[], list[int]]
    controller: Controller
    background: Background
    messages: Messages
    chooser: Chooser

    def handlers(self) -> Handlers:
        return {Action.PROFILE: self._profile}

    def deepen(self) -> None:
        """Profiles the chosen rows in depth without being asked.

        A profile runs the study's code, so this applies only to a run that was made on this host and already has
        profiles.
        """
        source, table = self.selection.source, self.selection.table
        rows = [row for row in self.chosen_rows() if table.is_ranked(row) and not table.is_profiled_in_depth(row)]
        is_own = table.facts.environment.get("host") == platform.node() and os.access(source.path, os.W_OK)
        if rows and is_own and table.facts.profile_metrics and isinstance(source, JournalSource):
            self.background.run(lambda: self.controller.send(source.path, ProfileRows(rows, [])), "")

    async def _profile(self) -> None:
        source, table = self.selection.source, self.selection.table
        rows = [row for row in self.chosen_rows() if table.status_of(row) is Status.OK and not table.stale[row]]

        def send(choice: str) -> None:
            command = ProfileRows(rows, ["counters", *[SIMULATE] * (choice == SIMULATE)])
            self.background.run(lambda: self.controller.send(source.path, command), f"Profiling {ids_in_words(rows)}.")

        if not isinstance(source, JournalSource):
            self.messages.say("Only tuitune's own runs hold the binaries that a profiler needs.")
        elif not rows:
            self.messages.say("Only a row that is ok, and not stale, can be profiled.")
        elif "cycles" in table.facts.profile_metrics:
            send("")
        else:
            choices = [
                Choice("quick", "the machine code, the compiler's remarks and the hot loop"),
                Choice(SIMULATE, "also instructions and cache misses, under Valgrind: slow"),
            ]
            await self.chooser.offer(
                f"profile {count_of(len(rows), 'candidate')}, with no hardware counters", choices, send
            )
