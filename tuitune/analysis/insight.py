"""How the parameters affect a run's results: the data for the insight view's charts."""

from dataclasses import dataclass

import numpy as np

from tuitune.model.candidate import FAILED
from tuitune.model.columns import Floats, Mask, Rows
from tuitune.model.objective import Objective
from tuitune.model.table import Table
from tuitune.query.fields import Field, fields_of, with_items

# Averages are taken over a sample this large. Bests are taken over all rows.
MAX_SAMPLED = 50_000
MAX_LEVELS = 16
RISKY_FACTOR = 2.0


@dataclass(frozen=True)
class Levels:
    """A parameter's values in order. If there are too many, neighbouring values share a level."""

    labels: list[str]
    # The level of each row that was passed to `levels_of`, or -1 if the row lacks the parameter.
    of_row: Rows


@dataclass(frozen=True)
class Effect:
    name: str
    # The share of the objective's variation that this parameter explains by itself.
    importance: float
    labels: list[str]
    # The objective's typical value at each level, and the share of failures there.
    typical: Floats
    failed: Floats

    @property
    def risky(self) -> Mask:
        """The levels that fail more often than the average one, and far more often than the safest.

        Some failures at a level are not enough: those that another parameter causes show at every level.
        """
        risky: Mask = self.failed > max(RISKY_FACTOR * self.failed.min(), self.failed.mean())
        return risky


@dataclass(frozen=True)
class HeatMap:
    down: Levels
    across: Levels
    best: Floats
    failed: Rows
    total: Rows


def thinned(rows: Rows, most: int) -> Rows:
    """Returns at most `most` rows, sampled at random because a fixed stride would alias with a grid search."""
    return rows if len(rows) <= most else rows[np.sort(np.random.default_rng(0).integers(0, len(rows), most))]


def varying_parameters(table: Table) -> list[Field]:
    fields = with_items(table).values()
    return [field for field in fields if field.kind == "param" and field.coded and len(field.coded.values) > 1]


def heat_map_axes(table: Table, effects: list[Effect]) -> list[Field]:
    """Returns the possible axes, most important first.

    A tuple is replaced by its items, or it would only be plotted against itself.
    """
    fields = with_items(table)
    split = {effect.name.partition("[")[0] for effect in effects if effect.name not in fields_of(table)}
    return [fields[effect.name] for effect in effects if effect.name not in split]


def levels_of(field: Field, rows: Rows, most: int = MAX_LEVELS) -> Levels:
    assert field.coded is not None
    codes = field.values()[rows]
    present = np.flatnonzero(np.bincount(codes[codes >= 0], minlength=1))
    present = present[np.argsort(field.coded.ranks()[present])]
    groups = np.array_split(present, min(most, len(present))) if len(present) else []
    level_of_code = np.full(len(field.coded.values) + 1, -1)
    for level, group in enumerate(groups):
        level_of_code[group] = level
    labels = [field.format(group[0]) + (f"–{field.format(group[-1])}" if len(group) > 1 else "") for group in groups]
    return Levels(labels, level_of_code[codes])


def best_so_far(table: Table, rows: Rows) -> tuple[Rows, Floats]:
    """Returns the evaluations at which the best improved, counted from 1 in the order proposed, and the new bests."""
    rows = np.sort(rows)
    best = np.fmin.accumulate(table.loss()[rows]) if len(rows) else np.empty(0)
    steps = np.flatnonzero(best < np.concatenate([[np.inf], np.nan_to_num(best[:-1], nan=np.inf)])[: len(best)])
    return steps + 1, table.objective()[rows[steps]]


def effects(table: Table, rows: Rows) -> list[Effect]:
    """Returns each varying parameter's effect on the objective, the most important first."""
    rows = thinned(rows, MAX_SAMPLED)
    values, sound, failed = table.objective()[rows], table.ranked()[rows], table.having(FAILED)[rows]
    # Use a logarithmic scale: times differ by factors, so on a linear scale the slowest few would dominate.
    by_ratio = bool((values[sound] > 0).all())
    scores = np.log(values, where=sound, out=np.zeros(len(rows))) if by_ratio else np.where(sound, values, 0.0)
    found = []
    for field in varying_parameters(table):
        levels = levels_of(field, rows)
        known, count = levels.of_row >= 0, len(levels.labels)
        if count < 2:
            continue
        level, score = levels.of_row[known & sound], scores[known & sound]
        sizes = np.bincount(level, minlength=count)
        with np.errstate(all="ignore"):
            means = np.bincount(level, score, count) / sizes
            failures = np.bincount(levels.of_row[known], failed[known], count) / np.bincount(levels.of_row[known])
            # Adjusted for the number of levels, or a parameter with many would seem to explain noise.
            freedom = len(score) - np.count_nonzero(sizes)
            explained = 1 - ((score - means[level]) ** 2).sum() / freedom / score.var(ddof=1) if freedom > 0 else 0.0
        importance = max(float(explained), 0.0) if np.isfinite(explained) else 0.0
        found.append(Effect(field.name, importance, levels.labels, np.exp(means) if by_ratio else means, failures))
    return sorted(found, key=lambda effect: -effect.importance)


def heat_map(table: Table, rows: Rows, down: Field, across: Field, most: tuple[int, int]) -> HeatMap:
    first, second = levels_of(down, rows, most[0]), levels_of(across, rows, most[1])
    shape = len(first.labels), len(second.labels)
    known = (first.of_row >= 0) & (second.of_row >= 0)
    cells, rows, size = (first.of_row * shape[1] + second.of_row)[known], rows[known], shape[0] * shape[1]
    best = np.full(size, np.nan)
    np.fmin.at(best, cells, table.loss()[rows])
    failed = np.bincount(cells[table.having(FAILED)[rows]], minlength=size)
    total = np.bincount(cells, minlength=size)
    return HeatMap(
        first, second, table.ranked_by.value_of(best).reshape(shape), failed.reshape(shape), total.reshape(shape)
    )


def goodness_of(values: Floats, objective: Objective) -> Floats:
    """Scales the values from 0 for the worst to 1 for the best, logarithmically if all are positive."""
    known = values[np.isfinite(values)]
    if not len(known):
        return values
    with np.errstate(all="ignore"):
        losses = objective.loss(np.log(values) if known.min() > 0 else values)
        best, worst = np.nanmin(losses), np.nanmax(losses)
        goodness: Floats = 1 - (losses - best) / ((worst - best) or 1.0)
    return goodness
