"""A list to choose from: columns, a theme, a format, a file or a study."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from types import MappingProxyType

from rich.cells import cell_len

from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import ListPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.lines import Line, left_aligned, piece


@dataclass(frozen=True)
class Choice:
    name: str
    note: str = ""


class ChooserPage(ListPage):
    footer = (Action.OPEN, Action.BACK)
    footer_words = MappingProxyType({Action.OPEN: "choose"})
    of_run = False

    def __init__(
        self,
        settings: Settings,
        stack: PageStack,
        title: str,
        choices: list[Choice],
        choose: Callable[[str], Awaitable[None] | None],
        is_on: Callable[[str], bool] | None,
    ) -> None:
        super().__init__(settings)
        self._stack = stack
        self._title, self._choices, self._choose, self._is_on = title, choices, choose, is_on

    def draw(self, width: int, height: int) -> list[Line]:
        palette, lines = self.palette, [self.divider(self._title, width)]
        name_width = max((cell_len(choice.name) for choice in self._choices), default=0) + 2
        for index in self.window(len(self._choices), height - 1, 1):
            choice = self._choices[index]
            switch = "" if self._is_on is None else "● " if self._is_on(choice.name) else "○ "
            name = left_aligned(piece(choice.name).text, min(name_width, width - 4))
            lines.append(
                self.item(
                    index, [piece(f" {switch}", palette.accent), piece(name), piece(choice.note, palette.dim)], width
                )
            )
        return lines

    def handlers(self) -> Handlers:
        return super().handlers() | {Action.OPEN: self._pick, Action.MARK: self._pick}

    async def _pick(self) -> None:
        if self._is_on is None:
            await self._stack.pop()
        if self._choices and (pending := self._choose(self._choices[min(self.index, len(self._choices) - 1)].name)):
            await pending


class Chooser:
    """Opens a list to choose from."""

    def __init__(self, settings: Settings, stack: PageStack) -> None:
        self._settings = settings
        self._stack = stack

    async def offer(
        self,
        title: str,
        choices: list[Choice],
        choose: Callable[[str], Awaitable[None] | None],
        is_on: Callable[[str], bool] | None = None,
    ) -> None:
        """With `is_on` the choices are switches, and the list stays open until the user leaves it."""
        await self._stack.push(ChooserPage(self._settings, self._stack, title, choices, choose, is_on))
