"""Turning losses into scores that a model can fit, and computing a prediction's expected improvement."""

from statistics import NormalDist

import numpy as np

from tuitune.model.columns import Floats, Rows

# The most results that a model is fitted to. The cost of a fit is cubic in this.
MAX_FITTED = 224

# Tables of the normal distribution, so that we need not depend on scipy.
_NORMAL = NormalDist()
_LEVELS = np.linspace(-5, 5, 501)
_SHARES = np.array([_NORMAL.cdf(level) for level in _LEVELS])
_GAINS = _LEVELS * _SHARES + np.array([_NORMAL.pdf(level) for level in _LEVELS])


def normal_scores(losses: Floats) -> Floats:
    """Turns losses into normal scores of their ranks, where higher is better.

    Ranks make the model independent of the objective's unit, sign and outliers. Ties share a rank, and failures, whose
    loss is infinite, come last.
    """
    _, groups, counts = np.unique(losses, return_inverse=True, return_counts=True)
    shares = (np.cumsum(counts) - counts / 2) / len(losses)
    scores: Floats = -np.interp(shares, _SHARES, _LEVELS)[groups]
    return scores


def log_expected_gain(means: Floats, deviations: Floats, best: float) -> Floats:
    gaps = (means - best) / deviations
    # Below the table, the gain falls off like the normal density. Above it, the gain equals the gap.
    below = (_LEVELS[0] ** 2 - np.minimum(gaps, _LEVELS[0]) ** 2) / 2
    logs: Floats = np.log(deviations * np.maximum(np.interp(gaps, _LEVELS, _GAINS), gaps)) + below
    return logs


def worth_fitting(scores: Floats, rng: np.random.Generator) -> Rows:
    """Picks at most MAX_FITTED results to fit: the best, the latest, and a random sample of the others."""
    if len(scores) <= MAX_FITTED:
        return np.arange(len(scores))
    priority = rng.random(len(scores))
    priority[-MAX_FITTED // 4 :] = 1
    priority[np.argpartition(-scores, MAX_FITTED // 2)[: MAX_FITTED // 2]] = 2
    return np.argpartition(-priority, MAX_FITTED)[:MAX_FITTED]
