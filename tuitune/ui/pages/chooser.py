"""A list to choose from: columns, a theme, a format, a file or a study."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tuitune.ui.lines import Line, left_aligned, piece
from tuitune.ui.pages.page import ListPage

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard


@dataclass(frozen=True)
class Choice:
    name: str
    note: str = ""


class ChooserPage(ListPage):
    footer = "open:choose back"
    of_run = False

    def __init__(
        self,
        dashboard: "Dashboard",
        title: str,
        choices: list[Choice],
        choose: Callable[[str], None],
        is_on: Callable[[str], bool] | None = None,
    ) -> None:
        """With `is_on` the choices are switches, and the page stays until it is left."""
        super().__init__(dashboard)
        self._title, self._choices, self._choose, self._is_on = title, choices, choose, is_on

    def draw(self, width: int, height: int) -> list[Line]:
        palette, lines = self.palette, [self.divider(self._title, width)]
        name_width = max((len(choice.name) for choice in self._choices), default=0) + 2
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

    async def do_open(self) -> None:
        if self._is_on is None:
            await self.dashboard.navigator.pop()
        if self._choices:
            self._choose(self._choices[min(self.index, len(self._choices) - 1)].name)

    do_mark = do_open
