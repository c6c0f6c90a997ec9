"""The base class of search strategies. A strategy registers in the `tuitune.strategies` entry point group."""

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
        """Marks a point as already proposed: the baseline, a user's point, one from before a resume, or its own."""
        self.taken.add(point_key(params))

    @abstractmethod
    def ask(self) -> Params | None:
        """Returns a point that is not in `taken` and was not returned before, or None when none is left."""

    def tell(self, params: Params, loss: float | None) -> None:  # noqa: B027
        """Receives a point's result. Lower is better, and None means a failure."""

    def learn(self, priors: list[Prior]) -> None:  # noqa: B027
        """Receives results from elsewhere, which replace any given before. They are hints, and may be wrong."""
