"""What a run's results say about the space itself: parameters that do nothing, and ranges that end too soon."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import UNDER_WAY, Params, Value
from tuitune.model.conclusions import retired_rows
from tuitune.model.study_order import twins_of
from tuitune.model.table import Table
from tuitune.model.verdict import Verdict

# With only two values, the best is always on an edge.
MIN_VALUES_FOR_EDGE = 3


def without_effect(table: Table) -> list[str]:
    """Returns the parameters that never changed the binary when everything else was equal."""
    tried = ~table.having(UNDER_WAY) & ~table.column("stale") & ~retired_rows(table)
    rows = np.flatnonzero(tried & (table.column("key") != 0))
    if len(np.unique(keys := table.key[rows])) == len(keys):
        return []
    # Hash each point as a sum of random weights, so that leaving out a parameter is one subtraction.
    random = np.random.default_rng(0)

    def weights(codes: NDArray[np.int32], count: int) -> NDArray[np.uint64]:
        by_code: NDArray[np.uint64] = random.integers(2**64, size=count + 1, dtype=np.uint64)
        return by_code[codes[rows]]

    terms = {name: weights(column.codes, len(column.values)) for name, column in table.params.items()}
    points = sum(terms.values(), weights(table.workload, len(table.workloads)))
    found = []
    for name, column in table.params.items():
        _, first, group, sizes = np.unique(
            points - terms[name], return_index=True, return_inverse=True, return_counts=True
        )
        compared = np.unique(column.codes[rows][sizes[group] > 1])
        all_compared = 1 < len(compared) == len(np.unique(column.codes[: table.size][tried]))
        if all_compared and np.array_equal(keys, keys[first][group]):
            found.append(name)
    return found


def on_an_edge(table: Table, verdict: Verdict, parameters: Mapping[str, Sequence[Value]]) -> Params:
    """Returns the best's parameters that are at an end of their range, unless another value did as well."""
    if verdict.best is None:
        return {}
    ranked, values = table.ranked_among(table.rows_of(int(table.workload[verdict.best]))), table.objective()
    as_good = [twins_of(table, row, ranked) for row in (verdict.best, *verdict.tied, *verdict.undecided)]
    equals = np.concatenate([*as_good, ranked[values[ranked] == values[verdict.best]]])
    return {
        name: value
        for name, value in table.params_of(verdict.best).items()
        if value in _open_ends(parameters.get(name, ()))
        and len(np.unique(table.params[name].codes[equals])) == 1 < len(np.unique(table.params[name].codes[ranked]))
    }


def _open_ends(values: Sequence[Value]) -> list[float]:
    if len(values) < MIN_VALUES_FOR_EDGE or isinstance(values[0], str | tuple):
        return []
    listed = [values[0], values[-1]] if isinstance(values, range) else values
    numbers = [value for value in listed if isinstance(value, int | float) and not isinstance(value, bool)]
    if len(numbers) < len(listed):
        return []
    # A count or a size cannot go below 0 or 1, so such a lower end is not open.
    least = min(numbers)
    return [max(numbers)] + [least] * (least != 0 and (least != 1 or isinstance(least, float)))
