"""Points at random, each as likely as any other."""

import itertools
from collections.abc import Container, Iterator

import numpy as np

from tuitune.model.candidate import Params, point_key
from tuitune.search.strategy import Strategy
from tuitune.study.space.points import Space

BATCH = 256
# The last points of a space are found by listing it, and are shuffled this many at a time.
SHUFFLED = 10_000
FRESH_TRIES = 3


def random_points(space: Space, rng: np.random.Generator, taken: Container[object]) -> Iterator[Params]:
    """Yields the space's points in random order, skipping any that is in `taken` by then."""

    def new(points: list[Params]) -> Iterator[Params]:
        return (params for params in points if point_key(params) not in taken)

    dry = 0
    while dry <= (1 if space.size.exact else FRESH_TRIES):
        rows = space.sample(rng, SHUFFLED if dry else BATCH, afresh=dry > 0)
        dry += 1
        for params in new([space.params_at(row) for row in rows.tolist()]):
            dry = 0
            yield params
    # Walking a space that could not even be counted may never end.
    rest = (params for params in space if point_key(params) not in taken) if space.size.exact else iter(())
    while points := list(itertools.islice(rest, SHUFFLED)):
        yield from new([points[index] for index in rng.permutation(len(points))])


class Random(Strategy):
    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._points = random_points(space, np.random.default_rng(seed), self.taken)

    def ask(self) -> Params | None:
        if (params := next(self._points, None)) is not None:
            self.take(params)
        return params
