"""Every point, in the study's order."""

from tuitune.model.candidate import Params, point_key
from tuitune.search.strategy import Strategy
from tuitune.study.space import Space


class Grid(Strategy):
    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._points = iter(space)

    def ask(self) -> Params | None:
        return next((params for params in self._points if point_key(params) not in self.taken), None)
