"""Parameters that constraints tie together, and the combinations of them that are allowed.

A combination is a row of positions, each an index into one parameter's values.
"""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Value, Workload
from tuitune.model.columns import Floats, Mask
from tuitune.study.expressions import Expression
from tuitune.study.space.bounds import UNKNOWN, Bounds, Boxes, Condition, widened
from tuitune.study.space.permutations import Permutations

Positions: TypeAlias = NDArray[np.int64]

# A box is cut into at most this many parts at a time.
PARTS = 16
CHUNK_ROWS = 1024
# A survey keeps this many positions at each step, which bounds its time and memory.
SURVEY_POSITIONS = 1_000_000
MAX_SURVEY_ROWS = 100_000
# Work is counted in operands, not seconds, so that counts and seeded samples are the same on every machine.
WORK_PER_INTERPRETATION = 200
WORK_PER_NARROWING = 2000
WORK_PER_STEP = 5_000_000
WORK_TO_COUNT = 30_000_000

_condition_for = functools.lru_cache(maxsize=1024)(Condition)


@dataclass(frozen=True)
class Size:
    points: int
    exact: bool = True


@dataclass(frozen=True)
class Survey:
    size: Size
    # Allowed combinations: all of them in order if `complete`, and else a sample.
    rows: Positions
    complete: bool


@dataclass(frozen=True)
class _Step:
    """Splits one parameter's range into `parts` runs of `stride` values each."""

    column: int
    stride: int
    parts: int


