"""A study's `configs`: the list of allowed combinations of some parameters."""

from collections.abc import Sequence

import numpy as np

from tuitune.model.candidate import Params, Value
from tuitune.model.errors import StudyError
from tuitune.model.text import format_point
from tuitune.study.shell import as_word
from tuitune.study.space.groups import Positions


def tabulate(configs: Sequence[Params]) -> tuple[dict[str, Sequence[Value]], Positions]:
    """Each parameter's values as they first appear, and each configuration's positions in them."""
    for index, config in enumerate(configs):
        if odd := config.keys() ^ configs[0].keys():
            has, lacks = (index, 0) if min(odd) in config else (0, index)
            raise StudyError(
                f"'configs' must all have the same keys: 'configs[{has}]' has '{min(odd)}', and 'configs[{lacks}]' not"
            )
    if not configs[0]:
        raise StudyError("'configs' sets no parameter. Write each one as { TILE = 64, LEVEL = 2 }.")
    parameters: dict[str, Sequence[Value]] = {}
    rows = np.empty((len(configs), len(configs[0])), np.int64)
    for column, name in enumerate(configs[0]):
        parameters[name], rows[:, column] = _distinct(name, [config[name] for config in configs])
    first = np.unique(rows, axis=0, return_index=True)[1]
    for index in np.setdiff1d(np.arange(len(rows)), first)[:1]:
        raise StudyError(f"'configs' has {format_point(configs[index])} twice. Keep one.")
    return parameters, rows


def _distinct(name: str, cells: list[Value]) -> tuple[list[Value], list[int]]:
    values: list[Value] = []
    position_of: dict[Value, int] = {}
    for value in cells:
        # Values are also compared as text, because 8 and "8" are the same to a command.
        position = position_of.setdefault(value, position_of.get(word := as_word(value), len(values)))
        position_of.setdefault(word, position)
        if position == len(values):
            values.append(value)
        elif repr(values[position]) != repr(value):
            raise StudyError(f"'configs' gives '{name}' as {values[position]!r} and as {value!r}. Spell it one way.")
    return values, [position_of[value] for value in cells]
