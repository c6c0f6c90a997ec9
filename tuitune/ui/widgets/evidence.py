"""One candidate's trace and samples, as lines."""

import statistics

import numpy as np
from rich.segment import Segment
from rich.style import Style

from tuitune.model.candidate import Failure
from tuitune.model.text import format_time
from tuitune.ui.lines import Line, chopped, columns_of, right_aligned
from tuitune.ui.themes import Palette

MAX_TRACE_LINES = 5000
# In medians.
SCALE_END = 2.0
# The scale spans at least this share of the fastest sample, so that steady ones look steady.
MIN_SPAN = 0.02
_CAUSE_CHARS = 60


def is_cause(line: str, summary: str) -> bool:
    line = line.strip()
    return len(line) > 8 and (summary[:_CAUSE_CHARS] in line or line[:_CAUSE_CHARS] in summary)


def trace_lines(text: str, summary: str, palette: Palette, width: int, most: int = MAX_TRACE_LINES) -> list[Line]:
    """With the line that the summary came from picked out. Of a longer trace, both ends."""
    rows = text.strip("\n").split("\n")
    if len(rows) > MAX_TRACE_LINES:
        half = MAX_TRACE_LINES // 2
        rows = [*rows[:half], f"[… {len(rows) - 2 * half:,} lines left out …]", *rows[-half:]]
    lines: list[Line] = []
    for row in rows[:most]:
        style = palette.failed + Style(bold=True) if summary and is_cause(row, summary) else palette.text
        lines += [[Segment(f" {part}", style)] for part in chopped(row, width - 2)]
    return lines


def cause_lines(error: Failure, palette: Palette, width: int, height: int) -> list[Line]:
    """The part of a trace that explains most in a few lines."""
    rows = error.trace[: 1 << 16].strip("\n").split("\n")
    place = next((index for index, row in enumerate(rows) if is_cause(row, error.summary)), None)
    if place is None:
        rows, place = [error.summary, *rows], 0
    # A compiler explains after its message, and Python before.
    first = max(min(place, len(rows) - height), 0)
    lines = trace_lines("\n".join(rows[first : first + height]), error.summary, palette, width)
    before = len(trace_lines("\n".join(rows[first:place]), "", palette, width)) if place > first else 0
    return lines[max(min(before, len(lines) - height), 0) :][:height]


def sample_lines(samples_s: list[float], palette: Palette, width: int, height: int) -> list[Line]:
    """The samples in the order they were taken."""
    samples = np.array(samples_s)
    room = max(width - 12, 4)
    if len(samples) > room:
        samples = np.array([part.max() for part in np.array_split(samples, room)])
    # A call that was preempted would flatten all the others, so it is drawn at the top of the scale.
    low, high = float(samples.min()), float(min(samples.max(), SCALE_END * statistics.median(samples_s)))
    high = max(high, (1 + MIN_SPAN) * low)
    shares = (0.08 + 0.92 * (samples - low) / ((high - low) or 1.0)).repeat(min(max(room // len(samples), 1), 3))
    labels = {
        height - 1: format_time(low),
        0: "≥" * bool(high < samples.max()) + format_time(high) if height > 1 else "samples",
    }
    return [
        [Segment(f"{right_aligned(labels.get(y, ''), 9)} ", palette.dim), Segment(row, palette.accent)]
        for y, row in enumerate(columns_of(np.nan_to_num(shares).tolist(), height))
    ]
