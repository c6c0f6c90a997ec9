"""A small decision tree that splits on the time lost, and not on which configuration won."""

import heapq
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuitune.analysis.dispatch.features import Test
from tuitune.analysis.dispatch.rule import Branch, Node
from tuitune.model.columns import Floats, Mask, Rows

MAX_LEAVES = 32
# A split that gains nothing may enable one that does, so the tree is grown larger and then pruned.
LEAVES_GROWN = 48
# The weight in a split's score of how dissimilar its two sides are, as opposed to its immediate gain.
FORESIGHT = 0.5
# A product, ratio or divisor must score this much more than a plain test.
PLAIN_BONUS = 1.1
REFITS = 2


@dataclass
class Tree:
    config: int
    # The test's index, and the subtrees for when it is true and when it is false.
    test: int = 0
    sides: "tuple[Tree, Tree] | None" = None

    def choices(self, answers: Mask, points: Rows) -> Rows:
        chosen = np.full(len(points), self.config)
        if self.sides:
            holds = answers[points, self.test]
            chosen[holds] = self.sides[0].choices(answers, points[holds])
            chosen[~holds] = self.sides[1].choices(answers, points[~holds])
        return chosen

    def as_node(self, tests: Sequence[Test]) -> Node:
        if not self.sides:
            return self.config
        return Branch(tests[self.test].text, self.sides[0].as_node(tests), self.sides[1].as_node(tests))


def fit_tree(tests: Sequence[Test], answers: Mask, costs: Floats, weights: Floats, least_gain: float) -> Tree:
    """Fits a tree in which each leaf lowers the weighted cost by at least `least_gain`.

    `costs` has a row for each point and a column for each configuration. The weights add up to 1.
    """
    fitting, points = _Fitting(tests, answers, costs, weights, least_gain), np.arange(len(costs))
    if not tests or costs.shape[1] == 1:
        return Tree(int((weights @ costs).argmin()))
    tree = fitting.grown(points)
    for _ in range(REFITS):
        fitting.refit(tree := fitting.pruned(tree, points), points)
    return fitting.pruned(tree, points)


class _Fitting:
    def __init__(self, tests: Sequence[Test], answers: Mask, costs: Floats, weights: Floats, least_gain: float) -> None:
        self._answers, self._least_gain = answers, least_gain
        self._costs = (costs - costs.min(axis=1, keepdims=True)) * weights[:, None]
        self._columns = np.column_stack([self._costs, weights]).astype(np.float32)
        self._bonus = np.array([PLAIN_BONUS if test.is_plain else 1.0 for test in tests])

    def _sums(self, points: Rows) -> NDArray[np.float32]:
        """Returns, for each test, the summed costs and weight of the points for which it is true."""
        return self._columns[points].T @ self._answers[points].astype(np.float32)

    def grown(self, points: Rows) -> Tree:
        waiting: list[tuple[float, int, Tree, Rows, NDArray[np.float32]]] = []
        order = itertools.count()

        def leaf(points: Rows, sums: NDArray[np.float32]) -> Tree:
            total = self._columns[points].sum(axis=0)
            tree = Tree(int(total[:-1].argmin()))
            if total[:-1].min() > self._least_gain:
                scores = self._scores(sums, total)
                tree.test = int(scores.argmax())
                heapq.heappush(waiting, (-scores[tree.test], next(order), tree, points, sums))
            return tree

        root, leaves = leaf(points, self._sums(points)), 1
        while waiting and leaves < LEAVES_GROWN:
            _, _, tree, points, sums = heapq.heappop(waiting)
            holds = self._answers[points, tree.test]
            then, otherwise = points[holds], points[~holds]
            if len(then) and len(otherwise):
                first = self._sums(then) if len(then) < len(otherwise) else sums - self._sums(otherwise)
                tree.sides, leaves = (leaf(then, first), leaf(otherwise, sums - first)), leaves + 1
        return root

    def _scores(self, sums: NDArray[np.float32], total: NDArray[np.float32]) -> Floats:
        rest = total[:, None] - sums
        gains = total[:-1].min() - sums[:-1].min(axis=0) - rest[:-1].min(axis=0)
        # Weight each configuration by how close it is to winning here, and measure it relative to the leader.
        behind = total[:-1] - total[:-1].min()
        nearness = np.exp(-behind / (2 * total[:-1].min()))
        moved = sums[:-1] - np.outer(total[:-1], sums[-1] / total[-1])
        moved -= moved[behind.argmin()]
        balance = sums[-1] * rest[-1] / total[-1] ** 2
        unlikeness = np.sqrt(nearness @ moved**2 / nearness.sum() / np.maximum(4 * balance, 1e-4))
        scores: Floats = np.where(balance > 1e-5, (gains + FORESIGHT * unlikeness) * self._bonus, -1)
        return scores

    def refit(self, tree: Tree, points: Rows) -> None:
        """Chooses each node's test again, now that its subtrees are known."""
        if not tree.sides:
            return
        then, otherwise = (self._costs[points, side.choices(self._answers, points)] for side in tree.sides)
        matter = then != otherwise
        extra = (then - otherwise)[matter].astype(np.float32) @ self._answers[points[matter]].astype(np.float32)
        if extra.min() < extra[tree.test] - self._least_gain / 4:
            tree.test = int(extra.argmin())
        holds = self._answers[points, tree.test]
        self.refit(tree.sides[0], points[holds])
        self.refit(tree.sides[1], points[~holds])

    def pruned(self, tree: Tree, points: Rows) -> Tree:
        return list(self._prunings(tree, points).values())[-1][1]

    def _prunings(self, tree: Tree, points: Rows) -> dict[int, tuple[float, Tree]]:
        """Maps a number of leaves to the cost and the best pruned tree of that size, if it beats all smaller ones."""
        total = self._costs[points].sum(axis=0)
        best = {1: (float(total.min()) + self._least_gain, Tree(int(total.argmin())))}
        if not tree.sides:
            return best
        holds = self._answers[points, tree.test]
        if holds.all() or not holds.any():
            return self._prunings(tree.sides[not holds.all()], points)
        sides = self._prunings(tree.sides[0], points[holds]), self._prunings(tree.sides[1], points[~holds])
        pairs = itertools.product(sides[0].items(), sides[1].items())
        joined = sorted((one + other, first[0] + second[0], one, other) for (one, first), (other, second) in pairs)
        least = best[1][0]
        for leaves, cost, one, other in joined:
            if leaves <= MAX_LEAVES and cost < least:
                least, best[leaves] = cost, (cost, Tree(0, tree.test, (sides[0][one][1], sides[1][other][1])))
        return best
