"""One run of another tool, read once."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from tuitune.formats.files import describe_problem
from tuitune.formats.importer import Importer
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.scan import OwnRun, Problem, Scanner
from tuitune.model.errors import InputError
from tuitune.model.table import Table

MAX_LISTED = 20


def find_runs(
    paths: Iterable[Path], options: ReadOptions, is_own: Callable[[Path], bool] = lambda _: False
) -> tuple[list[Reader | OwnRun], list[str]]:
    """The runs under some paths, and a message for each file that could not be looked at."""
    scanner = Scanner(options, is_own)
    findings = [found for path in paths for found in scanner.walk(path) if isinstance(found, Reader | OwnRun | Problem)]
    runs = [found for found in findings if not isinstance(found, Problem)]
    return runs, [found.message for found in findings if isinstance(found, Problem)]


def require_one_run(path: Path, runs: Sequence[Path], problems: Sequence[str]) -> None:
    if not runs:
        raise InputError("\n".join(problems[:MAX_LISTED]) or f"{path}: no runs or results were found there")
    if len(runs) > 1:
        listed = [f"  {run}" for run in runs[:MAX_LISTED]] + ["  …"] * (len(runs) > MAX_LISTED)
        raise InputError("\n".join([f"{path} holds {len(runs):,} runs. Name one of them:", *listed]))


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """The results in a file or folder, which must be exactly one run. Raises InputError."""
    runs, problems = find_runs([path], options or ReadOptions())
    require_one_run(path, [run.path for run in runs], problems)
    assert isinstance(runs[0], Reader)
    return table_of(runs[0])


def table_of(reader: Reader) -> Table:
    importer = Importer(reader, keep_originals=False)
    try:
        for step in importer.steps():
            step()
    except OSError as error:
        raise InputError(describe_problem(reader.path, error)) from error
    return importer.table
