"""What a prior says about any point of a space, whether or not it has that point."""

import numpy as np

from tuitune.model.columns import Floats, Rows
from tuitune.search.features import Features
from tuitune.search.prior import Prior
from tuitune.search.process import Process, normal_scores
from tuitune.study.space import Positions, Space, row_hashes

MAX_FITTED = 224
FIT_STEPS = 15


def worth_fitting(scores: Floats, rng: np.random.Generator) -> Rows:
    """A bounded number of results: the best, the latest, and some of the others for the lie of the land."""
    if len(scores) <= MAX_FITTED:
        return np.arange(len(scores))
    priority = rng.random(len(scores))
    priority[-MAX_FITTED // 4 :] = 1
    priority[np.argsort(-scores)[: MAX_FITTED // 2]] = 2
    return np.argsort(-priority, kind="stable")[:MAX_FITTED]


class Hint:
    def __init__(self, prior: Prior, space: Space, rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self._columns = prior.columns
        # Where results differ only in what this space lacks, the best of them stands for all.
        order = np.argsort(prior.losses, kind="stable")
        self._hashes, first = np.unique(row_hashes(prior.rows[order]), return_index=True)
        self._rows, self._scores = prior.rows[order[first]], normal_scores(prior.losses[order[first]])
        self._best_first = np.argsort(first)
        self._surrogate = None

    def best(self, count: int) -> Positions:
        """Points of the space like the prior's best, in its order. Other parameters are set at random."""
        known = self._rows[self._best_first[:count]]
        rows = self._space.sample(self._rng, len(known))
        rows[:, self._columns] = known
        return rows[self._space.admits(rows)]

    def scores(self, rows: Positions) -> Floats:
        rows = rows[:, self._columns]
        hashes = row_hashes(rows)
        places = np.searchsorted(self._hashes, hashes) % len(self._hashes)
        scores, unknown = self._scores[places], self._hashes[places] != hashes
        if unknown.any():
            if self._surrogate is None:
                listed = list(self._space.parameters.items())
                features = Features(Space(dict(listed[column] for column in self._columns), [], {}))
                fitted, process = worth_fitting(self._scores, self._rng), Process(features)
                process.fit(features(self._rows[fitted]), self._scores[fitted], FIT_STEPS)
                self._surrogate = (
                    features,
                    process.condition(features(self._rows[fitted]), self._scores[fitted]),
                )
            features, posterior = self._surrogate
            scores[unknown] = posterior.mean(features(rows[unknown]))
        return scores
