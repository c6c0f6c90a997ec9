"""Bayesian optimisation: a Gaussian process, fitted to ranks, picks among the leaders' neighbours and random points."""

import functools
import math

import numpy as np
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from tuitune.model.candidate import Params
from tuitune.model.columns import Floats
from tuitune.search.features import Features, Vectors
from tuitune.search.prior import Prior
from tuitune.search.prior_model import PriorModel
from tuitune.search.process import Process
from tuitune.search.random import random_points
from tuitune.search.scores import log_expected_gain, normal_scores, worth_fitting
from tuitune.search.strategy import Strategy
from tuitune.study.space.points import Positions, Space, row_hashes

# How many results are needed before the model is used.
OPENING = 5
POOL_RANDOM = 600
POOL_FROM_PRIOR = 200
# The pool includes the neighbours of LEADERS best points. Its POOL_KEPT most promising points carry over to the next.
LEADERS = 4
POOL_KEPT = 100
# The limit on points times features. With very many parameters, only a random part of the pool is scored.
MAX_POOL_NUMBERS = 2_000_000
MAX_UNDER_WAY = 96
MAX_FIT_STEPS = 20
# The weights are fitted again once the results have grown by this share.
REFIT_SHARE = 0.02

_blas = functools.cache(ThreadpoolController)


class Model(Strategy):
    adaptive = True

    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._rng = np.random.default_rng(seed)
        self._random = random_points(space, self._rng, self.taken)
        self._features = Features(space)
        self._process = Process(self._features)
        self._prior_models: list[PriorModel] = []
        self._losses: dict[tuple[int, ...], float] = {}
        self._under_way: dict[tuple[int, ...], None] = {}
        self._fitted_results = 0
        self._kept: Positions = np.empty((0, len(space.parameters)), np.int64)
        self._neighbours: dict[tuple[int, ...], Positions] = {}
        self._from_priors = self._kept

    def take(self, params: Params) -> None:
        super().take(params)
        if (row := self.space.positions_of(params)) is not None and tuple(row) not in self._losses:
            self._under_way[tuple(row)] = None

    def tell(self, params: Params, loss: float | None) -> None:
        super().take(params)
        if (row := self.space.positions_of(params)) is not None:
            self._under_way.pop(tuple(row), None)
            self._losses[tuple(row)] = loss if loss is not None and math.isfinite(loss) else math.inf

    def learn(self, priors: list[Prior]) -> None:
        if len(priors) != len(self._prior_models):
            self._process, self._fitted_results = Process(self._features, len(priors)), 0
        self._prior_models = [PriorModel(prior, self.space, self._rng) for prior in priors]
        self._from_priors = np.concatenate(
            [self._kept[:0], *(model.best(POOL_FROM_PRIOR) for model in self._prior_models)]
        )

    def ask(self) -> Params | None:
        # The matrices are small, and the other cores are compiling or timing.
        with _blas().limit(limits=1, user_api="blas"):
            row = self._choose()
        params = next(self._random, None) if row is None else self.space.params_at(row.tolist())
        if params is not None:
            self.take(params)
        return params

    def _choose(self) -> Positions | None:
        """Returns the most promising point, or None if a random one should be used."""
        losses = np.fromiter(self._losses.values(), np.float64)
        if len(losses) < OPENING or losses.min() == losses.max():
            return self._open()
        rows = np.array(list(self._losses), np.int64)
        pool = self._pool(rows, losses)
        if not len(pool):
            return None
        scores = normal_scores(losses)
        fitted = worth_fitting(scores, self._rng)
        under_way = np.array(list(self._under_way)[-MAX_UNDER_WAY:], np.int64).reshape(-1, rows.shape[1])
        vectors = self._vectors(np.concatenate([rows[fitted], under_way]))
        news = len(losses) - self._fitted_results
        if news > REFIT_SHARE * len(fitted):
            self._process.fit(vectors[: len(fitted)], scores[fitted], min(2 + news // 2, MAX_FIT_STEPS))
            self._fitted_results = len(losses)
        posterior = self._process.condition(vectors, scores[fitted])
        # A point that is still being measured is assumed to turn out as predicted.
        best = max(scores.max(), posterior.mean(vectors[len(fitted) :]).max(initial=-math.inf))
        order = np.argsort(-log_expected_gain(*posterior.predict(self._vectors(pool)), best))
        self._kept = pool[order[1 : POOL_KEPT + 1]]
        chosen: Positions = pool[order[0]]
        return chosen

    def _open(self) -> Positions | None:
        """Picks an opening point. Every second one is among a prior's best, and the random rest test that prior."""
        if not self._prior_models or len(self.taken) % 2:
            return None
        pool = self._untried(self._from_priors, np.array(list(self._losses), np.int64))
        if not len(pool):
            return None
        chosen: Positions = pool[np.argmax(sum(model.scores(pool) for model in self._prior_models))]
        return chosen

    def _pool(self, rows: Positions, losses: Floats) -> Positions:
        leaders = [tuple(row) for row in rows[np.argsort(losses, kind="stable")[:LEADERS]].tolist()]
        # Sample one leader's neighbours afresh each time, since a wide range has more than one sample can hold.
        self._neighbours.pop(leaders[len(self.taken) % len(leaders)], None)
        self._neighbours = {
            leader: self._neighbours[leader]
            if leader in self._neighbours
            else self.space.neighbours(self._rng, np.array(leader))
            for leader in leaders
        }
        parts = [
            self._kept,
            self._from_priors,
            *self._neighbours.values(),
            self.space.sample(self._rng, POOL_RANDOM),
        ]
        if len(self._kept):
            parts.append(self.space.neighbours(self._rng, self._kept[0]))
        pool = self._untried(np.concatenate(parts), rows)
        most = MAX_POOL_NUMBERS // max(len(self._features.weights), 1)
        return pool if len(pool) <= most else self._rng.choice(pool, most, replace=False)

    def _untried(self, pool: Positions, rows: Positions) -> Positions:
        width = pool.shape[1]
        tried = np.concatenate([rows.reshape(-1, width), np.array(list(self._under_way), np.int64).reshape(-1, width)])
        first = np.unique(row_hashes(np.concatenate([tried, pool])), return_index=True)[1]
        return pool[first[first >= len(tried)] - len(tried)]

    def _vectors(self, rows: Positions) -> Vectors:
        scores = [model.scores(rows)[:, None] for model in self._prior_models]
        return np.hstack([self._features(rows), *scores], dtype=np.float32) if scores else self._features(rows)
