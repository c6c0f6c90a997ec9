"""Running a build under a trace, and recording in its candidate which files it used."""

from __future__ import annotations

import contextlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from tuitune.trees import remove_tree
from tuitune.workers.child.backend import Backend, Built, Candidate
from tuitune.workers.child.reads.libraries import loaded_libraries
from tuitune.workers.child.tracing.accesses import Accesses
from tuitune.workers.child.tracing.footprint import Footprint
from tuitune.workers.child.tracing.trace import Trace

T = TypeVar("T")
# For a build that reads copies of the files that it depends on.
Renaming = Callable[[Accesses], Accesses]

_LOG_NAME = "compile.log"


class WatchedBackend:
    """A back end's `toolchain` and `build`, traced as much as its `tracing` asks for."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._watch = BuildWatch(backend.study_dir)
        self._compiles_in_worker = backend.variables is None
        self._sdk_files: list[str] = []

    def toolchain(self) -> dict[str, str]:
        backend, before = self._backend, set(loaded_libraries())
        facts = self._watch.set_up(backend.toolchain) if backend.tracing == "all" else backend.toolchain()
        if self._compiles_in_worker:
            # Two builds of an SDK can have one version.
            scratch = f"{tempfile.gettempdir()}/"
            self._sdk_files = [path for path in loaded_libraries() if not (path in before or path.startswith(scratch))]
            # With these in `read`, the cache also misses once a package is installed or upgraded.
            self._sdk_files += [f"{folder}/*.{{pth}}" for folder in sys.path if folder.endswith("-packages")]
        return facts

    def build(self, candidate: Candidate) -> Built:
        if self._backend.tracing == "none":
            return self._backend.build(candidate)
        # A process pool, for example, would work for this build without being traced.
        gap = (
            "may use a process that was left running" if self._compiles_in_worker and Trace.has_other_children() else ""
        )
        try:
            return self._watch.build(candidate, lambda: self._backend.build(candidate), gap)
        finally:
            candidate.dependencies = [*candidate.dependencies, *self._sdk_files]


class BuildWatch:
    """Traces all the builds of one compile worker."""

    def __init__(self, study_dir: Path) -> None:
        self._study_dir = study_dir
        # What was read once for all builds.
        self._common: list[str] = []
        self._common_gap = ""
        self._hindrance = ""
        self._seen_as: Renaming | None = None
        self._scratch_left: set[str] = set()

    def set_up(self, work: Callable[[], T]) -> T:
        """Runs `work` under a trace. The files that it reads count as inputs of every build."""

        def keep(footprint: Footprint) -> None:
            self._common = [name for name in footprint.dependencies if name not in footprint.written]
            self._common_gap = footprint.gap

        with contextlib.suppress(_HinderedError):
            return self._traced(work, None, keep)
        return work()

    def build(self, candidate: Candidate, work: Callable[[], T], gap: str = "", seen_as: Renaming | None = None) -> T:
        """Fills in the candidate's files, even if `work` raises. `gap` says why the list may be incomplete."""
        self._seen_as = seen_as
        gaps = [self._hindrance, self._common_gap, gap]

        def tell(footprint: Footprint) -> None:
            self._scratch_left |= footprint.scratch_left
            candidate.dependencies = [*candidate.dependencies, *footprint.dependencies]
            candidate.written += footprint.written
            candidate.appended += footprint.appended
            gaps.append(footprint.gap)

        try:
            done = self._build(candidate.directory, work, tell)
        finally:
            candidate.dependencies = [*candidate.dependencies, *self._common]
            candidate.knows_dependencies &= not any(gaps)
        if any(gaps):
            print(f"tuitune: this build is not cached, since it {next(filter(None, gaps))}.", file=sys.stderr)
        return done

    def _build(self, directory: Path, work: Callable[[], T], take: Callable[[Footprint], None]) -> T:
        if not self._hindrance:
            with contextlib.suppress(_HinderedError):
                return self._traced(work, directory, take)
            _empty(directory)
        return work()

    def _traced(self, work: Callable[[], T], directory: Path | None, take: Callable[[Footprint], None]) -> T:
        trace = Trace()
        try:
            with trace:
                return work()
        finally:
            accesses = self._seen_as(trace.accesses) if self._seen_as else trace.accesses
            footprint = Footprint(accesses, self._study_dir, directory)
            if self._scratch_left & trace.accesses.opened:
                footprint.gap = "reads a temporary file that an earlier one left"
            take(footprint)
            if trace.accesses.hindered:
                self._hindrance = footprint.gap
                # This replaces the work's own result or error.
                raise _HinderedError


class _HinderedError(Exception):
    """The work is to be done again with no trace."""


def _empty(directory: Path) -> None:
    for path in directory.iterdir():
        if path.name != _LOG_NAME:
            remove_tree(path)
