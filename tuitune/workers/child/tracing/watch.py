"""Doing a job's work under a trace, and telling its candidate what that found."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tuitune.workers.child.backend import Candidate
from tuitune.workers.child.tracing.footprint import Footprint
from tuitune.workers.child.tracing.trace import Trace

T = TypeVar("T")

_LOG_NAME = "compile.log"


class BuildWatch:
    """One for a compile worker's life."""

    def __init__(self, study_dir: Path, *, minds_children: bool = False) -> None:
        """`minds_children` if code in the worker could hand work to a process that it started earlier."""
        self._study_dir = study_dir
        self._minds_children = minds_children
        # What was read once for all builds.
        self._common: list[str] = []
        self._common_gap = ""
        self._hindrance = ""
        self._scratch_left: set[str] = set()

    def set_up(self, work: Callable[[], T]) -> T:
        """What its programs read counts for every build."""
        with contextlib.suppress(_HinderedError):
            return self._traced(work, None, self._keep_common)
        return work()

    def build(self, candidate: Candidate, work: Callable[[], T]) -> T:
        candidate.dependencies += self._common
        if self._common_gap:
            candidate.unknown = self._common_gap
        if self._minds_children and Trace.has_other_children():
            candidate.unknown = "may use a process that an earlier one left running"
        if not self._hindrance:
            with contextlib.suppress(_HinderedError):
                return self._traced(work, candidate.directory, lambda found: self._tell(candidate, found))
            _empty(candidate.directory)
        candidate.unknown = self._hindrance
        return work()

    def _traced(self, work: Callable[[], T], directory: Path | None, take: Callable[[Footprint], None]) -> T:
        trace = Trace()
        try:
            with trace:
                return work()
        finally:
            footprint = Footprint(trace.accesses, self._study_dir, directory)
            if self._scratch_left & trace.accesses.opened:
                footprint.gap = "reads a temporary file that an earlier one left"
            take(footprint)
            if trace.accesses.hindered:
                self._hindrance = footprint.gap
                # In place of whatever came of it.
                raise _HinderedError

    def _keep_common(self, footprint: Footprint) -> None:
        self._common = [name for name in footprint.dependencies if name not in footprint.written]
        self._common_gap = footprint.gap

    def _tell(self, candidate: Candidate, footprint: Footprint) -> None:
        self._scratch_left |= footprint.scratch_left
        candidate.dependencies = [*candidate.dependencies, *footprint.dependencies]
        candidate.written += footprint.written
        candidate.conditions += footprint.conditions
        candidate.unknown = candidate.unknown or footprint.gap


class _HinderedError(Exception):
    """The work is to be done again with no trace."""


def _empty(directory: Path) -> None:
    for path in directory.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        elif path.name != _LOG_NAME:
            path.unlink()
