"""Lines for the terminal. Outside text passes through here, and so stays text."""

import contextlib
import sys

from tuitune.model.text import many_lines


def say(text: str = "") -> None:
    print(many_lines(text))


def remark(text: str) -> None:
    """To stderr, whose loss must not end a run."""
    with contextlib.suppress(OSError):
        print(many_lines(text), file=sys.stderr, flush=True)
