"""A run's progress as one line, on a terminal, in a log or in a notebook."""

import contextlib
import os
import sys
import time
from typing import Any

from tuitune.model.candidate import FAILED, Status
from tuitune.model.table import Table

LOG_LINE_EVERY_S = 5.0
SCREEN_LINE_EVERY_S = 0.5
ERASE_LINE = "\r\x1b[K"


class LiveProgress:
    """A terminal or a notebook has the line rewritten in place. A log gets a new line every few seconds."""

    def __init__(self) -> None:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        self._cell: Any = None
        if hasattr(shell, "kernel"):
            self._cell = sys.modules["IPython.display"].display({"text/plain": ""}, raw=True, display_id=True)
        self._on_screen = bool(sys.stderr and sys.stderr.isatty()) and os.environ.get("TERM") != "dumb"
        self._interval_s = SCREEN_LINE_EVERY_S if self._cell or self._on_screen else LOG_LINE_EVERY_S
        self._due_at = 0.0

    def show(self, table: Table) -> None:
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + self._interval_s
            self._write(_progress_line(table), "" if self._on_screen else "\n")

    def erase(self) -> None:
        if self._on_screen:
            self._write("", "")

    def end(self, lines: list[str]) -> None:
        """Replaces the progress line with these."""
        self._write("\n".join(lines), "\n")

    def _write(self, text: str, end: str) -> None:
        if self._cell:
            self._cell.update({"text/plain": text}, raw=True)
        elif sys.stderr:
            # A closed or full stderr must not end a run.
            with contextlib.suppress(OSError):
                print(ERASE_LINE * self._on_screen + text + end, end="", file=sys.stderr, flush=True)


def _progress_line(table: Table) -> str:
    # Imported here, so that a headless run starts its workers first.
    from tuitune.analysis.progress import progress_of
    from tuitune.report.wording import state_in_words

    ended, total = progress_of(table)
    share = f"{ended:,}" if total is None else f"{ended:,}/{total:,}"
    # With --compile-only there is no benchmark slot, and a row that builds never ends.
    is_only_building = all(slot.lane == "compile" for slot in table.facts.slots)
    built = int(table.having([Status.COMPILED]).sum()) * is_only_building
    compiled = f"{built:,} compiled, " if built else ""
    return f"{share} ended, {compiled}{table.having(FAILED).sum():,} failed; {state_in_words(table)}"
