"""Every point, in the study's order."""

import numpy as np

from tuitune.model.candidate import Params, point_key
from tuitune.search.random import random_points
from tuitune.search.strategy import Strategy
from tuitune.study.space.points import Space


class Grid(Strategy):
    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._in_order = space.walk()
        self._at_random = random_points(space, np.random.default_rng(seed), self.taken)

    def ask(self) -> Params | None:
        if self.space.size.exact:
            return next((each for each in self._in_order if each and point_key(each) not in self.taken), None)
        # In a space that could not be counted the next point may be hours away. Chance fills the wait.
        for found in self._in_order:
            if (params := found or next(self._at_random, None)) is None:
                break
            if point_key(params) not in self.taken:
                self.take(params)
                return params
        return None
