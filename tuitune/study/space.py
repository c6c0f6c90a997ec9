"""One workload's space: the points that its constraints allow. A huge one is never listed."""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Params, Value, Workload
from tuitune.model.columns import Mask
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression
from tuitune.study.groups import MAX_COUNTED_POINTS, Group, Positions, Size, Survey

__all__ = ["Positions", "Size", "Space", "row_hashes"]

SAMPLE_ROWS = 20_000
SURVEY_TRIES = 3
MIXING_MOVES = 2
# How many values of one parameter, and how many changes of two at once, a neighbourhood tries.
NEIGHBOUR_VALUES = 32
NEIGHBOUR_PAIRS = 128
MAX_SINGLE_CHANGES = 256
NEAREST_COMBINATIONS = 16


def row_hashes(rows: Positions) -> NDArray[np.uint64]:
    """64 bits for each row, to tell many of them apart at once."""
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T.astype(np.uint64):
        hashes = (hashes + column + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


class _Part:
    """Some of a space's parameters, whose values do not restrict the others'."""

    def __init__(self, columns: list[int], group: Group, recorded: Positions | None = None) -> None:
        self.columns = columns
        self.group = group
        self._recorded = recorded

    @cached_property
    def survey(self) -> Survey:
        if self._recorded is not None:
            rows = np.unique(self._recorded[self.group.admits(self._recorded)], axis=0)
            return Survey(Size(len(rows)), rows, True)
        for seed in range(SURVEY_TRIES):
            survey = self.group.survey(np.random.default_rng(seed))
            if survey.complete:
                return survey
            if len(survey.rows):
                break
        if survey.size.points < MAX_COUNTED_POINTS:
            walked = self.group.walk()
            if walked.complete:
                return walked
            if not len(survey.rows):
                survey = walked
            elif walked.size.exact or walked.size.points > survey.size.points:
                survey = Survey(walked.size, survey.rows, False)
        return Survey(survey.size, survey.rows[:SAMPLE_ROWS].copy(), False)

    @cached_property
    def _hashes(self) -> NDArray[np.uint64]:
        return np.sort(row_hashes(self.survey.rows))

    def admits(self, rows: Positions) -> Mask:
        if not self.survey.complete:
            return self.group.admits(rows)
        if not self.survey.size.points:
            return np.zeros(len(rows), np.bool_)
        hashes = row_hashes(rows)
        found: Mask = self._hashes[np.searchsorted(self._hashes, hashes) % len(self._hashes)] == hashes
        return found

    def extensions(self, prefix: list[int], columns: int) -> Iterator[list[int]]:
        if not self.survey.complete:
            for rows in self.group.extensions(prefix, columns):
                yield from rows[:, len(prefix) :].tolist()
            return
        rows = self.survey.rows
        for column, position in enumerate(prefix):
            first, end = np.searchsorted(rows[:, column], [position, position + 1])
            rows = rows[first:end]
        rows = rows[:, len(prefix) : columns]
        yield from rows[np.diff(rows, axis=0, prepend=-1).any(axis=1)].tolist()

    def sample(self, rng: np.random.Generator, count: int, afresh: bool) -> Positions:
        known = self.survey.rows
        if afresh and not self.survey.complete:
            known = np.concatenate([self.group.survey(rng).rows, known])
        if not len(known):
            return known
        rows = known[rng.integers(len(known), size=count)]
        # Random moves that the constraints accept keep a sample uniform, and lead out of the survey's.
        for changes in () if self.survey.complete else range(1, MIXING_MOVES + 1):
            moved = rows.copy()
            for columns in rng.integers(len(self.columns), size=(changes, count)):
                moved[np.arange(count), columns] = rng.integers(self.group.lengths[columns])
            rows = np.where(self.group.admits(moved)[:, None], moved, rows)
        return rows


class Space:
    """A point is `Params`, or a row of positions in the parameters' values where many are handled at once.

    With `recorded`, only those rows are points.
    """

    def __init__(
        self,
        parameters: dict[str, Sequence[Value]],
        constraints: list[Expression],
        workload: Workload,
        recorded: Positions | None = None,
    ) -> None:
        self.parameters = parameters
        self.constraints = constraints
        self.workload = workload
        self.recorded = recorded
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

    def lists(self, params: Params) -> bool:
        """Whether each value is one that the study gives, whatever the constraints say."""
        return self.positions_of(params) is not None

    def __contains__(self, params: Params) -> bool:
        if (row := self.positions_of(params)) is None:
            return False
        return self.allows(params) if self.recorded is None else bool(self.admits(np.array([row]))[0])

    def __iter__(self) -> Iterator[Params]:
        """In the study's order, the last parameter changing fastest."""
        if self.size == Size(0):
            return iter(())
        part_of = {column: part for part in self._parts for column in part.columns}
        runs = [(part, len(list(run))) for part, run in itertools.groupby(range(len(self.lengths)), part_of.get)]
        return map(self.params_at, self._continue([], runs))

    @cached_property
    def size(self) -> Size:
        sizes = [part.survey.size for part in self._parts]
        if Size(0) in sizes:
            return Size(0)
        free = math.prod(self.lengths[self._free_columns].tolist())
        return Size(free * math.prod(size.points for size in sizes), all(size.exact for size in sizes))

    def size_under(self, constraints: list[Expression]) -> Size | None:
        """With other constraints. None if one of them fails without the others to guard it."""
        try:
            return Space(self.parameters, constraints, self.workload, self.recorded).size
        except StudyError:
            return None

    def position_of(self, name: str, value: Value) -> int | None:
        values = self.parameters[name]
        if not isinstance(values, range):
            return self._positions[name].get(value)
        return values.index(value) if isinstance(value, int) and value in values else None

    def positions_of(self, params: Params) -> list[int] | None:
        """None unless the study lists every value."""
        if params.keys() != self.parameters.keys():
            return None
        row = [self.position_of(name, params[name]) for name in self.parameters]
        return None if None in row else [position or 0 for position in row]

    def params_at(self, row: Sequence[int]) -> Params:
        return {name: values[at] for (name, values), at in zip(self.parameters.items(), row, strict=True)}

    def admits(self, rows: Positions) -> Mask:
        admitted = np.ones(len(rows), np.bool_)
        for part in self._parts:
            admitted[admitted] = part.admits(rows[admitted][:, part.columns])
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
        changes = [self._nearby_positions(rng, length, at) for length, at in zip(self.lengths, row, strict=True)]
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
        found = [rows[self.admits(rows)]]
        for part in self._parts:
            # Under an equality, say, changes at random nearly always leave the space.
            if (found[0][:, part.columns] != row[part.columns]).any(axis=1).sum() < NEAREST_COMBINATIONS // 4:
                found.append(self._nearest(part, row))
        rows = np.concatenate(found)
        different: Positions = rows[(rows != row).any(axis=1)]
        return different

    def _nearest(self, part: _Part, row: Positions) -> Positions:
        gaps = abs(part.survey.rows - row[part.columns])
        distances = gaps @ (1 / part.group.lengths) + np.count_nonzero(gaps, axis=1)
        count = min(NEAREST_COMBINATIONS, len(distances))
        nearest = part.survey.rows[np.argpartition(distances, count - 1)[:count]]
        rows = np.tile(row, (len(nearest), 1))
        rows[:, part.columns] = nearest
        return rows[self.admits(rows)]

    @staticmethod
    def _nearby_positions(rng: np.random.Generator, length: int, at: int) -> Positions:
        if length <= NEIGHBOUR_VALUES:
            positions = np.arange(length)
        else:
            # Steps of every order of magnitude, so that a wide range is both crossed and refined.
            steps = np.append(1, float(length) ** rng.random(NEIGHBOUR_VALUES // 2 - 1)).astype(np.int64)
            positions = np.unique(np.concatenate([at - steps, at + steps]).clip(0, length - 1))
        others: Positions = positions[positions != at]
        return others

    def _continue(self, row: list[int], runs: list[tuple[_Part | None, int]]) -> Iterator[list[int]]:
        """`runs` are the stretches of parameters still to come, each within one part or free."""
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
                yield from self._continue(row + positions, runs[1:])

    @cached_property
    def _positions(self) -> dict[str, dict[Value, int]]:
        return {
            name: {value: position for position, value in enumerate(values)}
            for name, values in self.parameters.items()
            if not isinstance(values, range)
        }

    @cached_property
    def _free_columns(self) -> list[int]:
        tied = {column for part in self._parts for column in part.columns}
        return [column for column in range(len(self.lengths)) if column not in tied]

    @cached_property
    def _parts(self) -> list[_Part]:
        names = list(self.parameters)
        if self.recorded is not None:
            group = Group(self.parameters, self.constraints, self.workload)
            return [_Part(list(range(len(names))), group, self.recorded)]
        tied: list[set[str]] = []
        for constraint in self.constraints:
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
                each
                for each in self.constraints
                if each.names & members or not (members or each.names & self.parameters.keys())
            ]
            columns = [names.index(name) for name in own_parameters]
            parts.append(_Part(columns, Group(own_parameters, constraints, self.workload)))
        return parts
