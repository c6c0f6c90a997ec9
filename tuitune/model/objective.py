"""What a run ranks its candidates by, and which way is better."""

from dataclasses import dataclass
from typing import TypeVar

from tuitune.model.candidate import Direction
from tuitune.model.columns import Floats

Numbers = TypeVar("Numbers", float, Floats)


@dataclass(frozen=True)
class Objective:
    name: str
    direction: Direction

    def __str__(self) -> str:
        return f"{self.direction} {self.name}"

    @property
    def lower_is_better(self) -> bool:
        return self.direction == "min"

    def loss(self, value: Numbers) -> Numbers:
        """The value, signed so that lower is better."""
        return value if self.lower_is_better else -value

    def value_of(self, loss: Numbers) -> Numbers:
        """The inverse of `loss`."""
        return self.loss(loss)

    def speedup(self, value: Numbers, reference: Numbers) -> Numbers:
        """How many times better `value` is than `reference`. Both must be positive, or NaN."""
        return reference / value if self.lower_is_better else value / reference

    def change(self, old: float, new: float) -> float:
        """How much worse `new` is than `old`, as a share of `old`: 0.2 is 20%, and below 0 is better."""
        return float(self.loss(new - old) / (abs(old) or 1.0))
