"""Runs in files and folders, ours and other tools', read once."""

from collections.abc import Sequence
from pathlib import Path

from tuitune.formats.files import describe_problem
from tuitune.formats.load import find_runs, require_one_run
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.scan import OwnRun
from tuitune.model.errors import InputError
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source
from tuitune.store.run_directory import is_run

_DEFAULTS = ReadOptions()


def source_of(run: Reader | OwnRun) -> Source:
    return JournalSource(run.path) if isinstance(run, OwnRun) else ImportedSource(run)


def open_sources(paths: Sequence[Path], options: ReadOptions = _DEFAULTS) -> tuple[list[Source], list[str]]:
    """Every run, fully read, and a notice for each file that could not be."""
    runs, notices = find_runs(paths, options, is_run)
    sources = []
    for run in runs:
        try:
            sources.append(_read(run))
        except InputError as error:
            notices.append(str(error))
    return sources, notices


def open_source(path: Path, options: ReadOptions = _DEFAULTS) -> Source:
    """The one run at a path, fully read. Raises InputError if there is none, or more than one."""
    runs, notices = find_runs([path], options, is_run)
    require_one_run(path, [run.path for run in runs], notices)
    return _read(runs[0])


def _read(run: Reader | OwnRun) -> Source:
    try:
        source = source_of(run)
        source.refresh()
    except OSError as error:
        raise InputError(describe_problem(run.path, error)) from error
    return source
