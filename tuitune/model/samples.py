"""Statistics of one measurement's samples."""

import statistics
from collections.abc import Sequence

# The distance between a normal distribution's quartiles, in standard deviations.
QUARTILE_RANGE_IN_DEVIATIONS = 1.349
DEVIATIONS_PER_MAD = 1.4826
OUTLIER_FACTOR = 1.5
STATISTIC_NAMES = ("time_min_s", "time_max_s", "time_mean_s", "time_std_s")


def spread(samples_s: Sequence[float]) -> float | None:
    """The deviation over the median, from the quartiles, so that one preempted call does not move it."""
    if len(samples_s) < 2:
        return None
    lower, median, upper = statistics.quantiles(samples_s, n=4, method="inclusive")
    return round((upper - lower) / QUARTILE_RANGE_IN_DEVIATIONS / median, 5) if median > 0 else None


def summary(samples_s: Sequence[float]) -> dict[str, float]:
    if not samples_s:
        return {}
    mean = statistics.fmean(samples_s)
    deviation = (sum((sample - mean) ** 2 for sample in samples_s) / max(len(samples_s) - 1, 1)) ** 0.5
    figures = (min(samples_s), max(samples_s), mean, deviation)
    return dict(zip(STATISTIC_NAMES, figures, strict=True))


def outlier_share(samples_s: Sequence[float]) -> float:
    limit = OUTLIER_FACTOR * statistics.median(samples_s)
    return sum(sample > limit for sample in samples_s) / len(samples_s)
