"""A Gaussian process with the kernel exp(-Σ wᵢ·(xᵢ - yᵢ)²), and a weight for every feature.

A weight's logarithm is the sum of four terms: one shared by all features, one for its parameter, one for its aspect and
one of its own. Each term has a normal prior, so a few results move the shared terms, and it takes many results to
single out one feature. A *hint* is an extra feature: the score that a `Prior` predicts for the point.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.columns import Floats
from tuitune.search.features import Features, Vectors

# Double precision for the results, whose kernel matrix is inverted, and single precision for the many pool points.
Matrix: TypeAlias = NDArray[np.floating[Any]]

# The initial value of the kernel's exponent for two points that are as different as possible in every parameter.
DIAMETER = 1.5
# The standard deviation of each of a weight's terms.
WEIGHT_SPREAD = 0.3
MAX_WEIGHT = 5.0
# As shares of the scores' variance.
NOISE, LEAST_NOISE = 0.01, 0.001
NOISE_SPREAD = 1.0
HINT_WEIGHT = 0.05
HINT_SLOPE_VARIANCE = 0.3
STEP, MOMENTUM = 0.15, 0.5
_SMALL_MATRIX = 32


@dataclass(frozen=True)
class _Kernel:
    weights: Floats
    noise: float
    hints: int

    def local(self, first: Matrix, second: Matrix) -> Matrix:
        weights = self.weights.astype(first.dtype)
        exponents: Matrix = first @ (2 * weights * second).T
        exponents -= (first**2 @ weights)[:, None]
        exponents -= second**2 @ weights
        return np.exp(exponents, out=exponents)

    def trend(self, first: Matrix, second: Matrix) -> Matrix | float:
        """The covariance due to an unknown mean, and to an unknown slope on each hint, which may be negative."""
        if not self.hints:
            return 1.0
        return 1 + HINT_SLOPE_VARIANCE * first[:, -self.hints :] @ second[:, -self.hints :].T

    def between(self, first: Matrix, second: Matrix) -> Matrix:
        return self.local(first, second) + self.trend(first, second)

    def variances(self, vectors: Matrix) -> Matrix:
        hints = vectors[:, vectors.shape[1] - self.hints :]
        variances: Matrix = 2 + HINT_SLOPE_VARIANCE * (hints**2).sum(axis=1)
        return variances

    def whitening(self, covariances: Matrix) -> Matrix:
        """W, such that WᵀW is the inverse of the covariances with the noise."""
        return _invert_lower(np.linalg.cholesky(covariances + self.noise * np.eye(len(covariances))))


class Posterior:
    def __init__(self, kernel: _Kernel, vectors: Vectors, scores: Floats) -> None:
        self._kernel, self._vectors, self._known = kernel, vectors, len(scores)
        precise = vectors.astype(np.float64)
        whitening = kernel.whitening(kernel.between(precise, precise))
        of_results = whitening[: self._known, : self._known]
        whitened = of_results @ scores
        self._coefficients = (whitened @ of_results).astype(np.float32)
        self._amplitude = max(float(whitened @ whitened) / self._known, 1e-6)
        self._whitening = whitening.astype(np.float32)

    def mean(self, vectors: Vectors) -> Floats:
        covariances = self._kernel.between(vectors, self._vectors[: self._known])
        return (covariances @ self._coefficients).astype(np.float64)

    def predict(self, vectors: Vectors) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each point's score."""
        covariances = self._kernel.between(vectors, self._vectors)
        explained = covariances @ self._whitening.T
        variances = self._kernel.variances(vectors) - np.einsum("ij,ij->i", explained, explained)
        means = covariances[:, : self._known] @ self._coefficients
        return means.astype(np.float64), np.sqrt(np.maximum(variances, 1e-4) * self._amplitude)


class Process:
    """Each input vector holds a point's features, followed by one score from each of `hints` priors."""

    def __init__(self, features: Features, hints: int = 0) -> None:
        self._hints = hints
        self._first_weights = np.append(features.weights * DIAMETER, np.full(hints, HINT_WEIGHT))
        count = len(self._first_weights)
        terms = [
            np.zeros(count, np.intp),
            np.append(features.parameter + hints, np.arange(hints)),
            np.append(features.aspect + hints, np.arange(hints)),
            np.arange(count),
        ]
        sizes = [term.max(initial=0) + 1 for term in terms]
        # For each weight, the indices of its four terms in the state.
        self._terms = np.array(terms) + (np.cumsum(sizes) - sizes)[:, None]
        # The state is measured in these standard deviations. Its last entry is for the noise.
        self._spreads = np.append(np.full(sum(sizes), WEIGHT_SPREAD), NOISE_SPREAD)
        self._state = np.zeros(len(self._spreads))
        self._velocity = np.zeros(len(self._spreads))

    def fit(self, vectors: Vectors, scores: Floats, steps: int) -> None:
        """Takes gradient steps from the current weights toward the most probable ones."""
        precise = vectors.astype(np.float64)
        for _ in range(steps):
            gradient = self._likelihood_gradient(precise, scores) * self._spreads - self._state
            self._velocity = MOMENTUM * self._velocity + STEP * gradient / (1 + abs(gradient))
            self._state += self._velocity

    def condition(self, vectors: Vectors, scores: Floats) -> Posterior:
        """Returns the posterior. Vectors without a score are points in progress, which only reduce the variance."""
        return Posterior(self._kernel(), vectors, scores)

    def _kernel(self) -> _Kernel:
        logs = self._state * self._spreads
        weights = np.minimum(self._first_weights * np.exp(logs[self._terms].sum(axis=0)), MAX_WEIGHT)
        return _Kernel(weights, LEAST_NOISE + NOISE * float(np.exp(logs[-1])), self._hints)

    def _likelihood_gradient(self, vectors: Floats, scores: Floats) -> Floats:
        """Returns the gradient of the log marginal likelihood, at its best amplitude, with respect to each term."""
        kernel = self._kernel()
        local = kernel.local(vectors, vectors)
        whitening = kernel.whitening(local + kernel.trend(vectors, vectors))
        inverse = whitening.T @ whitening
        solved = inverse @ scores
        by_entry = (np.outer(solved, solved) * (len(scores) / (scores @ solved + 1e-9)) - inverse) / 2
        by_exponent = by_entry * local
        by_weight = 2 * (((by_exponent @ vectors) * vectors).sum(axis=0) - by_exponent.sum(axis=1) @ vectors**2)
        by_log_weight = np.tile(by_weight * kernel.weights, len(self._terms))
        gradient = np.bincount(self._terms.ravel(), by_log_weight, len(self._state)).astype(np.float64)
        gradient[-1] = np.trace(by_entry) * (kernel.noise - LEAST_NOISE)
        return gradient


def _invert_lower(lower: Matrix) -> Matrix:
    """Inverts a lower triangular matrix by recursive halving. NumPy's general inverse is several times slower."""
    if len(lower) <= _SMALL_MATRIX:
        return np.linalg.inv(lower)
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = _invert_lower(lower[:half, :half])
    inverse[half:, half:] = _invert_lower(lower[half:, half:])
    inverse[half:, :half] = -inverse[half:, half:] @ lower[half:, :half] @ inverse[:half, :half]
    return inverse
