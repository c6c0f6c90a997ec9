"""The points that `run --from` took from another run."""

import itertools
from collections.abc import Sequence

from tuitune.model.candidate import Params, Value, point_key
from tuitune.model.errors import StudyError
from tuitune.search.strategy import Strategy
from tuitune.store.run_directory import ListedPoint
from tuitune.study.shell import as_word
from tuitune.study.space import Space

MAX_POINTS = 200_000


class Listed(Strategy):
    """A parameter that only the other run has is dropped, and one that only this study has is swept."""

    def __init__(self, space: Space, listed: Sequence[ListedPoint]) -> None:
        super().__init__(space, seed=0)
        # A workload that the other run also had takes only its own leaders.
        own = [point for point in listed if point.workload == space.workload]
        points: dict[object, Params] = {}
        for point in own or listed:
            if not point.params.keys() & space.parameters.keys():
                raise StudyError(f"none of its parameters is among those of --from: {', '.join(point.params)}")
            choices = [
                [_as_spelled(point.params[name], values)] if name in point.params else values
                for name, values in space.parameters.items()
            ]
            for tried, values in enumerate(itertools.product(*choices)):
                if max(tried, len(points)) >= MAX_POINTS:
                    raise StudyError(f"--from gives more than {MAX_POINTS:,} candidates. Narrow it with --top.")
                if space.allows(params := dict(zip(space.parameters, values, strict=True))):
                    points.setdefault(point_key(params), params)
        if not points:
            raise StudyError("its constraints exclude every candidate that --from chose")
        self.points = list(points.values())
        self._left = iter(self.points)

    def ask(self) -> Params | None:
        return next((params for params in self._left if point_key(params) not in self.taken), None)


def _as_spelled(value: Value, values: Sequence[Value]) -> Value:
    """Other tools keep 16 as "16" or as 16.0."""
    if isinstance(values, range):
        whole = isinstance(value, float) and value.is_integer()
        return int(value) if whole or (isinstance(value, str) and value.removeprefix("-").isdecimal()) else value
    return next((each for each in values if each == value or as_word(each) == as_word(value)), value)
