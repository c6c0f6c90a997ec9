"""Which files are the user's own: not Python's, an installed package's, the system's, temporary, or the run's."""

# This is asked at each `open`, where pathlib would be too slow.
# ruff: noqa: PTH100, PTH110, PTH118, PTH120

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

_INSTALLED = ("/site-packages/", "/dist-packages/", "/__pycache__/")
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share")
# An ordinary folder, though it lies in /dev.
_SHARED_MEMORY = "/dev/shm/"


class Places:
    def __init__(self, scratch: str) -> None:
        # The standard library, and tuitune itself.
        packages = [os.path.dirname(contextlib.__file__), str(Path(__file__).parents[3])]
        libraries = [os.path.join(prefix, "lib") for prefix in (sys.prefix, sys.base_prefix)]
        # The innermost folder decides, since a study may lie anywhere.
        self._is_users = {_SHARED_MEMORY: True}
        self._is_users.update((_with_slash(each), False) for each in (*_SYSTEM, *packages, *libraries, scratch))
        self._study_dir = self._work_dir = self._run_dir = ""

    def set_study_dir(self, folder: str) -> None:
        self._study_dir = _with_slash(folder)
        self._is_users[self._study_dir] = True

    def set_work_dir(self, folder: str) -> None:
        """`folder` holds the candidates' folders."""
        if folder != self._work_dir:
            self._work_dir, parent = folder, os.path.dirname(folder)
            self._is_users[_with_slash(folder)] = False
            self._run_dir = parent if os.path.exists(os.path.join(parent, "events.jsonl")) else ""

    def is_users(self, path: str) -> bool:
        own_part = "/" + path.removeprefix(self._study_dir)
        # Only the run's top folder is excluded, since its copy of the study may be the one that runs.
        if any(name in own_part for name in _INSTALLED) or os.path.dirname(path) == self._run_dir:
            return False
        return self._is_users.get(max(filter(path.startswith, self._is_users), key=len, default=""), True)


def absolute(path: str) -> str:
    if ".." not in path:
        return os.path.abspath(path)
    # After a link, ".." is the parent of its target.
    folder, name = os.path.split(path)
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _with_slash(folder: str) -> str:
    return os.path.join(os.path.abspath(folder), "")
