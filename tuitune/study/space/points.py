"""One workload's space: the points that its constraints allow. A huge one is never listed."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np

from tuitune.model.candidate import Params, Value, Workload
from tuitune.model.columns import Mask
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression
from tuitune.study.space.conditions import Conditional, with_inactive_reset
from tuitune.study.space.groups import Group, Positions, Size, row_hashes
from tuitune.study.space.parts import Part
from tuitune.study.space.permutations import Permutations

__all__ = ["Positions", "Size", "Space", "row_hashes"]

# `walk` yields None after this much work without finding a point, which takes a second or two.
WORK_TO_FIND = 50_000_000
# How many values of one parameter, and how many changes of two at once, a neighbourhood tries.
NEIGHBOUR_VALUES = 32
NEIGHBOUR_PAIRS = 128
NEAR_PERMUTATIONS = 96
MAX_SINGLE_CHANGES = 256
# If those changes hardly ever move a part (it is "stiff"), its nearest known combinations are used instead.
NEAREST_COMBINATIONS = 16
MAX_STIFF_PARTS = 4


class Space:
    """A point is `Params`, or a row of positions in the parameters' values where many are handled at once.

    `given` lists the allowed combinations of the first parameters: a study's `configs`, or a recording's rows.
    """

    def __init__(
        self,
        parameters: dict[str, Sequence[Value]],
        constraints: list[Expression],
        workload: Workload,
        given: Positions | None = None,
        conditionals: Sequence[Conditional] = (),
    ) -> None:
        self.parameters = parameters
        self.constraints = constraints
        self.workload = workload
        self.given = given
        self.conditionals = conditionals
        self.lengths = np.array([len(values) for values in parameters.values()], np.int64)

    def allows(self, params: Params) -> bool:
        """Whether the constraints hold, even for values that the study does not list.

        One constraint may guard another, in any order: an error counts only if none is false.
        """
        names, errors = {**self.workload, **params}, []
        for constraint in self.constraints:
            try:
                if not constraint(names):
                    return False
            except StudyError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return True

    def with_inactive_reset(self, params: Params) -> Params:
        return with_inactive_reset(params, self.conditionals, [self.workload])

    def lists(self, params: Params) -> bool:
        """Whether each value is one that the study gives, whatever the constraints say."""
        return self.positions_of(params) is not None

    def __contains__(self, params: Params) -> bool:
        if (row := self.positions_of(params)) is None:
            return False
        if self.given is not None:
            return bool(self.admits(np.array([row]))[0])
        return self.with_inactive_reset(params) == params and self.allows(params)

    def __iter__(self) -> Iterator[Params]:
        """In the study's order: `configs` as they are listed, and the last parameter changing fastest."""
        return (params for params in self.walk() if params is not None)

    def walk(self) -> Iterator[Params | None]:
        """Like iteration, but yields None after each long search without a point, so that the caller can give up."""
        if self.size == Size(0):
            return
        part_of = {column: part for part in self._parts for column in part.columns}
        starts = self._starts()
        columns = range(starts.shape[1], len(self.lengths))
        runs = [(part, len(list(run))) for part, run in itertools.groupby(columns, part_of.get)]
        stuck_at = None
        for row in itertools.chain.from_iterable(self._continue(start, runs) for start in starts.tolist()):
            if row is not None:
                stuck_at = None
                yield self.params_at(row)
            elif stuck_at is None:
                stuck_at = self._work() + WORK_TO_FIND
            elif self._work() > stuck_at:
                stuck_at = None
                yield None

    @cached_property
    def size(self) -> Size:
        sizes = [part.survey.size for part in self._parts]
        if Size(0) in sizes:
            return Size(0)
        free = math.prod(self.lengths[self._free_columns].tolist())
        return Size(free * math.prod(size.points for size in sizes), all(size.exact for size in sizes))

    def size_under(self, constraints: list[Expression]) -> Size | None:
        """The size under these constraints instead. None if one has an error without the others to guard it."""
        try:
            return Space(self.parameters, constraints, self.workload, self.given, self.conditionals).size
        except StudyError:
            return None

    def position_of(self, name: str, value: Value) -> int | None:
        values = self.parameters[name]
        if isinstance(values, Permutations):
            return values.position_of(value)
        if not isinstance(values, range):
            return self._positions[name].get(value)
        # 2.0 equals 2 here, as it does in a list and in `point_key`.
        if isinstance(value, int | float) and value % 1 == 0 and int(value) in values:
            return values.index(int(value))
        return None

    def positions_of(self, params: Params) -> list[int] | None:
        """None unless the study lists every value."""
        if params.keys() != self.parameters.keys():
            return None
        row = [self.position_of(name, params[name]) for name in self.parameters]
        return None if None in row else cast(list[int], row)

    def params_at(self, row: Sequence[int]) -> Params:
        return {name: values[at] for (name, values), at in zip(self.parameters.items(), row, strict=True)}

    def admits(self, rows: Positions) -> Mask:
        admitted = np.ones(len(rows), np.bool_)
        for part in self._parts:
            admitted[admitted] = part.admits(rows[:, part.columns][admitted])
        return admitted

    def sample(self, rng: np.random.Generator, count: int, *, afresh: bool = False) -> Positions:
        """Random points, with repeats. `afresh` is slow, and reaches every corner of a huge space."""
        rows = np.empty((count, len(self.lengths)), np.int64)
        rows[:, self._free_columns] = rng.integers(
            self.lengths[self._free_columns], size=(count, len(self._free_columns))
        )
        for part in self._parts:
            if not len(sample := part.sample(rng, count, afresh)):
                return rows[:0]
            rows[:, part.columns] = sample
        return rows

    def neighbours(self, rng: np.random.Generator, row: Positions) -> Positions:
        """Points that differ in one parameter, in two, or in as few as the constraints let them."""
        changes = [
            self._nearby_positions(rng, values, at) for values, at in zip(self.parameters.values(), row, strict=True)
        ]
        columns = np.repeat(np.arange(len(row)), [len(each) for each in changes])
        positions = np.concatenate(changes)
        if not len(positions):
            return row[None][:0]
        if len(positions) > MAX_SINGLE_CHANGES:
            kept = rng.choice(len(positions), MAX_SINGLE_CHANGES, replace=False)
            columns, positions = columns[kept], positions[kept]
        rows = np.tile(row, (len(positions) + NEIGHBOUR_PAIRS, 1))
        rows[np.arange(len(positions)), columns] = positions
        for picks in rng.integers(len(positions), size=(2, NEIGHBOUR_PAIRS)):
            rows[np.arange(len(positions), len(rows)), columns[picks]] = positions[picks]
        # When a change makes a conditional parameter inactive, reset it to its first value.
        for column, columns_named, when in self._whens:
            rows[~when.surely_admits(rows[:, columns_named]), column] = 0
        rows = rows[self.admits(rows)]
        # Under a tight constraint, such as an equality, random changes nearly always leave the space.
        changed = rows != row
        stiff = [part for part in self._parts if changed[:, part.columns].any(axis=1).sum() < NEAREST_COMBINATIONS // 4]
        if len(stiff) > MAX_STIFF_PARTS:
            stiff = [stiff[index] for index in rng.choice(len(stiff), MAX_STIFF_PARTS, replace=False)]
        for part in stiff:
            nearest = part.nearest(row[part.columns], NEAREST_COMBINATIONS)
            moved = np.tile(row, (len(nearest), 1))
            moved[:, part.columns] = nearest
            rows = np.concatenate([rows, moved[self.admits(moved)]])
        different: Positions = rows[(rows != row).any(axis=1)]
        return different

    @staticmethod
    def _nearby_positions(rng: np.random.Generator, values: Sequence[Value], at: int) -> Positions:
        if (length := len(values)) <= NEIGHBOUR_VALUES:
            positions = np.arange(length)
        elif isinstance(values, Permutations):
            positions = values.near(rng, at, NEAR_PERMUTATIONS)
        else:
            # Steps of every order of magnitude, so that a wide range is both crossed and refined.
            steps = np.append(1, float(length) ** rng.random(NEIGHBOUR_VALUES // 2 - 1)).astype(np.int64)
            positions = np.unique(np.concatenate([at - steps, at + steps]).clip(0, length - 1))
        others: Positions = positions[positions != at]
        return others

    def _starts(self) -> Positions:
        """The rows that `walk` starts from: the given combinations, or else one empty row."""
        if self.given is None:
            return np.zeros((1, 0), np.int64)
        rows = self.given[np.sort(np.unique(row_hashes(self.given), return_index=True)[1])]
        part = next(each for each in self._parts if 0 in each.columns)
        return rows[part.admits(rows)] if len(part.columns) == rows.shape[1] else rows

    @cached_property
    def _whens(self) -> list[tuple[int, list[int], Group]]:
        """For each conditional parameter: its column, the columns that its `when` uses, and a Group that tests it."""
        names, whens = list(self.parameters), []
        for each in self.conditionals:
            named = {name: values for name, values in self.parameters.items() if name in each.when.names}
            whens.append((names.index(each.name), [*map(names.index, named)], Group(named, [each.when], self.workload)))
        return whens

    def _work(self) -> int:
        return sum(part.group.work for part in self._parts)

    def _continue(self, row: list[int], runs: list[tuple[Part | None, int]]) -> Iterator[list[int] | None]:
        """Yields every completion of `row`. `runs` groups the remaining parameters by part, with None for free ones."""
        if not runs:
            yield row
            return
        part, width = runs[0]
        if part is None:
            rest = [(None, width - 1)] * (width > 1) + runs[1:]
            for position in range(self.lengths[len(row)]):
                yield from self._continue([*row, position], rest)
        else:
            prefix = [row[column] for column in part.columns if column < len(row)]
            for positions in part.extensions(prefix, len(prefix) + width):
                yield from [None] if positions is None else self._continue(row + positions, runs[1:])

    @cached_property
    def _positions(self) -> dict[str, dict[Value, int]]:
        return {
            name: {value: position for position, value in enumerate(values)}
            for name, values in self.parameters.items()
            if not isinstance(values, range | Permutations)
        }

    @cached_property
    def _free_columns(self) -> list[int]:
        tied = {column for part in self._parts for column in part.columns}
        return [column for column in range(len(self.lengths)) if column not in tied]

    @cached_property
    def _parts(self) -> list[Part]:
        names = list(self.parameters)
        rules = [*self.constraints, *(each.constraint for each in self.conditionals)]
        tied = [] if self.given is None else [set(names[: self.given.shape[1]])]
        for constraint in rules:
            own = constraint.names & self.parameters.keys()
            tied = [
                *(each for each in tied if not each & own),
                own.union(*(each for each in tied if each & own)),
            ]
        parts = []
        for members in tied:
            own_parameters = {name: values for name, values in self.parameters.items() if name in members}
            # A constraint on the workload alone has a part with no parameters.
            constraints = [
                each for each in rules if each.names & members or not (members or each.names & self.parameters.keys())
            ]
            columns = [names.index(name) for name in own_parameters]
            given = self.given if 0 in columns else None
            parts.append(Part(columns, Group(own_parameters, constraints, self.workload, given)))
        return parts
