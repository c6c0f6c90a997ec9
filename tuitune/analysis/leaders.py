"""A run's best rows."""

import re

import numpy as np

from tuitune.model.candidate import Direction
from tuitune.model.columns import Mask, Rows
from tuitune.model.conclusions import pareto_front, rows_by_workload, verdicts
from tuitune.model.devices import levelled_loss
from tuitune.model.errors import InputError, suggest
from tuitune.model.objective import Objective, certain_direction
from tuitune.model.table import Table
from tuitune.model.vote import vote_of
from tuitune.query.fields import Field, field_names, find_field, objective_name

_HIGHER_IS_BETTER = re.compile(r"flop|(per_|/|b_)s(ec)?$|throughput|bandwidth|mfu|mbu|speedup|gbps")
_LOWER_IS_BETTER = re.compile(r"(watts?|power|bytes|size|memory|[kmg]b|error|misses|spills?|regs|instructions)$")


def leaders(table: Table, rows: Rows, count: int) -> list[int]:
    """Returns each workload's best `count` of `rows`, one for each binary. The finals' best and its ties come first."""
    loss, chosen = levelled_loss(table), _sound_among(table, rows)
    chosen &= np.isfinite(loss)
    found: list[int] = []
    for verdict, own in zip(verdicts(table, most_unresolved=1), rows_by_workload(table), strict=True):
        own = own[chosen[own]]
        originals = table.duplicate_of[own]
        own = own[(originals < 0) | ~chosen[originals] | (loss[originals] != loss[own])]
        first = [row for row in (verdict.best, *verdict.tied) if row is not None and chosen[row]]
        found += list(dict.fromkeys([*first, *own[np.argsort(loss[own], kind="stable")][:count].tolist()]))[:count]
    return found


def _sound_among(table: Table, rows: Rows) -> Mask:
    """Returns a mask of the ranked rows among `rows`, except those whose outputs are disputed."""
    sound = np.zeros(table.size, np.bool_)
    sound[rows] = table.ranked()[rows]
    for own in rows_by_workload(table):
        sound[vote_of(table, own).doubted] = False
    return sound


def direction_of(table: Table, field: Field) -> Direction:
    """Returns which direction is better, defaulting to "min". The guess is safe for a plot, whose title shows it."""
    return _known_direction(table, field) or "min"


def _known_direction(table: Table, field: Field) -> Direction | None:
    if field.name == objective_name(table):
        return table.ranked_by.direction
    higher, lower = (bool(words.search(field.name.lower())) for words in (_HIGHER_IS_BETTER, _LOWER_IS_BETTER))
    return certain_direction(field.name) or (None if higher == lower else "max" if higher else "min")


def metric_with_direction(table: Table, written: str) -> tuple[Field, Direction]:
    """Parses `NAME`, `min:NAME` or `max:NAME`."""
    prefix, _, rest = written.partition(":")
    name = rest if prefix in ("min", "max") else written
    if (field := find_field(table, name)) is None:
        raise InputError(f"the run has no metric '{name}'. {suggest(name, field_names(table))}")
    direction: Direction | None = (
        "min" if prefix == "min" else "max" if prefix == "max" else _known_direction(table, field)
    )
    if direction is None:
        raise InputError(f"nothing says whether a higher '{name}' is better. Write 'max:{name}' or 'min:{name}'.")
    return field, direction


def front_of(table: Table, rows: Rows, first: tuple[Field, Direction], second: tuple[Field, Direction]) -> Rows:
    """The Pareto front among the sound `rows`, of each workload in turn."""
    losses = [Objective(field.name, direction).loss(field.numbers()) for field, direction in (first, second)]
    chosen = _sound_among(table, rows)
    groups = [own[chosen[own]] for own in rows_by_workload(table)]
    return np.concatenate([rows[:0], *(own[pareto_front(losses[0][own], losses[1][own])] for own in groups)])
