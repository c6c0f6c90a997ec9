"""The widget behind nearly everything on the screen: it shows the lines that a function draws."""

import functools
import itertools
from collections.abc import Callable

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import ClickTarget, target_of
from tuitune.ui.widgets.lines import Line, fitted

Draw = Callable[[int, int], list[Line]]


class Clicked(Message):
    """The user clicked on text that was drawn as `clickable`."""

    def __init__(self, target: ClickTarget) -> None:
        super().__init__()
        self.target = target


class Panel(Widget):
    ALLOW_SELECT = False

    def __init__(
        self, draw: Draw, palette: Callable[[], Palette], *, id: str | None = None, on_bar: bool = False
    ) -> None:
        """`draw` gets the width and the height, and draws only what fits."""
        super().__init__(id=id)
        self.auto_links = False
        self.lines: list[Line] = []
        self._draw = draw
        self._palette = palette
        self._on_bar = on_bar

    def redraw(self) -> None:
        """Paints only if something that is visible has changed."""
        width, height = self.size
        if width and height:
            self.show(self._draw(width, height)[:height])

    def show(self, lines: list[Line]) -> None:
        before, self.lines = self.lines, lines
        for y, (old, new) in enumerate(itertools.zip_longest(before, lines)):
            if old != new:
                self.refresh(Region(0, y, self.size.width, 1))

    def on_resize(self) -> None:
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        if target := target_of(event.style):
            self.post_message(Clicked(target))

    def render_line(self, y: int) -> Strip:
        line, palette = self.lines[y] if y < len(self.lines) else [], self._palette()
        return _strip(tuple(line), palette.bar if self._on_bar else palette.base, self.size.width)


@functools.lru_cache(maxsize=512)
def _strip(line: tuple[Segment, ...], base: Style, width: int) -> Strip:
    """Cached, since scrolling shows mostly the same lines again."""
    return Strip(Segment.apply_style(fitted(list(line), width), base), width)
