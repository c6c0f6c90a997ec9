"""The study's order of candidates. It settles a choice among equals the same way in every run."""

import numpy as np

from tuitune.model.columns import Rows
from tuitune.model.table import Table


def in_study_order(table: Table, rows: Rows) -> Rows:
    """As a grid would try them, whatever the search did. By their ids, in a run that records no order."""
    about = table.facts.about
    if about.value_orders is None or len(rows) < 2:
        return np.sort(rows)
    places = [rows]
    for name in reversed(about.parameters):
        column = table.params[name]
        if listed := about.value_orders.get(name):
            place_of = {value: place for place, value in enumerate(listed)}
            by_code = np.array([*(place_of.get(value, len(listed)) for value in column.values), len(listed)])
        else:
            by_code = column.ranks()
        places.append(by_code[column.codes[rows]])
    ordered: Rows = rows[np.lexsort(places)]
    return ordered


def twins_of(table: Table, row: int, ranked: Rows) -> Rows:
    """Those of the `ranked` rows for which this one's finals speak: itself, and the others with its binary."""
    if not table.key[row]:
        return np.array([row])
    twins: Rows = ranked[table.key[ranked] == table.key[row]]
    if table.facts.about.objective != "time_s":
        # A metric may come from the build, or from the parameters themselves.
        twins = twins[table.objective()[twins] == table.objective()[row]]
    return twins if len(twins) else np.array([row])


def first_twin(table: Table, row: int, ranked: Rows) -> int:
    """The name for a binary, whichever of its rows happened to be built first."""
    if table.facts.about.value_orders is None:
        return row
    return int(in_study_order(table, twins_of(table, row, ranked))[0])
