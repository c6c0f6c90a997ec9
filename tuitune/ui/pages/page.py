"""What all pages share."""

import re
from collections.abc import Mapping
from types import MappingProxyType
from typing import ClassVar

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget

from tuitune.query.paced import Paced
from tuitune.ui.config.keys import Action, Handler, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import ClickTarget, target_of
from tuitune.ui.widgets.lines import Line, apart, fitted, piece, scroll_marks
from tuitune.ui.widgets.panel import Panel

WHEEL_LINES = 3
FAR = 10**9


class Page(Widget):
    DEFAULT_CSS = "Page { height: 1fr; } Page > Panel { height: 1fr; }"
    # The actions in the footer, the most useful first, and the words that this page has for some of them.
    footer: ClassVar[tuple[Action, ...]] = (Action.BACK,)
    footer_words: ClassVar[Mapping[Action, str]] = MappingProxyType({})
    # Actions that normally steer a run but mean something else on this page, so the footer always shows them.
    for_any_run: ClassVar[frozenset[Action]] = frozenset()
    # Whether it shows the open run, under that run's header.
    of_run: ClassVar[bool] = True

    class Moved(Message):
        """The mouse moved the cursor, or scrolled."""

    class DoubleClicked(Message):
        """The user double-clicked on an item, and the cursor is now on it."""

    class NeedsProfiles(Message):
        """The page needs its rows profiled, to show the compiler's remarks and the hot loops."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.panel = Panel(self.draw, lambda: settings.palette)

    @property
    def palette(self) -> Palette:
        return self.settings.palette

    def compose(self) -> ComposeResult:
        yield self.panel

    def draw(self, width: int, height: int) -> list[Line]:
        raise NotImplementedError

    def redraw(self) -> None:
        self.panel.redraw()

    def move(self, by: int) -> None:
        """Moves the cursor, or scrolls."""

    def click_line(self, y: int) -> bool:
        """Moves the cursor to a line of the panel, and says whether there was something there."""
        return False

    def chosen_rows(self) -> list[int]:
        """Returns the rows that an action such as re-run applies to on this page."""
        return []

    def row_in_hand(self) -> int | None:
        """The one candidate that the page is about, if any. Marks do not count."""
        return next(iter(self.chosen_rows()), None)

    def text_to_copy(self) -> tuple[str, str] | None:
        """Returns the text that the copy key copies and a name for it, unless the page handles that key itself."""
        return None

    def divider(self, title: str, width: int, right: str = "") -> Line:
        rule = Segment("─", self.palette.rule)
        return apart(
            [rule, piece(f" {title} ", self.palette.bold)],
            [piece(f" {right} " if right else "", self.palette.dim), rule],
            width,
            rule,
        )

    def handlers(self) -> Handlers:
        """Returns the actions that this page handles itself. The dashboard handles the others."""
        page_lines = max(self.size.height * 2 // 3, 1)
        return {
            Action.DOWN: lambda: self.move(1),
            Action.UP: lambda: self.move(-1),
            Action.PAGE_DOWN: lambda: self.move(page_lines),
            Action.PAGE_UP: lambda: self.move(-page_lines),
            Action.TOP: lambda: self.move(-FAR),
            Action.BOTTOM: lambda: self.move(FAR),
        }

    def commands(self) -> dict[str, Handler]:
        """Returns extra entries for the command palette that have no key, keyed by their text."""
        return {}

    def take_click(self, target: ClickTarget) -> None:
        """Handles a click on a target that only this page draws, such as a column's heading."""

    def on_mouse_scroll_down(self) -> None:
        self.move(WHEEL_LINES)
        self.post_message(self.Moved())

    def on_mouse_scroll_up(self) -> None:
        self.move(-WHEEL_LINES)
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if not target_of(event.style) and self.click_line(event.screen_y - self.panel.region.y):
            self.post_message(self.DoubleClicked() if event.chain > 1 else self.Moved())


class DocumentPage(Page):
    """A page that is read from the top, and scrolls."""

    # Whether the filter key searches this page's text. Otherwise it filters the run's rows.
    is_searchable: ClassVar[bool] = True

    top = 0
    search_text = ""
    # The line of the match that was last jumped to.
    match_line = -1

    def document(self, width: int) -> list[Line]:
        raise NotImplementedError

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self.document(width - 1)
        self.top = max(min(self.top, len(lines) - height), 0)
        shown = list(map(self._highlighted, lines[self.top : self.top + height]))
        marks = scroll_marks(self.top, len(shown), len(lines), self.palette.rule)
        return [[*fitted(line, width - 1), mark] for line, mark in zip(shown, marks, strict=True)]

    def move(self, by: int) -> None:
        self.top += by

    def plain_text(self) -> str:
        lines = self.document(self.size.width - 1)
        return "\n".join("".join(segment.text for segment in line).rstrip() for line in lines)

    def matching_lines(self) -> list[int]:
        lines = map(self._highlighted, self.document(self.size.width - 1))
        return [y for y, line in enumerate(lines) if any(segment.style == self.palette.found for segment in line)]

    def _highlighted(self, line: Line) -> Line:
        if not self.search_text:
            return line
        pattern = re.compile(f"({re.escape(self.search_text)})", re.IGNORECASE)
        return [
            Segment(part, self.palette.found if index % 2 else segment.style)
            for segment in line
            for index, part in enumerate(pattern.split(segment.text))
        ]


class PacedPage(DocumentPage):
    """A document that is costly to make, and so is made again only when its inputs have changed."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._width = 0
        self._lines = Paced(self.build)

    def build(self) -> list[Line]:
        raise NotImplementedError

    def inputs(self) -> tuple[int, object]:
        """The version and the choices, as `Paced` takes them. A new width or theme always rebuilds it."""
        raise NotImplementedError

    def document(self, width: int) -> list[Line]:
        self._width = width
        version, choices = self.inputs()
        return self._lines.get(version, (width, self.palette, choices))


class ListPage(Page):
    """A page with a cursor on one of its items."""

    index = 0
    _top = 0
    _first_y = 0
    _shown = 0

    def move(self, by: int) -> None:
        self.index = max(self.index + by, 0)

    def window(self, count: int, room: int, first_y: int) -> range:
        """Scrolls the cursor into view, and returns the items to draw in `room` lines from line `first_y` on."""
        room = max(room, 1)
        self.index = max(min(self.index, count - 1), 0)
        self._top = max(min(self._top, self.index, count - room), self.index - room + 1, 0)
        self._first_y, self._shown = first_y, min(room, count - self._top)
        return range(self._top, self._top + self._shown)

    def item(self, index: int, line: Line, width: int) -> Line:
        return self.palette.under_cursor(fitted(line, width)) if index == self.index else fitted(line, width)

    def click_line(self, y: int) -> bool:
        if inside := 0 <= y - self._first_y < self._shown:
            self.index = self._top + y - self._first_y
        return inside
