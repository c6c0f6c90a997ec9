"""Study order: the order in which a grid tries the candidates. It breaks ties the same way in every run."""

import numpy as np

from tuitune.model.columns import Rows
from tuitune.model.table import Table


def in_study_order(table: Table, rows: Rows) -> Rows:
    """Sorts rows into study order, whatever order the search tried. If the run records no order, they sort by id."""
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
    """Returns the `ranked` rows that this row's finals result applies to: itself, and the others with its binary."""
    if not table.key[row]:
        return np.array([row])
    twins: Rows = ranked[table.key[ranked] == table.key[row]]
    if table.facts.about.objective != "time_s":
        # Rows with the same binary can differ in a metric that comes from the build or from the parameters.
        twins = twins[table.objective()[twins] == table.objective()[row]]
    return twins if len(twins) else np.array([row])


def first_twin(table: Table, row: int, ranked: Rows) -> int:
    """Returns the row to report for this row's binary: its first in study order, whichever was built first."""
    if table.facts.about.value_orders is None:
        return row
    return int(in_study_order(table, twins_of(table, row, ranked))[0])
