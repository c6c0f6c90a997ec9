"""The actions that choose which rows of the open run are shown."""

from typing import TYPE_CHECKING

from tuitune.query.completion import completions, names_in
from tuitune.query.selection import Selection
from tuitune.ui.widgets.prompt import Question

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard


class Narrowing:
    def __init__(self, dashboard: "Dashboard", selection: Selection) -> None:
        self._dashboard = dashboard
        self._selection = selection

    def _apply(self, text: str) -> None:
        self._selection.set_filter(text)
        self._selection.go_to_top_unless_shown()

    def _apply_while_typing(self, text: str) -> None:
        """A name that is only half typed would empty the table for a moment, so it waits."""
        selection, (before, _, word) = self._selection, text.rpartition(" ")
        selection.set_filter(text)
        if (
            word
            and not len(selection.rows)
            and any(name.lower().startswith(word.lower()) for name in names_in(selection.table))
        ):
            selection.set_filter(before)
        selection.go_to_top_unless_shown()

    def do_filter(self) -> None:
        selection, preferences, before = (
            self._selection,
            self._dashboard.settings.preferences,
            self._selection.filter_text,
        )

        def submit(text: str) -> None:
            self._apply(text)
            preferences.remember_filter(text.strip())

        def cancel() -> None:
            selection.filter_text = before

        self._dashboard.ask(
            Question(
                "/",
                submit,
                f"{before} " if before else "",
                change=self._apply_while_typing,
                cancel=cancel,
                complete=lambda text: completions(selection.table, text),
                history=preferences.filters,
            )
        )

    async def do_set_filter(self, text: str) -> None:
        """From a count or a group of failures. The same one again clears it."""
        self._selection.set_failed_only(False)
        self._apply("" if text == self._selection.filter_text and self._dashboard.navigator.view == "table" else text)
        await self._dashboard.perform("view_table")

    def do_failed(self) -> None:
        self._selection.set_failed_only(not self._selection.failed_only)
        self._selection.go_to_top_unless_shown()

    def do_workload(self) -> None:
        selection = self._selection
        if len(selection.verdicts) < 2:
            self._dashboard.say("This run has one workload.")
            return
        cycle = [None, *selection.verdicts, None]
        selection.workload = cycle[cycle.index(selection.workload) + 1]
        self._apply(selection.filter_text)

    def widen(self) -> bool:
        """Undoes one choice, and says whether there was one."""
        selection = self._selection
        if selection.marks:
            selection.marks.clear()
        elif selection.is_narrowed:
            selection.workload = None
            selection.set_failed_only(False)
            self._apply("")
        else:
            return False
        return True
