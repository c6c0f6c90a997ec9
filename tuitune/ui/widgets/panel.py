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

from tuitune.ui.lines import Line, fitted
from tuitune.ui.themes import Palette

Draw = Callable[[int, int], list[Line]]


class Clicked(Message):
    """Something that was drawn as `clickable`."""

    def __init__(self, action: str, argument: str | int | None) -> None:
        super().__init__()
        self.action, self.argument = action, argument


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
        if action := event.style.meta.get("action"):
            self.post_message(Clicked(action, event.style.meta["argument"]))

    def render_line(self, y: int) -> Strip:
        line, palette = self.lines[y] if y < len(self.lines) else [], self._palette()
        return _strip(tuple(line), palette.bar if self._on_bar else palette.base, self.size.width)


@functools.lru_cache(maxsize=512)
def _strip(line: tuple[Segment, ...], base: Style, width: int) -> Strip:
    """Scrolling shows the same lines again, one place on."""
    return Strip(Segment.apply_style(fitted(list(line), width), base), width)
