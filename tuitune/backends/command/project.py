"""Builds in a copy of the user's project, so that builds can run in parallel and leave the original alone."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tuitune.model.errors import StudyError
from tuitune.trees import remove_tree
from tuitune.workers.child.tracing.accesses import Accesses
from tuitune.xdg import cache_folder

MAX_FILES = 100_000
MAX_BYTES = 2 << 30
_PROGRAMS = Path(__file__).with_name("programs")
_LEFT_OUT = frozenset({".git", ".hg", ".svn", "__pycache__"})
# A folder with one of these is a run, a virtual environment or another of CMake's builds.
_MARKS = ("events.jsonl", "pyvenv.cfg", "CMakeCache.txt")
# ELF, an archive, LLVM's bitcode, and the precompiled headers of gcc and clang.
_COMPILED_STARTS = (b"\x7fELF", b"!<arch>", b"!<thin>", b"BC\xc0\xde", b"gpch", b"CPCH")


class ProjectCopy:
    """A copy of the project for one build. Reads of the copy are recorded as reads of the original."""

    def __init__(self, study_dir: Path, project: str) -> None:
        # The path as the study spells it, so that the project's files are known by their paths from the study.
        self._spelled = os.path.join(study_dir, os.path.normpath(project)).removesuffix("/.")  # noqa: PTH118
        self._real = os.path.realpath(self._spelled)
        self._root = Path(tempfile.gettempdir()).resolve() / f"build-{os.urandom(6).hex()}"
        self._folder = self._root / "project"
        # The project's files, by their paths from it.
        self._files: list[str] = []

    @contextlib.contextmanager
    def made(self) -> Iterator[Path]:
        """Makes the copy, and yields its folder. Until the block ends, `tuitune-build` is on PATH."""
        programs, before = self._root / "bin", dict(os.environ)
        try:
            self._copy()
            shutil.copytree(_PROGRAMS, programs)
            for program in programs.iterdir():
                program.chmod(0o700)
            os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
            os.environ.update(TUITUNE_ROOT=str(self._root), TUITUNE_CACHE=str(cache_folder() / "builds"))
            yield self._folder
        finally:
            os.environ.clear()
            os.environ.update(before)
            remove_tree(self._root)

    def files(self) -> list[str]:
        return [f"{self._spelled}/{name}" for name in self._files]

    def as_of_the_project(self, accesses: Accesses) -> Accesses:
        """Maps the paths that the build read from the copy to the original. Paths that it wrote are not mapped."""
        copy = str(self._folder)

        def original(path: str, folder: str = self._real) -> str:
            return folder + path[len(copy) :] if f"{path}/".startswith(f"{copy}/") else path

        def paths_to(place: str, paths: set[str]) -> set[str]:
            if original(place) == place:
                return {original(path, self._spelled) for path in paths}
            return {original(path if original(path) != path else place, self._spelled) for path in paths}

        return accesses._replace(
            inputs={original(place): paths_to(place, paths) for place, paths in accesses.inputs.items()},
            opened=set(map(original, accesses.opened)),
            listed={original(folder) for folder in accesses.listed - accesses.written},
        )

    def _copy(self) -> None:
        self._folder.mkdir(parents=True)
        self._files = []
        for name, entry in entries_of(self._real):
            # Skip a file that has just been deleted, such as an editor's, or that belongs to another user.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                if entry.is_symlink():
                    self._link(entry.path, self._folder / name)
                elif entry.is_dir():
                    (self._folder / name).mkdir()
                else:
                    self._files.append(name)
                    _outdate_if_compiled(Path(shutil.copy2(entry.path, self._folder / name)))

    def _link(self, link: str, copy: Path) -> None:
        """Copies a symbolic link. If it points into the project, the new link points into the copy."""
        target = os.path.realpath(link)
        is_inside = f"{target}/".startswith(f"{self._real}/")
        copy.symlink_to(os.path.relpath(target, os.path.dirname(link)) if is_inside else target)  # noqa: PTH120


def _outdate_if_compiled(path: Path) -> None:
    """Backdates a compiled file. Otherwise make would keep the user's last build, whatever the candidate's flags."""
    with path.open("rb") as file:
        if file.read(8).startswith(_COMPILED_STARTS):
            os.utime(path, (1, 1))


def entries_of(project: str) -> list[tuple[str, os.DirEntry[str]]]:
    """The files, links and folders to copy, by their paths from the project. A folder comes before its contents."""
    entries, size_bytes, pending = [], 0, [""]
    while pending:
        inside = pending.pop()
        for entry in list(os.scandir(f"{project}/{inside}")):
            with contextlib.suppress(FileNotFoundError):
                if entry.is_dir(follow_symlinks=False) and _is_copied(entry):
                    pending.append(f"{inside}{entry.name}/")
                elif entry.is_symlink() or (entry.is_file() and entry.name != "CMakeCache.txt"):
                    size_bytes += entry.stat(follow_symlinks=False).st_size
                else:
                    continue
                entries.append((inside + entry.name, entry))
        if len(entries) > MAX_FILES or size_bytes > MAX_BYTES:
            raise StudyError(
                f"'command.project' is copied for each build, and {project} has over {MAX_FILES:,} files or "
                f"{MAX_BYTES >> 30} GB. Name a smaller folder, or move its data out and leave a link."
            )
    return entries


def _is_copied(folder: os.DirEntry[str]) -> bool:
    is_marked = any(os.path.exists(f"{folder.path}/{mark}") for mark in _MARKS)  # noqa: PTH110
    is_ours = os.path.realpath(folder.path) in (os.path.realpath(tempfile.gettempdir()), str(cache_folder().resolve()))
    return not (folder.name in _LEFT_OUT or is_marked or is_ours) and os.access(folder.path, os.R_OK | os.X_OK)
