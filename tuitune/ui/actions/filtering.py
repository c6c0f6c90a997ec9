"""The actions that choose which rows of the open run are shown."""

from dataclasses import dataclass

from tuitune.query.completion import completions, names_in
from tuitune.query.selection import Selection
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.preferences import Preferences
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.prompt import Question


@dataclass(frozen=True)
class FilterActions:
    selection: Selection
    messages: Messages
    preferences: Preferences

    def handlers(self) -> Handlers:
        return {
            Action.FILTER: self._ask_filter,
            Action.FAILED: self._toggle_failed,
            Action.WORKLOAD: self._next_workload,
        }

    def _ask_filter(self) -> None:
        selection, before = self.selection, self.selection.filter_text

        def submit(text: str) -> None:
            selection.apply_filter(text)
            self.preferences.remember_filter(text.strip())

        def cancel() -> None:
            selection.filter_text = before

        self.messages.ask(
            Question(
                "/",
                submit,
                f"{before} " if before else "",
                change=self._apply_while_typing,
                cancel=cancel,
                complete=lambda text: completions(selection.table, text),
                history=self.preferences.filters,
            )
        )

    def _apply_while_typing(self, text: str) -> None:
        """Applies the filter, ignoring a half-typed name at its end, which would briefly empty the table."""
        selection, (before, _, word) = self.selection, text.rpartition(" ")
        selection.set_filter(text)
        if (
            word
            and not len(selection.rows)
            and any(name.lower().startswith(word.lower()) for name in names_in(selection.table))
        ):
            selection.set_filter(before)
        selection.go_to_top_unless_shown()

    def _toggle_failed(self) -> None:
        self.selection.set_failed_only(not self.selection.failed_only)
        self.selection.go_to_top_unless_shown()

    def _next_workload(self) -> None:
        selection = self.selection
        if len(selection.verdicts) < 2:
            self.messages.say("This run has one workload.")
            return
        cycle = [None, *selection.verdicts, None]
        selection.workload = cycle[cycle.index(selection.workload) + 1]
        selection.apply_filter(selection.filter_text)
