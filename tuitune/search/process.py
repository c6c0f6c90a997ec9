"""A Gaussian process with the kernel exp(-Σ wᵢ·(xᵢ - yᵢ)²), and a weight for every feature.

A weight's logarithm is the sum of four terms: one for all features, one for the parameter, one for the
aspect and one of its own. Each has a normal prior, so few results move the shared terms and only many
single out a feature.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from tuitune.model.columns import Floats
from tuitune.search.features import Features, Vectors

# The distance between two points that differ as far as they can in every parameter.
DIAMETER = 3.0
# Standard deviations of the four terms.
SPREADS = (0.7, 1.0, 0.7, 0.7)
NOISE, NOISE_SPREAD, LEAST_NOISE = 0.01, 1.0, 1e-3
HINT_WEIGHT = 0.05
# The variance of the slope on a hint.
HINT_SLOPE = 0.3
STEP = 0.15
JITTER = 0.0
ROOT = 0
ALPHA = 2.0

_LEVELS = np.linspace(-5, 5, 501)
_SHARES = np.array([NormalDist().cdf(level) for level in _LEVELS])
_GAPS = np.linspace(-8, 8, 641)
_LOG_GAINS = np.log(
    [
        gap * NormalDist().cdf(gap) + NormalDist().pdf(gap)
        if gap > -5
        else NormalDist().pdf(gap) / (gap**2 + 3)
        for gap in _GAPS
    ]
)


def rank_shares(losses: Floats) -> Floats:
    """Each loss's place, between 0 for the best and 1. Ties share theirs, and failures (infinity) come last."""
    _, groups, counts = np.unique(losses, return_inverse=True, return_counts=True)
    shares: Floats = (np.cumsum(counts) - counts / 2)[groups] / len(losses)
    return shares


def normal_scores(losses: Floats) -> Floats:
    """Higher is better. Ranks make the model indifferent to the objective's unit, sign and outliers."""
    return -np.interp(rank_shares(losses), _SHARES, _LEVELS)


def log_expected_gain(mean: Floats, deviation: Floats, best: float) -> Floats:
    gaps = (mean - best) / deviation
    logs: Floats = np.log(deviation) + np.interp(gaps, _GAPS, _LOG_GAINS) + np.minimum(gaps - _GAPS[0], 0)
    return logs


class Process:
    """Its vectors are the features, and then one score from each of `hints` priors."""

    def __init__(self, features: Features, hints: int = 0) -> None:
        self._hints = hints
        own = np.arange(hints)
        self._base = np.append(features.weights * DIAMETER, np.full(hints, HINT_WEIGHT))
        terms = [
            np.zeros(len(self._base), np.intp),
            np.append(features.parameter + hints, own),
            np.append(features.aspect + hints, own),
            np.arange(len(self._base)),
        ]
        counts = [term.max(initial=0) + 1 for term in terms]
        self._terms = np.array(terms) + (np.cumsum(counts) - counts)[:, None]
        # In units of their priors' deviations. The last is the noise's.
        self._spreads = np.append(np.repeat(SPREADS, counts), NOISE_SPREAD)
        self._state = np.zeros(len(self._spreads))
        self._momentum = np.zeros(len(self._spreads))
        self._rng = np.random.default_rng(0)

    def fit(self, vectors: Vectors, scores: Floats, steps: int) -> None:
        """Moves the weights on from where they are, toward the most probable ones."""
        vectors = vectors - np.append(
            vectors.mean(axis=0)[: vectors.shape[1] - self._hints], np.zeros(self._hints)
        ).astype(np.float32)
        for _ in range(steps):
            weights, noise = self._weights()
            local = self._local(vectors, vectors, weights)
            inverse = np.linalg.inv(local + self._trend(vectors, vectors) + noise * np.eye(len(scores)))
            solved = inverse @ scores
            # The derivative of the log likelihood by each entry of the kernel, with the best amplitude.
            by_entry = (np.outer(solved, solved) * (len(scores) / (scores @ solved + 1e-9)) - inverse) / 2
            by_distance = (-by_entry * (local * local ** (1 / ALPHA) if ROOT else local)).astype(np.float32)
            by_weight = 2 * (
                by_distance.sum(axis=1) @ vectors**2 - ((by_distance @ vectors) * vectors).sum(axis=0)
            )
            gradient = np.bincount(self._terms.ravel(), np.tile(by_weight * weights, 4), len(self._state))
            gradient[-1] = np.trace(by_entry) * (noise - LEAST_NOISE)
            gradient = gradient * self._spreads - self._state
            self._momentum = 0.5 * self._momentum + STEP * gradient / (1 + abs(gradient))
            self._state += self._momentum

    def condition(self, vectors: Vectors, scores: Floats) -> "Posterior":
        """Vectors beyond the scores are points under way: nothing is left to learn by trying them again."""
        weights, noise = self._weights(JITTER)
        known = len(scores)
        kernel = self._local(vectors, vectors, weights) + self._trend(vectors, vectors)
        whiten = np.linalg.inv(np.linalg.cholesky(kernel + noise * np.eye(len(vectors))))
        whitened = whiten[:known, :known] @ scores
        return Posterior(
            self, vectors, weights, whiten.astype(np.float32), whitened, whitened @ whitened / known
        )

    def _weights(self, jitter: float = 0) -> tuple[Vectors, float]:
        logs = (
            self._state + (jitter and jitter * self._rng.standard_normal(len(self._state)))
        ) * self._spreads
        weights = np.minimum(self._base * np.exp(logs[self._terms].sum(axis=0)), 5)
        return weights.astype(np.float32), LEAST_NOISE + NOISE * float(np.exp(logs[-1]))

    def _local(self, first: Vectors, second: Vectors, weights: Vectors) -> Vectors:
        exponents = first @ (2 * weights * second).T
        exponents -= (first**2 @ weights)[:, None]
        exponents -= second**2 @ weights
        if ROOT:
            return (1 - exponents / ALPHA) ** -ALPHA
        return np.exp(exponents, out=exponents)

    def _trend(self, first: Vectors, second: Vectors) -> Vectors | float:
        """An unknown mean, and an unknown slope on each hint, which may turn out to be negative."""
        if not self._hints:
            return 1.0
        return 1 + HINT_SLOPE * first[:, -self._hints :] @ second[:, -self._hints :].T


@dataclass(frozen=True)
class Posterior:
    process: Process
    vectors: Vectors
    weights: Vectors
    whiten: NDArray[np.float32]
    whitened: Floats
    amplitude: float

    def _kernel(self, vectors):
        return self.process._local(vectors, self.vectors, self.weights) + self.process._trend(
            vectors, self.vectors
        )

    def mean(self, vectors: Vectors) -> Floats:
        known = len(self.whitened)
        return self._kernel(vectors)[:, :known] @ (self.whiten[:known, :known].T @ self.whitened)

    def predict(self, vectors: Vectors) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each point's score."""
        projected = self._kernel(vectors) @ self.whiten.T
        hints = vectors[:, vectors.shape[1] - self.process._hints :]
        variance = 2 + HINT_SLOPE * (hints**2).sum(axis=1) - np.einsum("ij,ij->i", projected, projected)
        mean = projected[:, : len(self.whitened)] @ self.whitened.astype(np.float32)
        return mean.astype(np.float64), np.sqrt(np.maximum(variance, 1e-4) * max(self.amplitude, 1e-6))
