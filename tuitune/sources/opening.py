"""The one way to open a path: the runs in files and folders, ours and other tools', read once."""

from collections.abc import Sequence
from pathlib import Path

from tuitune.formats.files import describe_problem
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.scan import TOO_DEEP, OwnRun, Problem, Scanner, Withdrawn
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.own_objective import require_objective
from tuitune.sources.source import Source
from tuitune.store.run_directory import is_run

MAX_LISTED = 20
MAX_BESIDE = 5
_DEFAULTS = ReadOptions()


def source_of(run: Reader | OwnRun, *, keep_originals: bool = True) -> Source:
    if isinstance(run, OwnRun):
        return JournalSource(run.path)
    return ImportedSource(run, keep_originals=keep_originals)


def open_sources(paths: Sequence[Path], options: ReadOptions = _DEFAULTS) -> tuple[list[Source], list[str]]:
    """Every run, fully read, and a notice for each file that could not be."""
    runs, notices, _ = _find_runs(paths, options)
    sources = []
    for run in runs:
        try:
            sources.append(_read(run))
        except InputError as error:
            notices.append(str(error))
    return sources, notices


def open_source(
    path: Path, options: ReadOptions = _DEFAULTS, *, keep_originals: bool = True, other_than: Path | None = None
) -> Source:
    """The one run at a path, fully read. Raises InputError if there is none, or more than one.

    Without `keep_originals`, another tool's own records and samples are dropped, which saves memory.
    The file `other_than` does not count if there is another run.
    """
    runs, problems, passed_over = _find_runs([path], options)
    if not runs:
        lines = problems[:MAX_LISTED] or [f"{path}: no runs or results were found there"]
        lines += ["Passed over:", *(f"  {line}" for line in passed_over)] if passed_over else []
        raise InputError("\n".join(lines))
    if other_than:
        runs = [run for run in runs if not run.path.samefile(other_than)] or runs
    if len(runs) > 1:
        listed = [f"  {run.path}" for run in runs[:MAX_LISTED]] + ["  …"] * (len(runs) > MAX_LISTED)
        raise InputError("\n".join([f"{path} holds {len(runs):,} runs. Name one of them:", *listed]))
    # A file that could not be read may hold the results that the user meant, so do not silently open another run.
    if runs[0].path != path and (unread := [problem for problem in problems if not problem.endswith(TOO_DEEP)]):
        raise InputError("\n".join([*unread[:MAX_LISTED], f"To open the run beside that, name it: {runs[0].path}"]))
    source = _read(runs[0], keep_originals=keep_originals)
    if isinstance(source, JournalSource) and options.objective:
        require_objective(source.run, source.table.facts.about, options.objective)
    return source


def read_table(path: Path, options: ReadOptions = _DEFAULTS) -> Table:
    """`open_source`, for a caller that needs only the columns."""
    return open_source(path, options, keep_originals=False).table


def _find_runs(paths: Sequence[Path], options: ReadOptions) -> tuple[list[Reader | OwnRun], list[str], list[str]]:
    """The runs under some paths, a message for each file that could not be looked at, and what was passed over."""
    scanner = Scanner(options, is_run)
    runs: dict[Reader | OwnRun, None] = {}
    problems: dict[str, None] = {}
    for found in (found for path in paths for found in scanner.walk(path)):
        if isinstance(found, Reader | OwnRun):
            runs[found] = None
        elif isinstance(found, Withdrawn):
            del runs[found.run]
        elif isinstance(found, Problem):
            problems[found.message] = None
    # If the named folder is itself a run, open that: there is no other way to name it, unlike the runs inside it.
    if len(paths) == 1 and len(runs) > 1 and (named := [run for run in runs if run.path == paths[0]]):
        others = [str(run.path) for run in runs if run is not named[0]]
        listed = ", ".join(others[:MAX_BESIDE]) + " …" * (len(others) > MAX_BESIDE)
        return named[:1], [*problems, f"{paths[0]} holds other runs too. Name one to open it: {listed}"], []
    return list(runs), list(problems), scanner.passed_over.lines()


def _read(run: Reader | OwnRun, *, keep_originals: bool = True) -> Source:
    try:
        source = source_of(run, keep_originals=keep_originals)
        source.refresh()
    except OSError as error:
        raise InputError(describe_problem(run.path, error)) from error
    return source
