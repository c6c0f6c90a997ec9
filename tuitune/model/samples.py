"""Statistics of one measurement's samples."""

import statistics
from collections.abc import Mapping, Sequence

# The distance between a normal distribution's quartiles, in standard deviations.
QUARTILE_RANGE_IN_DEVIATIONS = 1.349
DEVIATIONS_PER_MAD = 1.4826
OUTLIER_FACTOR = 1.5
STATISTIC_NAMES = ("time_min_s", "time_max_s", "time_mean_s", "time_std_s")
# A time outside this range is a failure code, such as DBL_MAX, or uninitialised memory.
CREDIBLE_TIMES_S = (1e-15, 1e8)
# A larger metric is not a real measurement either. Between this and its inverse, no ratio of two metrics overflows.
MAX_METRIC = 1e100


def credible_metrics(metrics: Mapping[str, float]) -> dict[str, float]:
    """Drops the metrics that are infinite or too large to be real, and rounds those that are too small to 0."""
    kept = {name: value for name, value in metrics.items() if abs(value) <= MAX_METRIC}
    return {name: value if abs(value) * MAX_METRIC >= 1 else 0.0 for name, value in kept.items()}


def incredible_time_s(samples_s: Sequence[float]) -> float | None:
    """Returns a sample that no real call could take, or None. A coarse clock may read 0, but not in most samples."""
    judged = samples_s if samples_s.count(0) * 2 >= len(samples_s) else filter(None, samples_s)
    return next((each for each in judged if not CREDIBLE_TIMES_S[0] <= each <= CREDIBLE_TIMES_S[1]), None)


def spread(samples_s: Sequence[float]) -> float | None:
    """Returns the standard deviation over the median. It uses the quartiles, which one preempted call cannot move."""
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
