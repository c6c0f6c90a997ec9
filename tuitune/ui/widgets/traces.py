"""A failure's trace, as lines."""

from rich.segment import Segment
from rich.style import Style

from tuitune.model.candidate import Failure
from tuitune.model.sanitizers import FOUND, headline_in
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.lines import Line, chopped, piece

MAX_TRACE_LINES = 5000
_CAUSE_CHARS = 60


def is_cause(line: str, summary: str) -> bool:
    line = line.strip()
    return len(line) > 8 and (summary[:_CAUSE_CHARS] in line or line[:_CAUSE_CHARS] in summary)


def cause_place(trace: str, summary: str) -> int:
    """The number of the trace's lines before the one that the summary came from, or 0 if there is no such line."""
    return next((index for index, row in enumerate(trace.strip("\n").split("\n")) if is_cause(row, summary)), 0)


def trace_lines(text: str, summary: str, palette: Palette, width: int, most: int = MAX_TRACE_LINES) -> list[Line]:
    """Returns a trace's lines, highlighting the one that the summary came from. A long trace keeps only its ends."""
    rows = text.strip("\n").split("\n")
    if len(rows) > MAX_TRACE_LINES:
        half = MAX_TRACE_LINES // 2
        rows = [*rows[:half], f"[… {len(rows) - 2 * half:,} lines left out …]", *rows[-half:]]
    lines: list[Line] = []
    for row in rows[:most]:
        style = palette.failed + Style(bold=True) if summary and is_cause(row, summary) else palette.text
        lines += [[Segment(f" {part}", style)] for part in chopped(row, width - 2)]
    return lines


def sanitizers_line(said: str, palette: Palette) -> list[Line]:
    return [[piece(f" {said}", palette.warning if said.startswith(FOUND) else palette.text)]] if said else []


def cause_lines(error: Failure, palette: Palette, width: int, height: int) -> list[Line]:
    """Returns the `height` lines of a trace that best explain the failure, omitting what `sanitizers_line` shows."""
    trace = error.trace.replace(f"\n\n{said}", "") if (said := headline_in(error.trace)) else error.trace
    rows = trace[: 1 << 16].strip("\n").split("\n")
    place = next((index for index, row in enumerate(rows) if is_cause(row, error.summary)), None)
    if place is None:
        rows, place = [error.summary, *rows], 0
    # A compiler gives its context after the message. Python gives it before, with the message last.
    first = max(min(place, len(rows) - height), 0)
    lines = trace_lines("\n".join(rows[first : first + height]), error.summary, palette, width)
    before = len(trace_lines("\n".join(rows[first:place]), "", palette, width)) if place > first else 0
    return lines[max(min(before, len(lines) - height), 0) :][:height]
