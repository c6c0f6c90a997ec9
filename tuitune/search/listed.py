"""The strategy of `run --from`, which proposes points taken from another run."""

import itertools
import math
from collections.abc import Iterator, Sequence

from tuitune.model.candidate import Params, Value, point_key
from tuitune.model.errors import StudyError
from tuitune.model.tuples import read_tuple
from tuitune.search.matching import by_our_names, place_of
from tuitune.search.strategy import Strategy
from tuitune.store.run_directory import ListedPoint
from tuitune.study.space.points import Space

MAX_POINTS = 200_000


class Listed(Strategy):
    """A parameter that only the other run has is dropped, and one that only this study has is swept."""

    def __init__(self, space: Space, listed: Sequence[ListedPoint]) -> None:
        super().__init__(space, seed=0)
        # If the other run had this very workload, use only its points for that workload.
        own = [point for point in listed if point.workload == space.workload]
        points: dict[object, Params] = {}
        for point in own or listed:
            if not (theirs := by_our_names(space, point.params)):
                raise StudyError(f"none of its parameters is among those of --from: {', '.join(point.params)}")
            known = {name: _as_spelled(space, name, value) for name, value in theirs.items()}
            for params in _completed(space, known):
                if len(points) >= MAX_POINTS:
                    raise _too_many()
                if space.allows(params := space.with_inactive_reset(params)):
                    points.setdefault(point_key(params), params)
        if not points:
            raise StudyError("its constraints exclude every candidate that --from chose")
        self.points = list(points.values())
        self._left = iter(self.points)

    def ask(self) -> Params | None:
        return next((params for params in self._left if point_key(params) not in self.taken), None)


def _completed(space: Space, known: Params) -> Iterator[Params]:
    """Yields each full point that extends `known`.

    Missing values come from the study's listed configurations that agree with `known`, or from all of them if none
    agrees. Any other parameter is swept.
    """
    names, configs = list(space.parameters), [known]
    if space.given is not None and not known.keys() >= set(own := names[: space.given.shape[1]]):
        listed = [{name: space.parameters[name][at] for name, at in zip(own, row, strict=True)} for row in space.given]
        configs = [each for each in listed if each | known == known | each] or listed
    swept = {name: values for name, values in space.parameters.items() if name not in known and name not in configs[0]}
    if len(configs) * math.prod(map(len, swept.values())) > MAX_POINTS:
        raise _too_many()
    for config, values in itertools.product(configs, itertools.product(*swept.values())):
        params = config | known | dict(zip(swept, values, strict=True))
        yield {name: params[name] for name in names}


def _too_many() -> StudyError:
    return StudyError(f"--from gives more than {MAX_POINTS:,} candidates. Narrow it with --top.")


def _as_spelled(space: Space, name: str, value: Value) -> Value:
    """Returns the value in the study's own form. An unlisted value is kept, as an integer if the study's values are."""
    values, (position, is_listed) = space.parameters[name], place_of(space, name, value)
    if is_listed:
        return values[position]
    if isinstance(value, str) and isinstance(values[0], tuple):
        value = read_tuple(value) or value
    if isinstance(value, tuple):
        return value
    whole = value.removeprefix("-").isdecimal() if isinstance(value, str) else value % 1 == 0
    return int(value) if whole and type(values[0]) is int else value
