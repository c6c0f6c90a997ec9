"""Which run is open and which page is shown, as the user moves about and as runs come and go."""

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from textual.containers import Container

from tuitune.query.selection import Selection
from tuitune.sources.source import Source
from tuitune.ui.narrowing import Narrowing
from tuitune.ui.pages.help import HelpPage
from tuitune.ui.pages.page import Page
from tuitune.ui.pages.runs import RunsPage
from tuitune.ui.widgets.header import VIEWS

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard


class Navigator:
    def __init__(self, dashboard: "Dashboard") -> None:
        self.selection: Selection | None = None
        self.view = VIEWS[0]
        # Until the user has done something, the dashboard shows the one run that there is, or else the list.
        self.is_untouched = True
        self._dashboard = dashboard
        self._feed = dashboard.feed
        self._selections: dict[Source, Selection] = {}
        self._awaited_run: Path | None = None
        self._following = asyncio.Lock()
        self._runs_page = RunsPage(dashboard)
        self._views: dict[str, Page] = {}
        self._stack: list[Page] = [self._runs_page]
        self.container = Container(self._runs_page, id="pages")

    @property
    def page(self) -> Page:
        return self._stack[-1]

    def selection_of(self, source: Source) -> Selection:
        if source not in self._selections:
            self._selections[source] = Selection(source)
        return self._selections[source]

    def await_run(self, path: Path) -> None:
        """Opens it as soon as it has been found."""
        self._awaited_run = path.resolve()
        self._feed.add(path)

    async def push(self, page: Page) -> None:
        await self._show([*self._stack, page])

    async def pop(self) -> None:
        await self._show(self._stack[:-1] or self._stack)

    async def open_run(self, source: Source) -> None:
        self.selection, self._views = self.selection_of(source), {}
        await self.show_view(VIEWS[0])

    async def show_view(self, name: str) -> None:
        if self.selection is not None:
            if name not in self._views:
                # On demand, since the charts' library would delay the first rows.
                page_type = getattr(importlib.import_module(f"tuitune.ui.pages.{name}"), f"{name.title()}Page")
                self._views[name] = page_type(self._dashboard, self.selection)
            self.view = name
            await self._show([self._runs_page, self._views[name]])

    async def follow_sources(self) -> None:
        async with self._following:
            feed, shown = self._feed, self.selection.source if self.selection else None
            sources = feed.sources
            self._selections = {source: self._selections[source] for source in sources if source in self._selections}
            awaited = (
                [each for each in sources if each.path.resolve() == self._awaited_run] if self._awaited_run else []
            )
            is_alone = len(sources) == 1 and (feed.scanned or sources[0].path in feed.paths)
            if awaited:
                self._awaited_run = None
                await self.open_run(awaited[0])
            elif self.is_untouched and is_alone and shown is not sources[0]:
                await self.open_run(sources[0])
            elif shown and shown not in sources:
                self._dashboard.withdraw_questions()
                self._dashboard.say(f"{shown.path} was moved or deleted.")
                await self._close_run()
            elif shown and self.is_untouched and len(sources) > 1:
                await self._close_run()
            self._dashboard.repaint()

    async def _close_run(self) -> None:
        self.selection, self._views = None, {}
        await self.do_view_runs()

    async def _show(self, stack: list[Page]) -> None:
        with self._dashboard.batch_update():
            if not stack[-1].is_attached:
                await self.container.mount(stack[-1])
            self._stack = stack
            for page in list(self.container.children):
                page.display = page is self.page
                if page not in (*stack, *self._views.values()):
                    page.remove()
            self._dashboard.repaint()

    async def do_back(self) -> None:
        if self.page not in self._views.values():
            await self.pop()
        elif self.view != VIEWS[0]:
            await self.show_view(VIEWS[0])
        elif self.selection and not Narrowing(self._dashboard, self.selection).widen() and len(self._feed.sources) > 1:
            await self.do_view_runs()

    async def do_view_runs(self) -> None:
        await self._show([self._runs_page])

    async def do_next_view(self, step: int = 1) -> None:
        if self.page.of_run:
            await self.show_view(VIEWS[(VIEWS.index(self.view) + step) % len(VIEWS)])

    async def do_previous_view(self) -> None:
        await self.do_next_view(-1)

    async def do_help(self) -> None:
        await self.push(HelpPage(self._dashboard))
