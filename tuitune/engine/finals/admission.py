"""Choosing a workload's finalists, and deciding whether the outcome of earlier finals is still valid."""

import numpy as np

from tuitune.engine.finals.starved import starved_in_sweep
from tuitune.engine.sweep.drift import drift_of
from tuitune.model import race
from tuitune.model.columns import Floats, Mask, Rows
from tuitune.model.cost import COSTLY_CALL_S
from tuitune.model.devices import device_scales, levelled_loss_in, uncompared
from tuitune.model.drift import NOTABLE_MOVE
from tuitune.model.study_order import first_twin, in_study_order, twins_of
from tuitune.model.table import Table
from tuitune.model.verdict import Limits, Outcome

# Finals with at least this many places give the last one to the near-equal candidate that is first in study order.
MIN_PLACES_TO_SPARE = 8
# If all candidates are equally good, the sweep's values spread about this many times as widely as the finalists'.
EQUALS_SPREAD = 4.0


def finalists_of(table: Table, workload: int, most: int) -> list[int]:
    """Returns the rows to race: the leaders of the sweep, and the baseline."""
    ranked, loss = levelled_loss_in(table, workload)
    rows = ranked
    # Drop duplicates, so that a binary does not race against itself.
    originals = np.where(table.duplicate_of[rows] < 0, rows, table.duplicate_of[rows])
    rows = rows[(originals == rows) | ~np.isin(originals, ranked) | (loss[originals] != loss[rows])]
    if table.facts.about.objective == "time_s":
        # A binary also has two measurements if the user re-ran a duplicate. Keep one row for each binary.
        _, firsts = np.unique(table.key[rows], return_index=True)
        rows = rows[(table.key[rows] == 0) | np.isin(np.arange(len(rows)), firsts)]
    drift, apart = drift_of(table, workload), uncompared(table, workload, rows)
    compared = np.setdiff1d(rows, apart)
    finalists = race.admit(compared, loss[compared], most, drift, is_costly(table, compared))
    if len(finalists) == most >= MIN_PLACES_TO_SPARE:
        first = _first_of_the_crowd(table, ranked, rows, loss, finalists)
        finalists[-1] = finalists[-1] if first in finalists else first
    scales = device_scales(table, workload).values()
    are_unlike = bool(scales) and max(scales) / min(scales) - 1 > NOTABLE_MOVE
    for code in np.unique(table.devices.codes[rows if are_unlike else apart]):
        # Devices of different speed may favour different candidates, so each device sends its best row. A device that
        # no probe links to the others sends all of its leaders.
        own = rows[table.devices.codes[rows] == code]
        finalists += race.admit(own, loss[own], most if own[0] in apart else 1, drift)
    starved = starved_in_sweep(table, rows)
    finalists += starved[np.argsort(loss[starved], kind="stable")[:most]].tolist()
    baseline = racing_baseline(table, workload)
    return list(dict.fromkeys(finalists + ([] if baseline is None else [baseline])))


def is_costly(table: Table, rows: Rows) -> Mask:
    """Marks the rows with long calls. Self-reported times do not count, since they may not reflect the job's cost."""
    costly: Mask = (table.time_s[rows] > COSTLY_CALL_S) & ~table.reported_time[rows]
    return costly


def _first_of_the_crowd(table: Table, ranked: Rows, entrants: Rows, loss: Floats, admitted: list[int]) -> int:
    """Of the rows that are about as good as the admitted ones, returns the first in study order.

    A tie should name that row. With more equal rows than places, luck would otherwise decide whether it races at all.
    """
    best, last = loss[admitted[0]], loss[admitted[-1]]
    reach = min(EQUALS_SPREAD * (last - best), race.ADMISSION_WINDOW * abs(best))
    first = int(in_study_order(table, ranked[loss[ranked] <= max(best + reach, last)])[0])
    # A duplicate of it may be the row that races.
    return int(next(iter(np.intersect1d(twins_of(table, first, ranked), entrants)), first))


def in_order_of_choice(table: Table, workload: int, finalists: list[int]) -> list[int]:
    """Sorts the finalists in study order, where each binary is placed by the earliest row that has it."""
    ranked = table.ranked_among(table.rows_of(workload))
    names = {row: first_twin(table, row, ranked) for row in finalists}
    order = in_study_order(table, np.array(list(names.values()))).tolist()
    return sorted(finalists, key=lambda row: order.index(names[row]))


def racing_baseline(table: Table, workload: int) -> int | None:
    """Returns the row that races for the baseline: the baseline itself, or the row that it duplicates."""
    if (baseline := table.baseline_of(workload)) is None or not table.is_ranked(baseline):
        return None
    original = table.original_of(baseline)
    return original if table.objective()[original] == table.objective()[baseline] else baseline


def standing_outcome(table: Table, workload: int, limits: Limits) -> Outcome | None:
    """Returns the latest outcome of the finals that no later re-run, new row or edit could change, if there is one."""
    facts, is_ranked = table.facts, table.is_ranked
    for outcome in [facts.outcomes.get(workload), *reversed(facts.earlier_outcomes.get(workload, []))]:
        if (
            outcome is not None
            and not outcome.is_outgrown_by(limits)
            and is_ranked(outcome.best)
            and all(is_ranked(row) and table.measurement[row] == number for row, number in outcome.finalists.items())
            and set(finalists_of(table, workload, outcome.admitted)) <= outcome.finalists.keys()
        ):
            return outcome
    return None
