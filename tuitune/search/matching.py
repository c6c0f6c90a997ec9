"""Matching a study's parameter names and values with those in other results, which may spell them differently."""

import contextlib
import math
from collections.abc import Mapping
from typing import TypeVar

from tuitune.model.candidate import Value
from tuitune.model.columns import MISSING
from tuitune.model.tuples import read_tuple
from tuitune.study.shell import as_word
from tuitune.study.space.permutations import Permutations
from tuitune.study.space.points import Space

T = TypeVar("T")


def by_our_names(space: Space, theirs: Mapping[str, T]) -> dict[str, T]:
    """Returns the entries of `theirs` under the space's parameter names, matching names in any letter case."""
    folded = {name.casefold(): each for name, each in theirs.items() if name not in space.parameters}
    return {
        name: theirs[name] if name in theirs else folded[name.casefold()]
        for name in space.parameters
        if name in theirs or name.casefold() in folded
    }


def place_of(space: Space, name: str, value: Value | None) -> tuple[int, bool]:
    """Returns a value's position in the parameter's values, and whether it is an exact match or the nearest number."""
    values = space.parameters[name]
    if value is None:
        return MISSING, False
    if (position := space.position_of(name, value)) is not None:
        return position, True
    if isinstance(value, str) and (items := read_tuple(value)) is not None:
        value = items
    if isinstance(values, Permutations):
        # A permutation is passed to a command without its brackets, so it may have been recorded that way.
        position = values.position_of(read_tuple(f"[{value}]") if isinstance(value, str) else value)
        return (MISSING, False) if position is None else (position, True)
    # Other tools keep 16 as "16" or as 16.0, and true as "True".
    word = as_word(value).casefold()
    for position, each in enumerate(() if isinstance(values, range) else values):
        if as_word(each).casefold() == word:
            return position, True
    if isinstance(value, tuple):
        return MISSING, False
    with contextlib.suppress(ValueError, OverflowError):
        number = float({"true": 1, "false": 0}.get(word, value))
        if isinstance(values, range):
            position = min(max(round((number - values.start) / values.step), 0), len(values) - 1)
            return position, values[position] == number
        gap, position = min((abs(each - number), at) for at, each in enumerate(values) if isinstance(each, int | float))
        return (position, gap == 0) if math.isfinite(gap) else (MISSING, False)
    return MISSING, False
