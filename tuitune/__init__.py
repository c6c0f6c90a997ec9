"""tuitune: kernel autotuning with a live terminal dashboard.

The Python API loads on first use, since workers import this package where only numpy is installed.
"""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from tuitune.model.errors import Skip as Skip

if TYPE_CHECKING:
    from tuitune.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # `from tuitune import model` calls this function first, and must not load the API.
    if name == "__all__" or (name.isidentifier() and name[0] != "_" and not find_spec(f"tuitune.{name}")):
        api = import_module("tuitune.api")
        if name == "__all__":
            return ["Skip", *api.__all__]
        if name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'tuitune' has no attribute '{name}'")


def __dir__() -> list[str]:
    names: list[str] = __getattr__("__all__")
    return names
