"""A run's best rows."""

import numpy as np

from tuitune.model.candidate import Direction
from tuitune.model.columns import Rows
from tuitune.model.conclusions import pareto_front, rows_by_workload, verdicts
from tuitune.model.devices import levelled_loss
from tuitune.model.errors import InputError, suggest
from tuitune.model.objective import Objective
from tuitune.model.table import Table
from tuitune.query.fields import Field, field_names, find_field, objective_name

_HIGHER_IS_BETTER = (
    "flop",
    "per_s",
    "/s",
    "throughput",
    "bandwidth",
    "mfu",
    "mbu",
    "score",
    "speedup",
    "gbps",
)


def leaders(table: Table, rows: Rows, count: int) -> list[int]:
    """The best `count` of each workload among `rows`: the finals' order first, and each binary once."""
    loss, chosen = levelled_loss(table), np.zeros(table.size, np.bool_)
    chosen[rows] = True
    chosen &= np.isfinite(loss)
    found: list[int] = []
    for verdict, own in zip(verdicts(table, most_unresolved=1), rows_by_workload(table), strict=True):
        own = own[chosen[own]]
        originals = table.duplicate_of[own]
        own = own[(originals < 0) | ~chosen[originals] | (loss[originals] != loss[own])]
        first = [row for row in (verdict.best, *verdict.tied) if row is not None and chosen[row]]
        found += list(dict.fromkeys([*first, *own[np.argsort(loss[own], kind="stable")][:count].tolist()]))[:count]
    return found


def direction_of(table: Table, field: Field) -> Direction:
    """The objective's is known. Any other's is guessed from its name, and every display says which."""
    if field.name == objective_name(table):
        return table.ranked_by.direction
    return "max" if any(word in field.name.lower() for word in _HIGHER_IS_BETTER) else "min"


def metric_with_direction(table: Table, written: str) -> tuple[Field, Direction]:
    """From `NAME`, `min:NAME` or `max:NAME`."""
    prefix, _, rest = written.partition(":")
    name = rest if prefix in ("min", "max") else written
    if (field := find_field(table, name)) is None:
        raise InputError(f"the run has no metric '{name}'. {suggest(name, field_names(table))}")
    return field, "min" if prefix == "min" else "max" if prefix == "max" else direction_of(table, field)


def front_of(table: Table, rows: Rows, first: tuple[Field, Direction], second: tuple[Field, Direction]) -> Rows:
    """The Pareto front among the sound `rows`, of each workload in turn."""
    losses = [Objective(field.name, direction).loss(field.numbers()) for field, direction in (first, second)]
    chosen = np.zeros(table.size, np.bool_)
    chosen[rows] = table.ranked()[rows]
    groups = [own[chosen[own]] for own in rows_by_workload(table)]
    return np.concatenate([rows[:0], *(own[pareto_front(losses[0][own], losses[1][own])] for own in groups)])
