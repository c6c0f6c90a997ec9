"""Back ends, strategies, readers and profilers, found through entry points. Only the one asked for is imported."""

import functools
from typing import TYPE_CHECKING, Any, Literal

from tuitune.model.errors import InputError, suggest

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

Group = Literal["backends", "strategies", "readers", "profilers"]
_NOUNS = {"backends": "back end", "strategies": "strategy", "readers": "reader", "profilers": "profiler"}


@functools.cache
def registered(group: Group) -> "dict[str, EntryPoint]":
    # Imported late, since a dashboard on one of our own runs needs no plug-in.
    from importlib.metadata import entry_points

    return {entry.name: entry for entry in sorted(entry_points(group=f"tuitune.{group}"), key=lambda e: e.name)}


def load(group: Group, name: str) -> Any:
    if name not in registered(group):
        raise InputError(f"unknown {_NOUNS[group]} '{name}'. {suggest(name, registered(group))}")
    try:
        return registered(group)[name].load()
    except Exception as error:  # Another package's import can raise anything.
        raise InputError(f"the {_NOUNS[group]} '{name}' cannot be loaded: {error!r}") from error
