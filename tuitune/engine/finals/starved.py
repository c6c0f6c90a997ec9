"""Finding multi-threaded candidates that may have lost only because other processes were using their cores."""

import collections
import statistics

import numpy as np

from tuitune.model.columns import Rows
from tuitune.model.table import Table
from tuitune.model.verdict import Outcome
from tuitune.workers.child.messages import STARVED_METRIC
from tuitune.workers.jobs import Result


def starved_in_sweep(table: Table, rows: Rows) -> Rows:
    """Returns the rows that might have been the fastest if their threads had not waited for cores."""
    if STARVED_METRIC not in table.metrics or not len(rows):
        return rows[:0]
    times_s = table.time_s[rows]
    might_lead: Rows = rows[times_s * (1 - table.metrics[STARVED_METRIC][rows]) < np.fmin.reduce(times_s)]
    return might_lead


class Starvation:
    """Tracks how long the finalists of one race waited for cores."""

    def __init__(self) -> None:
        self._times_s: dict[int, list[float]] = collections.defaultdict(list)
        self._unhindered_s: dict[int, list[float]] = collections.defaultdict(list)

    def note(self, row: int, measured: Result) -> None:
        if measured.samples_s:
            time_s = statistics.median(measured.samples_s)
            self._times_s[row].append(time_s)
            self._unhindered_s[row].append(time_s * (1 - measured.metrics.get(STARVED_METRIC, 0.0)))

    def doubt(self, outcome: Outcome) -> list[int]:
        """Returns the finalists that might have beaten the best without their waits.

        They are added to the outcome as tied or undecided.
        """
        if outcome.best not in self._times_s:
            return []
        best_s = statistics.median(self._times_s[outcome.best])
        doubted = [
            row
            for row, times_s in self._times_s.items()
            if statistics.median(self._unhindered_s[row]) < best_s < statistics.median(times_s)
        ]
        rivals = outcome.undecided if outcome.kind == "baseline" else outcome.tied
        rivals += [row for row in doubted if row not in rivals]
        if doubted and outcome.kind == "winner":
            outcome.kind = "tie"
        return doubted
