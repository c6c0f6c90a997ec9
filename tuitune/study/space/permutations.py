"""Every order of some items, as a sequence that is never listed."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tuitune.model.candidate import Scalar, Value

# 20! is the largest factorial that fits in 64 bits.
MAX_ITEMS = 20

# For each permutation, the items' indices in its order.
Orders: TypeAlias = NDArray[np.int64]


class Permutations(Sequence[Value]):
    """In the order of `itertools.permutations`. A string's permutations are strings, and a list's are tuples."""

    def __init__(self, items: str | tuple[Scalar, ...]) -> None:
        self.items = items
        # For each place, how many consecutive permutations share their items up to that place.
        self.strides = [math.factorial(after) for after in reversed(range(len(items)))]
        self._index_of: dict[Scalar, int] = {item: index for index, item in enumerate(items)}

    def __repr__(self) -> str:
        return f"Permutations({self.items!r})"

    def __len__(self) -> int:
        return math.factorial(len(self.items))

    def __getitem__(self, position: Any) -> Any:
        left, position, chosen = list(self.items), range(len(self))[position], []
        for stride in self.strides:
            index, position = divmod(position, stride)
            chosen.append(left.pop(index))
        return "".join(map(str, chosen)) if isinstance(self.items, str) else tuple(chosen)

    def __contains__(self, value: object) -> bool:
        return self.position_of(value) is not None

    def position_of(self, value: Any) -> int | None:
        if type(value) is not type(self.items):
            return None
        order = [self._index_of.get(item, -1) for item in value]
        if sorted(order) != list(range(len(self.items))):
            return None
        return int(self.positions_of(np.array([order]))[0])

    def positions_of(self, orders: Orders) -> NDArray[np.int64]:
        smaller_later = np.triu(orders[:, :, None] > orders[:, None, :]).sum(axis=2)
        positions: NDArray[np.int64] = smaller_later @ np.array(self.strides, np.int64)
        return positions

    def orders_at(self, positions: NDArray[np.int64]) -> Orders:
        count = len(self.items)
        orders = positions[:, None] // np.array(self.strides, np.int64) % np.arange(count, 0, -1)
        # Each number is an index among the items not yet used. Turn it into an index among all items.
        for place in reversed(range(count - 1)):
            orders[:, place + 1 :] += orders[:, place + 1 :] >= orders[:, [place]]
        return orders

    def near(self, rng: np.random.Generator, position: int, count: int) -> NDArray[np.int64]:
        """Permutations in which one item has moved, or two have changed places."""
        order, moved = self.orders_at(np.array([position]))[0].tolist(), []
        for turn in range(count):
            source, target = rng.choice(len(order), 2, replace=False)
            moved.append(other := order.copy())
            if turn % 2:
                other[source], other[target] = other[target], other[source]
            else:
                other.insert(target, other.pop(source))
        return np.unique(self.positions_of(np.array(moved)))
