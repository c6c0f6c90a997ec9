"""Estimates of each configuration's loss on workloads that were not measured.

A tree that is fitted to a few hundred results overfits their noise. It generalises better if it is also fitted to these
smoother estimates, at thousands of synthetic workloads.
"""

import numpy as np

from tuitune.model.columns import Floats, Mask

ROUNDS = 200
DEPTH = 3
RATE = 0.1
# L2 regularisation: a leaf's mean is computed as if it had this many extra workloads with a residual of 0.
SHRINKAGE = 1.0
TESTS_TRIED = 0.4

TUNING_STEPS = 10
TUNING_RATE = 0.5
NOISE = 0.05
MAX_TUNED_ON = 200
MAX_SMOOTHED = 800


def boosted_trees(answers: Mask, targets: Floats, asked: Mask, rng: np.random.Generator) -> Floats:
    """Predicts with gradient-boosted trees, which capture steps and thresholds.

    The trees are oblivious: all the nodes of a level share one test, so one matrix product scores the whole level.
    """
    by_test, asked = np.ascontiguousarray(answers.T, np.float32), np.ascontiguousarray(asked.T)
    left = (targets - targets.mean(axis=0)).astype(np.float32)
    estimates = np.tile(targets.mean(axis=0).astype(np.float32), (asked.shape[1], 1))
    count, everyone = len(left), np.arange(len(left))
    for _ in range(ROUNDS):
        leaf, asked_leaf = np.zeros(count, np.intp), np.zeros(asked.shape[1], np.uint8)
        columns = np.column_stack([left, np.ones(count, np.float32)])
        for level in range(DEPTH):
            tried = rng.permutation(len(by_test))[: max(int(TESTS_TRIED * len(by_test)), 16)]
            spread = np.zeros((count, 2**level, columns.shape[1]), np.float32)
            spread[everyone, leaf] = columns
            sums = (spread.reshape(count, -1).T @ by_test[tried].T).reshape(*spread.shape[1:], -1)
            sides = np.concatenate([sums, spread.sum(axis=0)[:, :, None] - sums])
            test = tried[((sides[:, :-1] ** 2).sum(axis=1) / (sides[:, -1] + SHRINKAGE)).sum(axis=0).argmax()]
            leaf, asked_leaf = 2 * leaf + (by_test[test] > 0), 2 * asked_leaf + asked[test]
        sums = np.eye(2**DEPTH, dtype=np.float32)[leaf].T @ columns
        steps = RATE * sums[:, :-1] / (sums[:, -1:] + SHRINKAGE)
        left -= steps[leaf]
        estimates += steps.take(asked_leaf, axis=0)
    return estimates.astype(np.float64)


def gaussian_process(places: Floats, targets: Floats, asked: Floats, rng: np.random.Generator) -> Floats:
    """Predicts with a Gaussian process, which captures gradual change.

    Its kernel is exp(-distance), with a scale for each coordinate.
    """
    some = rng.permutation(len(places))[:MAX_SMOOTHED]
    mean: Floats = targets.mean(axis=0)
    places, targets = places[some], targets[some] - mean
    scales, noise = _likeliest(places[:MAX_TUNED_ON], targets[:MAX_TUNED_ON])
    places = places * scales
    weights = np.linalg.solve(np.exp(-distances(places, places)) + noise * np.eye(len(places)), targets)
    apart = distances((asked * scales).astype(np.float32), places.astype(np.float32))
    estimates: Floats = mean + np.exp(-apart) @ weights
    return estimates


def _likeliest(places: Floats, targets: Floats) -> tuple[Floats, float]:
    """Returns the scales and the noise that maximise the marginal likelihood, by gradient ascent.

    The variables are the logarithms of the squared scales and of the noise, and each has a prior.
    """
    count, width = places.shape
    start = np.log([*[1 / width] * width, NOISE])
    logs, momentum, squares = start.copy(), np.zeros(width + 1), np.zeros(width + 1)
    # The configurations' results are correlated, so they count as only a few independent observations.
    evidence = min(targets.shape[1], 4) / 2
    for step in range(1, TUNING_STEPS + 1):
        scaled, noise = places * np.exp(logs[:-1] / 2), np.exp(logs[-1])
        apart = distances(scaled, scaled)
        kernel = np.exp(-apart)
        inverse = np.linalg.inv(kernel + noise * np.eye(count))
        weights = inverse @ targets
        by_kernel = weights @ weights.T * count / ((weights * targets).sum() + 1e-12) - inverse
        by_square = np.where(apart > 1e-4, -by_kernel * kernel / (apart + 1e-6), 0)
        by_scale = by_square.sum(axis=1) @ scaled**2 - (by_square @ scaled * scaled).sum(axis=0)
        slope = evidence * np.append(by_scale, np.trace(by_kernel) * noise) - (logs - start)
        momentum, squares = (momentum + slope) / 2, 0.8 * squares + 0.2 * slope**2
        logs += TUNING_RATE * momentum / (np.sqrt(squares / (1 - 0.8**step)) + 1e-9)
    return np.exp(logs[:-1] / 2), float(np.exp(logs[-1]))


def distances(first: Floats, second: Floats) -> Floats:
    squares: Floats = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return np.sqrt(np.maximum(squares, 0))
