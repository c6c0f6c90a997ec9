"""The files that an export must not replace."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from tuitune.backends.inputs import matching_files
from tuitune.formats.scan import identify
from tuitune.model.errors import InputError
from tuitune.sources.imported_source import ImportedSource
from tuitune.sources.source import Source
from tuitune.store.run_directory import RunDirectory, is_journal, is_run

_HEAD_BYTES = 1 << 16
# How the JSON, T4, CSV and Hexagon exports begin. No reader opens Markdown, so it need not be recognised.
_EXPORT_START = re.compile(
    rb'\{"schema": \d+,\n "run": |\{"schema_version": "1\.0\.0", "metadata": \{"timeunit".*"results": \[\n'
    rb"|id,status,.*\btime_s\b.*,error\b|.*row_status\ttimings_min_usecs\t"
)
# A study reaches these by an `#include` or an `import`, without naming them.
_SOURCE_SUFFIXES = "c cc cl cmake cpp cu cuh cxx h hh hip hpp inc inl ll mk mlir onnx ptx py rs s sh toml"
_SOURCE_NAME = re.compile(rf"makefile|cmakelists\.txt|.*\.({_SOURCE_SUFFIXES.replace(' ', '|')})", re.IGNORECASE)
_WORD = re.compile(r"""[^\s'"=;&|<>(){}]+""")


def require_replaceable(path: Path, source: Source) -> None:
    """Raises InputError if an export of `source` must not be written there."""
    # Check the path itself and, if it is a symbolic link, its target.
    places = dict.fromkeys([Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))])
    for place in places:
        if reason := _role_in_a_run(place) or (os.path.isfile(place) and _role_of_file(place, source)):  # noqa: PTH113
            raise InputError(f"{path} is {reason}, and is not overwritten. Choose another name.")


def is_own_export(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return _EXPORT_START.match(file.read(_HEAD_BYTES)) is not None
    return False


def _role_in_a_run(path: Path) -> str:
    """Describes the path if it is one of a run's own files, even one that does not exist yet.

    Returns "" for any other path, since a run's folder may also hold the user's reports.
    """
    for part in (path, *path.parents):
        run = RunDirectory(part.parent)
        # A journal whose first line is damaged is still worth keeping.
        if part in run.own_parts() and (is_run(run.path) or (run.journal.exists() and run.settings.exists())):
            return f"part of the run {run.path}"
    return ""


def _role_of_file(file: Path, source: Source) -> str:
    if _is_read_by(source, file):
        return "among the files that are being exported"
    if is_journal(file):
        return "a run's journal"
    if _SOURCE_NAME.fullmatch(file.name):
        return "a study or a source file"
    if any(_is_same(file, each) for each in _study_files_near(file, source)):
        return "one of a study's files"
    return "" if os.access(file, os.W_OK) else "read-only"


def _is_read_by(source: Source, file: Path) -> bool:
    if not isinstance(source, ImportedSource):
        return any(_is_same(file, part) for part in RunDirectory(source.path).own_parts())
    if any(_is_same(file, each) for each in (source.path, *source.reader.files)):
        return not (source.path.is_dir() and len(source.reader.files) > 1 and is_own_export(file))
    # A folder's reader opens more files than it lists, such as logs, even if the user named just one file.
    found = identify(source.path, source.reader.options, named=False) if source.path.is_file() else None
    folder = found[1] if isinstance(found, tuple) else source.path
    return file.is_relative_to(folder.resolve()) and file.suffix != ".md" and not is_own_export(file)


def _study_files_near(file: Path, source: Source) -> Iterator[Path]:
    """Yields the files that the run's jobs read, and those named by a study above `file` or in the current folder."""
    folders = [*file.parents, Path.cwd()]
    if not isinstance(source, ImportedSource):
        with contextlib.suppress(InputError):
            folders.append(study_dir := source.path / RunDirectory(source.path).read_settings().study_dir)
            provenance = source.table.facts.provenance
            yield from (study_dir / name for name in provenance.files.keys() - provenance.outputs())
    for folder in dict.fromkeys(folders):
        for study in folder.glob("*.toml"):
            # The study is not loaded, since one with a mistake in it still has its files.
            with contextlib.suppress(OSError, ValueError, RecursionError):
                if study.is_file() and "backend" in (keys := tomllib.loads(study.read_text(encoding="utf-8"))):
                    yield from (folder / name for name in _names_in(keys, "", folder))


def _names_in(value: object, key: str, study_dir: Path) -> Iterator[str]:
    if isinstance(value, dict):
        for inner_key, each in value.items():
            yield from _names_in(each, inner_key, study_dir)
    elif isinstance(value, list):
        for each in value:
            yield from _names_in(each, key, study_dir)
    elif isinstance(value, str) and key == "inputs":
        with contextlib.suppress(InputError):
            yield from matching_files([value], study_dir, key)
    elif isinstance(value, str) and key != "name":
        yield from (value, *_WORD.findall(value.replace("{study_dir}/", "")))


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False
