"""Predicting a prior's score for any point of a space, including points that the prior does not contain."""

from functools import cached_property

import numpy as np

from tuitune.model.columns import Floats
from tuitune.search.features import Features
from tuitune.search.prior import Prior
from tuitune.search.process import Posterior, Process
from tuitune.search.scores import normal_scores, worth_fitting
from tuitune.study.space.points import Positions, Space, row_hashes

FIT_STEPS = 15
# How many of a prior's best points are checked against the constraints.
MAX_CONSIDERED = 5000


class PriorModel:
    def __init__(self, prior: Prior, space: Space, rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self._columns = prior.columns
        self._hashes, first = np.unique(row_hashes(prior.rows), return_index=True)
        self._rows, self._scores = prior.rows[first], normal_scores(prior.losses[first])

    def best(self, count: int) -> Positions:
        """Points of the space that agree with the prior's best. Other parameters are set at random."""
        known = self._rows[np.argsort(-self._scores, kind="stable")[:MAX_CONSIDERED]]
        rows = self._space.sample(self._rng, len(known))
        rows[:, self._columns] = known[: len(rows)]
        return rows[self._space.admits(rows)][:count]

    def scores(self, rows: Positions) -> Floats:
        rows = rows[:, self._columns]
        hashes = row_hashes(rows)
        places = np.searchsorted(self._hashes, hashes) % len(self._hashes)
        scores, unknown = self._scores[places], self._hashes[places] != hashes
        if unknown.any():
            scores[unknown] = self._posterior.mean(self._features(rows[unknown]))
        return scores

    @cached_property
    def _features(self) -> Features:
        parameters = list(self._space.parameters.items())
        return Features(Space(dict(parameters[column] for column in self._columns), [], {}))

    @cached_property
    def _posterior(self) -> Posterior:
        fitted, process = worth_fitting(self._scores, self._rng), Process(self._features)
        vectors, scores = self._features(self._rows[fitted]), self._scores[fitted]
        process.fit(vectors, scores, FIT_STEPS)
        return process.condition(vectors, scores)