def row_hashes(rows: Positions) -> NDArray[np.uint64]:
    """A 64-bit hash of each row, for comparing many rows at once."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T.astype(np.uint64):
        hashes = (hashes + column + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def numbers_of(values: Sequence[Value], positions: Positions) -> Floats:
    """The values at these positions, with NaN for text and tuples."""
    if isinstance(values, range):
        return (values.start + positions * (values.step if len(values) > 1 else 0)).astype(np.float64)
    if isinstance(values, Permutations):
        return np.full(len(positions), np.nan)
    return np.array([np.nan if isinstance(value, str | tuple) else value for value in values], np.float64)[positions]


class Group:
    def __init__(
        self,
        parameters: dict[str, Sequence[Value]],
        constraints: list[Expression],
        workload: Workload,
        given: Positions | None = None,
    ) -> None:
        """`given` lists the allowed combinations of the first parameters, if the study restricts them."""
        self._given = np.zeros((1, 0), np.int64) if given is None else given
        self._width = self._given.shape[1]
        self.parameters = parameters
        self.workload = workload
        self.lengths = np.array([len(values) for values in parameters.values()], np.int64)
        self._conditions = [_condition_for(constraint) for constraint in constraints]
        self._names = list(parameters)
        self._steps = [step for column in range(self._width, len(parameters)) for step in self._steps_for(column)]
        self._listed = {
            name: numbers_of(values, np.arange(len(values)))
            for name, values in parameters.items()
            if not isinstance(values, range | Permutations)
        }
        self._most_rows = min(MAX_SURVEY_ROWS, SURVEY_POSITIONS // max(len(parameters), 1))
        self.work = 0

    def inputs(self) -> str:
        """A cache key of all that decides its combinations. It is text, so that 1, 1.0 and True stay distinct."""
        constraints = [condition.constraint for condition in self._conditions]
        used = {name: value for name, value in self.workload.items() if any(name in each.names for each in constraints)}
        return repr(
            (self.parameters, [each.text for each in constraints], used, hashlib.sha256(self._given.tobytes()).digest())
        )

    def admits(self, rows: Positions) -> Mask:
        """Which rows are allowed. A constraint's error is raised only for a row that no other constraint excludes."""
        boxes = self._boxes(rows, _Step(len(self._names), 1, 1), self._conditions)
        verdicts = [condition.judge(boxes) for condition in self._conditions]
        admitted = self._is_given(rows)
        for false, _ in verdicts:
            admitted &= ~false
        for condition, (_, true) in zip(self._conditions, verdicts, strict=True):
            for row in rows[admitted & ~true][:1].tolist():
                point = {name: self.parameters[name][at] for name, at in zip(self._names, row, strict=True)}
                condition.constraint(self.workload | point)
        return admitted

    def surely_admits(self, rows: Positions) -> Mask:
        """Which rows satisfy every constraint. A row on which a constraint has an error gives False."""
        boxes = self._boxes(rows, _Step(len(self._names), 1, 1), self._conditions)
        holds: Mask = np.logical_and.reduce([condition.judge(boxes)[1] for condition in self._conditions])
        return holds

    def extensions(self, prefix: Sequence[int], columns: int) -> Iterator[Positions]:
        """Yields, in order, the ways to extend `prefix` to `columns` parameters. It must cover those of `given`."""
        start = np.zeros((1, len(self._names)), np.int64)
        start[0, : len(prefix)] = prefix
        for rows in self._descend(start, [step for step in self._steps if len(prefix) <= step.column < columns]):
            yield rows[self.admits(rows)] if columns == len(self._names) else rows[:, :columns]

    def survey(self, rng: np.random.Generator) -> Survey:
        """Splits all boxes step by step, and keeps only a random fraction whenever there are too many.

        Those fractions give an unbiased estimate of the count, which is exact if nothing was left out.
        """
        rows, scale = self._start(), Fraction(1)
        for step in self._steps:
            order = rng.permutation(len(rows))
            parts, used, kept, work_before = [rows[:0]], 0, 0, self.work
            while used < len(rows) and kept < self._most_rows and self.work - work_before < WORK_PER_STEP:
                parts.append(self._narrow(rows[order[used : used + CHUNK_ROWS]], step))
                used, kept = min(used + CHUNK_ROWS, len(rows)), kept + len(parts[-1])
            scale *= Fraction(len(rows), used) if used else 1
            rows = np.concatenate(parts)
        rows = rows[self.admits(rows)]
        if scale == 1:
            return Survey(Size(len(rows)), rows[np.lexsort(rows.T[::-1])] if self._names else rows, True)
        return Survey(Size(round(len(rows) * scale), exact=False), rng.permutation(rows), False)

    def walk(self) -> Survey:
        """Counts the combinations in order. If that takes too long, the size is just the number found so far."""
        total, most_work, exact = 0, self.work + WORK_TO_COUNT, True
        first = []
        for rows in self._descend(self._start(), self._steps):
            if total <= self._most_rows:
                first.append(rows[self.admits(rows)] if len(rows) else rows)
            total += len(rows)
            if self.work > most_work:
                exact = False
                break
        return Survey(Size(total, exact), np.concatenate(first), exact and total <= self._most_rows)

    def _start(self) -> Positions:
        rows = np.pad(self._given, ((0, 0), (0, len(self._names) - self._width)))
        if not self._width:
            return rows
        rows = np.unique(rows, axis=0)
        boxes = self._boxes(rows, _Step(self._width - 1, 1, 1), self._conditions)
        possible = np.ones(len(rows), np.bool_)
        for condition in self._conditions:
            possible &= ~condition.judge(boxes)[0]
        return rows[possible]

    @functools.cached_property
    def _given_hashes(self) -> NDArray[np.uint64]:
        return row_hashes(self._given)

    def _is_given(self, rows: Positions) -> Mask:
        if not self._width:
            return np.ones(len(rows), np.bool_)
        return np.isin(row_hashes(rows[:, : self._width]), self._given_hashes)

    def _descend(self, start: Positions, steps: list[_Step]) -> Iterator[Positions]:
        """A depth-first search. It yields after every step, often no rows, so that the caller can give up."""
        stack = [(start, 0)]
        while stack:
            rows, depth = stack.pop()
            if depth < len(steps):
                rows = self._narrow(rows, steps[depth])
                starts = reversed(range(0, len(rows), CHUNK_ROWS))
                stack += [(rows[first : first + CHUNK_ROWS], depth + 1) for first in starts]
            yield rows if depth == len(steps) else rows[:0]

    def _steps_for(self, column: int) -> Iterator[_Step]:
        if isinstance(values := self.parameters[self._names[column]], Permutations):
            # Fix one place at a time, so that a constraint on the first items prunes every order that starts with them.
            count = len(values.items)
            yield from (_Step(column, stride, count - place) for place, stride in enumerate(values.strides[:-1]))
            return
        length, stride = int(self.lengths[column]), 1
        while stride * PARTS < length:
            stride *= PARTS
        yield _Step(column, stride, -(-length // stride))
        while stride := stride // PARTS:
            yield _Step(column, stride, PARTS)

    def _narrow(self, rows: Positions, step: _Step) -> Positions:
        offsets = np.tile(np.arange(step.parts) * step.stride, len(rows))
        rows = np.repeat(rows, step.parts, axis=0)
        rows[:, step.column] += offsets
        possible = rows[:, step.column] < self.lengths[step.column]
        if not possible.all():
            rows, possible = rows[possible], possible[possible]
        conditions = [each for each in self._conditions if self._names[step.column] in each.constraint.names]
        boxes = self._boxes(rows, step, conditions)
        for condition in conditions:
            possible &= ~condition.judge(boxes)[0]
        cost = 1 + sum(condition.cost for condition in conditions)
        self.work += WORK_PER_NARROWING + len(rows) * cost + boxes.interpreted * WORK_PER_INTERPRETATION
        return rows.compress(possible, axis=0)

    def _boxes(self, rows: Positions, step: _Step, conditions: list[Condition]) -> Boxes:
        boxes = Boxes(len(rows), self.workload)
        needed = {name for condition in conditions for name in condition.constraint.names}
        for column, name in enumerate(self._names):
            if name not in needed:
                continue
            if column > step.column:
                boxes.bounds[name] = self._bounds(name, np.zeros(1, np.int64), int(self.lengths[column]))
                continue
            stride = step.stride if column == step.column else 1
            boxes.bounds[name] = self._bounds(name, rows[:, column], stride)
            if isinstance(values := self.parameters[name], Permutations):
                known = values.strides.index(stride) + 1 if stride > 1 else len(values.items)
                boxes.starts[name] = values.items, values.orders_at(rows[:, column])[:, :known]
            if stride == 1:
                boxes.settled[name] = self.parameters[name], rows[:, column]
        return boxes

    def _bounds(self, name: str, first: Positions, stride: int) -> Bounds:
        values, listed = self.parameters[name], self._listed.get(name)
        if isinstance(values, Permutations):
            return UNKNOWN
        if stride == 1:
            numbers = numbers_of(values, first) if listed is None else listed[first]
            return widened(numbers, numbers)
        if listed is None:
            ends = numbers_of(values, first), numbers_of(values, np.minimum(first + stride, len(values)) - 1)
            return widened(np.minimum(*ends), np.maximum(*ends))
        starts, stretch = np.arange(0, len(listed), stride), first // stride
        return widened(np.minimum.reduceat(listed, starts)[stretch], np.maximum.reduceat(listed, starts)[stretch])
