"""Copying text for the user."""

from collections.abc import Callable

from tuitune.model.text import one_line
from tuitune.ui.widgets.messages import Messages


class Clipboard:
    def __init__(self, write: Callable[[str], None], messages: Messages) -> None:
        self._write = write
        self._messages = messages

    def copy(self, text: str, what: str) -> None:
        self._write(text)
        first, *rest = text.split("\n")
        self._messages.say(f"Copied {what}: {one_line(first[:200])}{f' (+{len(rest):,} lines)' if rest else ''}")
