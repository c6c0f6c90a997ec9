"""tuitune: kernel autotuning with a live terminal dashboard.

The Python API loads on first use, since workers import this package where only numpy is installed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuitune.api import *  # noqa: F403


class Skip(Exception):
    """Raised by a kernel's code or a harness: this candidate does not apply, for the reason given."""


def __getattr__(name: str) -> Any:
    if name != "api" and not name.startswith("_") and name not in _SUBPACKAGES:
        from importlib import import_module

        if name in (api := import_module("tuitune.api")).__all__:
            return getattr(api, name)
    raise AttributeError(f"module 'tuitune' has no attribute '{name}'")


_SUBPACKAGES = (
    "backends",
    "cli",
    "engine",
    "formats",
    "model",
    "search",
    "store",
    "study",
    "ui",
    "view",
    "workers",
)
