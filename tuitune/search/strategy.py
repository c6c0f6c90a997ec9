"""The seam for a search strategy. One registers in the `tuitune.strategies` entry point group."""

from abc import ABC, abstractmethod
from typing import ClassVar

from tuitune.model.candidate import Params, Value, point_key
from tuitune.search.prior import Prior
from tuitune.study.space.points import Space


class Strategy(ABC):
    """Proposes the points of one workload's space, each at most once. No two of its methods run at once."""

    # Whether results change what it proposes. If not, it is asked for everything at once.
    adaptive: ClassVar[bool] = False

    def __init__(self, space: Space, seed: int) -> None:
        self.space = space
        self.seed = seed
        self.taken: set[tuple[tuple[str, Value], ...]] = set()

    def take(self, params: Params) -> None:
        """Notes a point as proposed: the baseline, the user's, one from before a resume, or its own."""
        self.taken.add(point_key(params))

    @abstractmethod
    def ask(self) -> Params | None:
        """A point that is not in `taken` and that it has not given before, or None when there is none left."""

    def tell(self, params: Params, loss: float | None) -> None:  # noqa: B027
        """A point's result. Lower is better, and None is a failure."""

    def learn(self, priors: list[Prior]) -> None:  # noqa: B027
        """Results from elsewhere, in place of any given before. They are hints, and may be wrong."""
