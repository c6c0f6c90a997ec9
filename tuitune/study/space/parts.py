"""The independent parts of a space: counting, listing and sampling each one's allowed combinations."""

import weakref
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tuitune.model.columns import Mask
from tuitune.study.space.groups import Group, Positions, Survey, row_hashes

SURVEY_TRIES = 3
MAX_COUNTED_POINTS = 2_000_000
SAMPLE_ROWS = 20_000
MIXING_MOVES = 2

# A survey can take a second, so it is cached. Other workloads, and the study when re-read, mostly need the same ones.
_surveys: weakref.WeakValueDictionary[str, Survey] = weakref.WeakValueDictionary()


class Part:
    """Some of a space's parameters, whose values do not restrict the others'."""

    def __init__(self, columns: list[int], group: Group) -> None:
        self.columns = columns
        self.group = group

    @cached_property
    def survey(self) -> Survey:
        inputs = self.group.inputs()
        return _surveys.get(inputs) or _surveys.setdefault(inputs, self._make_survey())

    def _make_survey(self) -> Survey:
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

    def extensions(self, prefix: list[int], columns: int) -> Iterator[list[int] | None]:
        """Yields, in order, the ways to extend `prefix`. It yields None for a search step that found nothing."""
        if not self.survey.complete:
            for rows in self.group.extensions(prefix, columns):
                yield from rows[:, len(prefix) :].tolist() or [None]
            return
        rows = self.survey.rows
        for column, position in enumerate(prefix):
            first, end = np.searchsorted(rows[:, column], [position, position + 1])
            rows = rows[first:end]
        rows = rows[:, len(prefix) : columns]
        yield from rows[np.diff(rows, axis=0, prepend=-1).any(axis=1)].tolist()

    def nearest(self, row: Positions, count: int) -> Positions:
        """The known combinations that differ from this one in the fewest parameters, and by the least."""
        gaps = abs(self.survey.rows - row)
        distances = gaps @ (1 / self.group.lengths) + np.count_nonzero(gaps, axis=1)
        count = min(count, len(distances))
        return self.survey.rows[np.argpartition(distances, count - 1)[:count]]

    def sample(self, rng: np.random.Generator, count: int, afresh: bool) -> Positions:
        known = self.survey.rows
        if afresh and not self.survey.complete:
            known = np.concatenate([self.group.survey(rng).rows, known])
        if not len(known):
            return known
        rows = known[rng.integers(len(known), size=count)]
        # Random moves that the constraints accept keep the sample uniform, and reach rows that the survey missed.
        for changes in () if self.survey.complete else range(1, MIXING_MOVES + 1):
            moved = rows.copy()
            for columns in rng.integers(len(self.columns), size=(changes, count)):
                moved[np.arange(count), columns] = rng.integers(self.group.lengths[columns])
            rows = np.where(self.group.admits(moved)[:, None], moved, rows)
        return rows
