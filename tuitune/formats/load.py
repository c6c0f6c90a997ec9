"""One run of another tool, read once."""

from collections.abc import Sequence
from pathlib import Path

from tuitune.formats.files import describe_problem
from tuitune.formats.importer import Importer
from tuitune.formats.reader import Reader, ReadOptions
from tuitune.formats.scan import Problem, Scanner
from tuitune.model.errors import InputError
from tuitune.model.table import Table

MAX_LISTED = 20


def require_one_run(path: Path, runs: Sequence[Path], problems: Sequence[str]) -> None:
    if not runs:
        raise InputError("\n".join(problems[:MAX_LISTED]) or f"{path}: no runs or results were found there")
    if len(runs) > 1:
        listed = [f"  {run}" for run in runs[:MAX_LISTED]] + ["  …"] * (len(runs) > MAX_LISTED)
        raise InputError("\n".join([f"{path} holds {len(runs):,} runs. Name one of them:", *listed]))


def read_table(path: Path, options: ReadOptions | None = None) -> Table:
    """The results in a file or folder, which must be exactly one run. Raises InputError."""
    findings = list(filter(None, Scanner(options or ReadOptions()).walk(path)))
    readers = [found for found in findings if isinstance(found, Reader)]
    problems = [found.message for found in findings if isinstance(found, Problem)]
    require_one_run(path, [reader.path for reader in readers], problems)
    return table_of(readers[0])


def table_of(reader: Reader) -> Table:
    importer = Importer(reader, keep_originals=False)
    try:
        for step in importer.steps():
            step()
    except OSError as error:
        raise InputError(describe_problem(reader.path, error)) from error
    return importer.table
