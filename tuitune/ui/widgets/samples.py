"""A candidate's samples, as a bar chart."""

import statistics

import numpy as np
from rich.segment import Segment

from tuitune.model.text import format_time
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.lines import Line, columns_of, right_aligned

# The scale ends at this many times the median.
SCALE_END = 2.0
# The scale spans at least this share of the fastest sample, so that steady ones look steady.
MIN_SPAN = 0.02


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
