"""Telling a machine that changes its speed from measurements that are merely noisy."""

import math

import numpy as np

from tuitune.model.columns import Floats
from tuitune.model.samples import DEVIATIONS_PER_MAD

# A smaller move, as a share, is not worth a word.
NOTABLE_MOVE = 0.1
# In deviations of one measurement.
NOISE_LIMIT = 4.0


def shared_move(series: Floats, shown: int) -> tuple[float, float] | None:
    """The values of row `shown` before and after a notable move that most rows made, each beyond its own noise.

    A row is one candidate's values, round by round.
    """
    if series.shape[1] < 3 or not (np.all(series > 0) or np.all(series < 0)):
        return None
    smooth = np.median([series[:, :-2], series[:, 1:-1], series[:, 2:]], axis=0)
    if len(series) > 1:
        # One odd value is no drift, unless the others' values in that round are odd too.
        smooth = np.hstack([series[:, :1], smooth, series[:, -1:]])
    logs = np.log(np.abs(smooth))
    low, high = int(logs.mean(axis=0).argmin()), int(logs.mean(axis=0).argmax())
    # A steady slope and a single step both leave most second differences at the size of the noise.
    bends = np.abs(np.diff(np.log(np.abs(series)), 2))
    noise = DEVIATIONS_PER_MAD * np.median(bends, axis=1) / math.sqrt(6)
    beyond = logs[:, high] - logs[:, low] > np.maximum(math.log1p(NOTABLE_MOVE), NOISE_LIMIT * noise)
    if beyond.mean() <= 0.5:
        return None
    return float(smooth[shown, min(low, high)]), float(smooth[shown, max(low, high)])
