"""The pages that are open, one above the other. Only the top one shows."""

from collections.abc import Callable, Iterable

from textual.app import ComposeResult
from textual.containers import Container

from tuitune.ui.pages.page import Page


class PageStack(Container):
    def __init__(self, repaint: Callable[[], None]) -> None:
        super().__init__(id="pages")
        self._repaint = repaint
        self._pages: list[Page] = []
        self._kept: list[Page] = []

    def set_root(self, page: Page) -> None:
        """The bottom page, which is never closed. Call this before the stack is mounted."""
        self._pages = [page]

    def compose(self) -> ComposeResult:
        yield from self._pages

    @property
    def top(self) -> Page:
        return self._pages[-1]

    async def push(self, page: Page) -> None:
        await self._show([*self._pages, page])

    async def pop(self) -> None:
        await self._show(self._pages[:-1] or self._pages)

    async def reset(self, *above_root: Page, keep: Iterable[Page]) -> None:
        """Closes all other pages. Those in `keep` stay mounted, to be shown again as they were left."""
        self._kept = list(keep)
        await self._show([self._pages[0], *above_root])

    async def _show(self, pages: list[Page]) -> None:
        with self.app.batch_update():
            if not pages[-1].is_attached:
                await self.mount(pages[-1])
            self._pages = pages
            for page in list(self.children):
                page.display = page is self.top
                if page not in (*pages, *self._kept):
                    page.remove()
            self._repaint()
