"""The study's files that a host needs, with their current hashes."""

import ast
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tuitune.backends import headers
from tuitune.backends.command.project import entries_of
from tuitune.engine.cluster.messages import File, Files
from tuitune.store.hashing import hash_source
from tuitune.store.versions import mode_for_copy
from tuitune.workers.jobs import Recipe

# Larger files are taken to be data, and are not searched for includes or imports.
MAX_SOURCE_BYTES = 1 << 22
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".cuh", ".inc", ".inl")
_COMPUTED_INCLUDE = re.compile(rb"^[ \t]*#[ \t]*include[ \t]+\w", re.MULTILINE)
_NATIVE_FLAG = re.compile(rb"-m(?:arch|cpu)=native|-xHost|target-cpu(?:-features)?=(?:host|native)")
_NATIVE_OPTION = re.compile(r"\b(?:native|host|xHost)\b")


class StudyFiles:
    """Finds the files in advance, since a host needs them before a job starts.

    A local run does not have to: it learns of some files only after a job has read them.
    """

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        written, here = recipe.options.get("flags"), Path(recipe.study_dir)
        flags = [str(flag) for flag in written] if isinstance(written, list) else []
        flags += recipe.tuned_words
        # An absolute path is taken to be an installed library, which the host must already have.
        include_folders = [each for each in headers.include_folders(flags) if not each.startswith("/")]
        libraries = [each for each in headers.libraries_in_flags(flags) if not each.startswith("/")]
        includes = [f"-I{each}" for each in include_folders]
        tuned_files = headers.files_in_flags(recipe.tuned_words, here)
        named = [*recipe.files, *tuned_files]
        named = headers.reached_files(named, includes, here) if includes or tuned_files else named
        if recipe.backend == "command" and (project := recipe.options["project"]) and not project.startswith("/"):
            named += [f"{project}/{name}" for name, entry in entries_of(str(here / project)) if entry.is_file()]
        pending = [self._absolute(name) for name in [*named, *libraries]]
        import_folders = {Path(path).parent for path in pending if path.endswith(".py")}
        self._paths = set(pending)
        # Whether a build targets the CPU that it is compiled on, as with -march=native.
        self.names_native = bool(
            _NATIVE_OPTION.search(repr([*recipe.options.values(), recipe.compile.env, recipe.tuned_words]))
        )
        while pending:
            source = _source_of(path := Path(pending.pop()))
            self.names_native |= bool(_NATIVE_FLAG.search(source))
            reached = list(_imported_by(source, import_folders)) if path.suffix == ".py" else []
            if _COMPUTED_INCLUDE.search(source):
                for folder in (path.parent, *(here / each for each in include_folders)):
                    reached += [each for each in folder.glob("*") if each.suffix in _HEADER_SUFFIXES]
            new = {self._absolute(str(each)) for each in reached} - self._paths
            self._paths |= new
            pending += new

    def now(self) -> Files:
        digests = {path: hash_source(path) for path in self._paths}
        return {path: File(digest, mode_for_copy(Path(path))) for path, digest in digests.items() if digest}

    def _absolute(self, name: str) -> str:
        return os.path.normpath(Path(self.recipe.study_dir, name))


def _source_of(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_SOURCE_BYTES else b""


def _imported_by(source: bytes, folders: set[Path]) -> Iterator[Path]:
    """The modules and packages in these folders that a Python file imports."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    for name in {name.partition(".")[0] for name in names}:
        for folder in folders:
            yield from folder.glob(f"{name}.py")
            yield from folder.glob(f"{name}/**/*.py")
