"""Which run is open and which of its views is shown, as the user moves about and as runs come and go."""

import asyncio
import functools
from pathlib import Path

from tuitune.model.errors import InputError
from tuitune.query.selection import Selection
from tuitune.sources.source import Source
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.config.view_memory import ViewMemory
from tuitune.ui.pages.help import HelpPage
from tuitune.ui.pages.page import Page
from tuitune.ui.pages.runs.page import RunsPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.pages.table import TablePage
from tuitune.ui.widgets.clipboard import Clipboard
from tuitune.ui.widgets.messages import Messages
from tuitune.ui.widgets.tabs import View


class Navigator:
    def __init__(
        self, runs: WatchedRuns, stack: PageStack, settings: Settings, messages: Messages, clipboard: Clipboard
    ) -> None:
        self.selection: Selection | None = None
        self.view = View.TABLE
        # Until the user does something, a single run opens by itself, and several show as a list.
        self.is_untouched = True
        self._runs = runs
        self._stack = stack
        self._settings = settings
        self._messages = messages
        self._clipboard = clipboard
        self._selections: dict[Source, Selection] = {}
        self._memory = ViewMemory()
        self._awaited_run: Path | None = None
        self._following = asyncio.Lock()
        self._views: dict[View, Page] = {}
        # While the table shows one group of failures: its filter, and the filter and `failed_only` that it replaced.
        self._group: tuple[str, str, bool] | None = None
        # The comparison page that the open run was opened from, and the filter that it set.
        self._comparison: tuple[Page, str] | None = None
        self.runs_page = RunsPage(settings, runs, messages, self.open_run, self._compare_runs)
        stack.set_root(self.runs_page)

    @property
    def selection_on_screen(self) -> Selection | None:
        """The open run's selection, or None if the top page is not about that run."""
        return self.selection if self._stack.top.of_run else None

    @property
    def _has_list(self) -> bool:
        """Whether to show the list of runs.

        A single recent run is still listed, as it may belong to another project.
        """
        return self._runs.are_recent or len(self._runs.sources) > 1

    def handlers(self) -> Handlers:
        handlers: Handlers = {
            Action.BACK: self._go_back,
            Action.VIEW_RUNS: self._show_runs,
            Action.NEXT_VIEW: lambda: self._step_views(1),
            Action.PREVIOUS_VIEW: lambda: self._step_views(-1),
            Action.HELP: lambda: self._stack.push(HelpPage(self._settings, self._stack)),
        }
        if self.selection_on_screen:
            handlers |= {view.value: functools.partial(self._show_view, view) for view in View}
        return handlers

    def await_run(self, path: Path) -> None:
        """Opens the run at `path` as soon as the watcher has found it."""
        self._awaited_run = path.resolve()
        self._runs.add(path)

    async def show_in_table(self, filter_text: str) -> None:
        """Shows the table with this filter. If it shows just that already, clears the filter."""
        if selection := self.selection_on_screen:
            is_shown = filter_text == selection.filter_text and self.view is View.TABLE
            selection.set_failed_only(False)
            selection.apply_filter("" if is_shown else filter_text)
            await self._show_view(View.TABLE)

    def remember_view(self) -> None:
        if self.selection and not self._messages.awaits_answer and self._memory.follow(self.selection):
            key = self._settings.keymap.label(Action.BACK)
            self._messages.say(f"The filter and the marks are as you left them. {key} clears them.")

    async def _show_group(self, filter_text: str) -> None:
        if selection := self.selection:
            self._group = filter_text, selection.filter_text, selection.failed_only
            await self.show_in_table(filter_text)

    def _leave_group(self) -> bool:
        """Restores the filter that a failure group replaced, unless the user has typed another.

        Returns whether it did.
        """
        group, self._group = self._group, None
        if not (group and (selection := self.selection) and selection.filter_text == group[0]):
            return False
        selection.set_failed_only(group[2])
        selection.apply_filter(group[1])
        return True

    async def follow_sources(self) -> None:
        """Opens or closes a run, if one has appeared or gone."""
        async with self._following:
            runs, shown = self._runs, self.selection.source if self.selection else None
            sources = runs.sources
            self._selections = {source: self._selections[source] for source in sources if source in self._selections}
            awaited = (
                [each for each in sources if each.path.resolve() == self._awaited_run] if self._awaited_run else []
            )
            is_alone = not self._has_list and len(sources) == 1 and (runs.scanned or sources[0].path in runs.paths)
            if awaited:
                self._awaited_run = None
                await self.open_run(awaited[0])
            elif self.is_untouched and is_alone and shown is not sources[0]:
                await self.open_run(sources[0])
            elif shown and shown not in sources:
                self._messages.withdraw_questions()
                self._messages.say(f"{shown.path} was moved or deleted.")
                await self._close_run()
            elif shown and self.is_untouched and len(sources) > 1:
                await self._close_run()

    def _selection_of(self, source: Source) -> Selection:
        if source not in self._selections:
            self._selections[source] = Selection(source)
        return self._selections[source]

    async def open_run(self, source: Source, came_from: tuple[Page, str] | None = None) -> None:
        self.selection, self._views, self._comparison = self._selection_of(source), {}, came_from
        await self._show_view(View.TABLE)

    async def _compare_runs(self, old: Source, new: Source) -> None:
        from tuitune.ui.pages.runs.compared import RunsComparedPage

        await self._stack.push(RunsComparedPage(self._settings, old, new, self._open_compared))

    async def _open_compared(self, source: Source, filter_text: str) -> None:
        if source not in self._runs.sources:
            raise InputError(f"{source.path} was moved or deleted.")
        selection = self._selection_of(source)
        selection.workload = None
        selection.set_failed_only(False)
        selection.apply_filter(filter_text)
        await self.open_run(source, came_from=(self._stack.top, filter_text))

    async def _close_run(self) -> None:
        self.selection, self._views = None, {}
        await self._show_runs()

    async def _show_runs(self) -> None:
        self._comparison = None
        await self._stack.reset(keep=self._views.values())

    async def _show_view(self, view: View) -> None:
        if self.selection is not None:
            if view not in self._views:
                self._views[view] = self._new_page(view, self.selection)
            if view is View.FAILURES:
                self._leave_group()
            self.view = view
            kept = [*self._views.values(), *([self._comparison[0]] if self._comparison else [])]
            await self._stack.reset(self._views[view], keep=kept)

    def _new_page(self, view: View, selection: Selection) -> Page:
        """Creates a view's page. All but the table are imported on first use, so that the first rows show sooner."""
        match view:
            case View.TABLE:
                return TablePage(self._settings, selection, self._stack, self._messages, self._clipboard)
            case View.FAILURES:
                from tuitune.ui.pages.failures import FailuresPage

                return FailuresPage(self._settings, selection, self._messages, self._clipboard, self._show_group)
            case View.VERDICT:
                from tuitune.ui.pages.verdict import VerdictPage

                return VerdictPage(self._settings, selection)
            case View.INSIGHT:
                from tuitune.ui.pages.insight import InsightPage

                return InsightPage(self._settings, selection)
            case View.LANES:
                from tuitune.ui.pages.lanes import LanesPage

                return LanesPage(self._settings, selection)
            case View.SHAPES:
                from tuitune.ui.pages.shapes import ShapesPage

                return ShapesPage(self._settings, selection, self._stack, self._messages, self._clipboard)

    async def _go_back(self) -> None:
        if self._stack.top not in self._views.values():
            await self._stack.pop()
        elif self.view is not View.TABLE:
            await self._show_view(View.TABLE)
        elif self.selection and not self.selection.marks and self._leave_group():
            await self._show_view(View.FAILURES)
        elif (
            (selection := self.selection)
            and self._comparison
            and self._comparison[1] == selection.filter_text
            and not selection.marks
        ):
            selection.apply_filter("")
            await self._stack.reset(self._comparison[0], keep=self._views.values())
        elif self.selection and not self.selection.widen() and self._has_list:
            await self._show_runs()

    async def _step_views(self, by: int) -> None:
        if self._stack.top.of_run:
            views = list(View)
            await self._show_view(views[(views.index(self.view) + by) % len(views)])
