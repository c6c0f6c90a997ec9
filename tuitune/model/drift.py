"""Detecting drift: telling a change in the machine's speed from mere noise in the measurements."""

import math

import numpy as np

from tuitune.model.columns import Floats
from tuitune.model.samples import DEVIATIONS_PER_MAD

# A relative change smaller than this is not reported.
NOTABLE_MOVE = 0.1
# A change must exceed this many standard deviations of a single measurement.
NOISE_LIMIT = 4.0


def shared_move(series: Floats, shown: int) -> tuple[float, float] | None:
    """Detects a notable change that most candidates share, each by more than its own noise.

    Each row of `series` holds one candidate's values, round by round. Returns the values of row `shown` before and
    after the change, or None if there is no such change.
    """
    if series.shape[1] < 3 or not (np.all(series > 0) or np.all(series < 0)):
        return None
    smooth = np.median([series[:, :-2], series[:, 1:-1], series[:, 2:]], axis=0)
    if len(series) > 1:
        # The median removes single outliers. With several candidates, the first and last rounds can be added
        # unsmoothed, since an outlier counts only if the others have one in the same round.
        smooth = np.hstack([series[:, :1], smooth, series[:, -1:]])
    logs = np.log(np.abs(smooth))
    low, high = int(logs.mean(axis=0).argmin()), int(logs.mean(axis=0).argmax())
    # Estimate the noise from second differences, which neither a steady slope nor a single step affects much.
    bends = np.abs(np.diff(np.log(np.abs(series)), 2))
    noise = DEVIATIONS_PER_MAD * np.median(bends, axis=1) / math.sqrt(6)
    beyond = logs[:, high] - logs[:, low] > np.maximum(math.log1p(NOTABLE_MOVE), NOISE_LIMIT * noise)
    if beyond.mean() <= 0.5:
        return None
    return float(smooth[shown, min(low, high)]), float(smooth[shown, max(low, high)])
