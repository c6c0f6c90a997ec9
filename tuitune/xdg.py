"""Our folders in the user's home. Workers use it too, so it keeps to Python 3.9 and the standard library."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return _ours("XDG_CACHE_HOME", ".cache")


def config_folder() -> Path:
    return _ours("XDG_CONFIG_HOME", ".config")


def state_folder() -> Path:
    return _ours("XDG_STATE_HOME", ".local/state")


def _ours(variable: str, in_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / in_home, "tuitune")
