"""One workload's space: the points that its constraints allow."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tuitune.model.candidate import Params, Value, Workload
from tuitune.study.expressions import Expression


@dataclass(frozen=True)
class Size:
    points: int
    exact: bool = True


class Space:
    def __init__(
        self, parameters: dict[str, Sequence[Value]], constraints: list[Expression], workload: Workload
    ) -> None:
        self.parameters = parameters
        self.constraints = constraints
        self.workload = workload

    def allows(self, params: Params) -> bool:
        """Whether the constraints hold, even for values that the study does not list."""
        names = {**self.workload, **params}
        return all(constraint(names) for constraint in self.constraints)

    def lists(self, params: Params) -> bool:
        """Whether each value is one that the study gives, whatever the constraints say."""
        return params.keys() == self.parameters.keys() and all(
            (isinstance(value, int) or not isinstance(self.parameters[name], range))
            and value in self.parameters[name]
            for name, value in params.items()
        )

    def __contains__(self, params: Params) -> bool:
        return self.lists(params) and self.allows(params)

    def __iter__(self) -> Iterator[Params]:
        """In the study's order, the last parameter changing fastest."""
        for values in itertools.product(*self.parameters.values()):
            params: dict[str, Any] = dict(zip(self.parameters, values, strict=True))
            if self.allows(params):
                yield params

    @cached_property
    def size(self) -> Size:
        if not self.constraints:
            return Size(math.prod(map(len, self.parameters.values())))
        return Size(sum(1 for _ in self))
