"""Who is in a workload's finals, and whether earlier finals still speak for them."""

import statistics

import numpy as np

from tuitune.engine.sweep.drift import device_levels, drift_of
from tuitune.model import race
from tuitune.model.table import Table
from tuitune.model.verdict import Outcome


def finalists_of(table: Table, workload: int, most: int) -> list[int]:
    """The leaders of the sweep, the best first, and the baseline."""
    loss = table.loss()
    rows = np.flatnonzero(np.isfinite(loss) & (table.column("workload") == workload))
    # A binary does not race itself.
    originals = np.where(table.duplicate_of[rows] < 0, rows, table.duplicate_of[rows])
    rows = rows[(originals == rows) | (loss[originals] != loss[rows])]
    if table.facts.about.objective == "time_s":
        # Nor does one that was measured twice, because the user re-ran a duplicate.
        _, firsts = np.unique(table.key[rows], return_index=True)
        rows = rows[(table.key[rows] == 0) | np.isin(np.arange(len(rows)), firsts)]
    if len(levels := device_levels(table, workload)) > 1:
        typical = statistics.median(levels.values())
        slowness = np.array([levels.get(name, typical) / typical for name in table.devices.values] + [1.0])
        loss = loss / slowness[table.devices.codes[: table.size]] ** np.sign(loss)
    finalists = race.admit(rows, loss[rows], most, drift_of(table, workload))
    baseline = racing_baseline(table, workload)
    return finalists + ([baseline] if baseline is not None and baseline not in finalists else [])


def racing_baseline(table: Table, workload: int) -> int | None:
    """The row that stands for the baseline: its own, or the one that it duplicates."""
    if (baseline := table.baseline_of(workload)) is None or not table.ranked()[baseline]:
        return None
    original = table.original_of(baseline)
    return original if table.objective()[original] == table.objective()[baseline] else baseline


def standing_outcome(table: Table, workload: int) -> Outcome | None:
    """The latest outcome that nothing re-run, added or edited since could change."""
    facts, ranked = table.facts, table.ranked()
    for outcome in [facts.outcomes.get(workload), *reversed(facts.earlier_outcomes.get(workload, []))]:
        if (
            outcome is not None
            and ranked[outcome.best]
            and all(ranked[row] and table.measurement[row] == number for row, number in outcome.finalists.items())
            and set(finalists_of(table, workload, outcome.admitted)) <= outcome.finalists.keys()
        ):
            return outcome
    return None
