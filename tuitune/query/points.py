"""A point as the user types it: `NAME=value` pairs, read against a run's parameters."""

import math
import shlex

from tuitune.model.candidate import Params, Value
from tuitune.model.errors import InputError, suggest
from tuitune.model.table import Table
from tuitune.model.text import format_value
from tuitune.model.tuples import read_tuple


def read_point(table: Table, text: str) -> Params:
    try:
        pairs = [word.partition("=") for word in shlex.split(text)]
    except ValueError:
        raise InputError("A quote is not closed.") from None
    names, point = table.facts.about.parameters, {}
    for name, equals, written in pairs:
        if not equals or name not in names:
            raise InputError(
                f"'{name}' is no parameter. {suggest(name, names)}" if equals else f"Write '{name}' as NAME=value."
            )
        point[name] = _read_value(name, written, table.params[name].values)
    return point


def _read_value(name: str, written: str, known: list[Value]) -> Value:
    for value in known:
        if format_value(value) == written:
            return value
    if any(isinstance(value, tuple) for value in known):
        if (items := read_tuple(written)) is not None:
            return items
        if all(isinstance(value, tuple) for value in known):
            raise InputError(f"{name} takes lists such as {format_value(known[-1])}, and '{written}' is not one.")
    if any(isinstance(value, str) for value in known):
        return written
    if written in ("true", "false"):
        return written == "true"
    try:
        number = int(written) if written.removeprefix("-").isdecimal() else float(written)
    except ValueError:
        number = math.inf
    if not abs(number) < 2**63:
        raise InputError(f"{name} takes numbers, and '{written}' is not one.")
    return number
