"""Which metrics correlate with the objective, and which are only derived from the time."""

import re

import numpy as np

from tuitune.model.columns import Floats, Rows
from tuitune.model.samples import STATISTIC_NAMES
from tuitune.model.table import Table

MIN_ROWS = 5
MAX_ROWS = 5000
# A weaker rank correlation is not worth naming.
MIN_CORRELATION = 0.5
# In standard errors, which are about 1 / sqrt(rows - 1).
MIN_SIGNIFICANCE = 1.9
# Files round their numbers, so a metric that was computed from the time matches it only within this fraction.
ROUNDING = 0.02


def restates_time(table: Table, name: str, rows: Rows) -> bool:
    """Whether a metric is derived from the time, as GFLOP/s is.

    `rows` belong to one workload. Another tool's results record no formulas, so this also tests whether the values are
    proportional to the time or to its inverse.
    """
    derived, pending, seen = table.facts.about.derived, [name], set()
    while pending:
        if (each := pending.pop()) == "time_s" or each in STATISTIC_NAMES:
            return True
        seen.add(each)
        pending += set(re.findall(r"\w+", derived.get(each, ""))) - seen
    if name in table.facts.profile_metrics:
        return False
    values, times_s = table.numbers(name)[rows[:MAX_ROWS]], table.numbers("time_s")[rows[:MAX_ROWS]]
    known = (values > 0) & (times_s > 0)
    if np.count_nonzero(known) < 2:
        return False
    logs, time_logs = np.log(values[known]), np.log(times_s[known])
    return bool(min(np.ptp(logs + time_logs), np.ptp(logs - time_logs)) < min(ROUNDING, np.ptp(time_logs) / 4))


def own_metrics(table: Table, rows: Rows) -> list[str]:
    """Returns the metrics that do not merely restate the objective."""
    objective = table.facts.about.objective
    is_timed = restates_time(table, objective, rows)
    return [name for name in table.metrics if name != objective and not (is_timed and restates_time(table, name, rows))]


def followers(table: Table, rows: Rows) -> list[tuple[str, float, int]]:
    """Returns each correlated metric, its rank correlation with the objective and its row count, strongest first."""
    rows = rows[:: len(rows) // MAX_ROWS + 1]
    objective, found = table.objective()[rows], []
    for name in own_metrics(table, rows):
        values = table.numbers(name)[rows]
        known = np.isfinite(values) & np.isfinite(objective)
        if (count := int(np.count_nonzero(known))) >= MIN_ROWS and np.ptp(values[known]) and np.ptp(objective[known]):
            correlation = float(np.corrcoef(_ranks(values[known]), _ranks(objective[known]))[0, 1])
            if abs(correlation) >= max(MIN_CORRELATION, MIN_SIGNIFICANCE / (count - 1) ** 0.5):
                found.append((name, correlation, count))
    return sorted(found, key=lambda each: -abs(each[1]))


def _ranks(values: Floats) -> Floats:
    """Returns the values' ranks. Equal values get their average rank."""
    _, groups, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: Floats = (np.cumsum(counts) - counts / 2)[groups]
    return ranks
