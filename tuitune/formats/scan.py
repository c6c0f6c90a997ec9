"""Finds runs in files and folders, by content."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tuitune.formats.files import HEAD_BYTES, JOURNAL_NAME, describe_problem, head_of
from tuitune.formats.passed_over import PassedOver, Reason, is_passed_folder, reason_by_name
from tuitune.formats.reader import Probe, Reader, ReadOptions
from tuitune.model import plugins
from tuitune.model.errors import InputError

if TYPE_CHECKING:
    from tuitune.formats.records.search import CandidateSearch

MAX_DEPTH = 12
TOO_DEEP = f"not searched, like all that is past the limit of {MAX_DEPTH} folders deep. Name a folder nearer to it."
# This many of a root's subfolders are checked for tuitune's own runs before any reader is imported.
FIRST_FOLDERS = 1000
# Sorting more folders than this would hold up a key press.
MAX_SORTED = 10_000


@dataclass(frozen=True)
class OwnRun:
    path: Path


@dataclass(frozen=True)
class Problem:
    path: Path
    message: str


@dataclass(frozen=True)
class NewFolder:
    path: str


@dataclass(frozen=True)
class Withdrawn:
    """A run that was found earlier has turned out not to be one, or to be part of another."""

    run: Reader


# None marks a point at which a long walk can pause.
Finding = Reader | OwnRun | Problem | NewFolder | Withdrawn | None


@functools.cache
def readers() -> tuple[list[type[Reader]], list[str]]:
    """Returns the readers in the order in which they are tried, and an error for each that cannot be loaded."""
    loaded, broken = [], []
    for name in plugins.registered("readers"):
        try:
            loaded.append(plugins.load("readers", name))
        except InputError as error:
            broken.append(str(error))
    return sorted(loaded, key=lambda reader: reader.last_resort), broken


def identify(file: Path, options: ReadOptions, *, named: bool) -> tuple[type[Reader], Path] | Reason:
    """Returns a file's reader and the path of its run, or the reason why the file is skipped."""
    probe = Probe(file, head_of(file, HEAD_BYTES), named, options)
    if not probe.head.strip():
        if named:
            raise InputError(f"{file}: the file is empty")
        return Reason.EMPTY
    if "\0" in probe.head:
        if named or probe.has_table_suffix:
            raise InputError(f"{file}: holds NUL bytes, so it is not UTF-8 text. If it is UTF-16, save it as UTF-8.")
        return Reason.BINARY
    known, broken = readers()
    for reader in known:
        if (run := reader.claim(probe)) is not None:
            return reader, run
    is_json = probe.head.lstrip().startswith(("{", "["))
    if named:
        if file.suffix.lower() == ".json" and not is_json:
            raise InputError(f"{file}: not JSON: it starts with {probe.head.lstrip()[:12]!r}")
        if file.suffix.lower() in (".log", ".err", ".out"):
            raise InputError(f"{file}: holds no results. If it is a candidate's log, open the whole sweep's folder.")
        tools = ", ".join(dict.fromkeys(reader.source for reader in known))
        raise InputError(" ".join([f"{file}: cut short, or in none of the known formats ({tools}).", *broken]))
    return Reason.TABLE if probe.has_table_suffix else Reason.JSON if is_json and ".json" in file.name else Reason.TEXT


class Scanner:
    """Walks folders repeatedly. It yields each run once, and opens only the files that have changed."""

    def __init__(self, options: ReadOptions, is_own: Callable[[Path], bool]) -> None:
        self.options = options
        self._is_own = is_own
        self._runs: dict[tuple[type[Reader], Path], Reader] = {}
        self._own: dict[str, Path] = {}
        self._claimed: dict[str, Reader] = {}
        self._real_paths: dict[str, Reader] = {}
        # Hashes of the folders and file states seen in this round and the last, with the reason why a file was skipped.
        # Only hashes are kept, because a build tree has too many names.
        self._seen: dict[int, Reason | None] = {}
        self._seen_before: dict[int, Reason | None] = {}
        # What this round's full walks have skipped.
        self.passed_over = PassedOver()
        # Created on first use, because importing it would delay finding tuitune's own runs.
        self._search: CandidateSearch | None = None
        # Incremented when a run of candidate folders is dropped, so that its folders are examined again.
        self._era = 0

    def is_claimed(self, path: str) -> bool:
        return path in self._claimed or path in self._own

    def forget(self, run: Reader | OwnRun) -> None:
        """Drops a run, so that the next walk can find it again."""
        if isinstance(run, OwnRun):
            self._own = {name: path for name, path in self._own.items() if path != run.path}
            return
        if self._search is not None and self._search.forget(run):
            self._era += 1
        self._runs.pop((type(run), run.path), None)
        self._claimed = {name: reader for name, reader in self._claimed.items() if reader is not run}
        self._real_paths = {name: reader for name, reader in self._real_paths.items() if reader is not run}

    def begin_round(self) -> None:
        self._seen_before, self._seen = self._seen, {}
        self.passed_over = PassedOver()

    def walk(self, root: Path, changed: str | None = None) -> Iterator[Finding]:
        """Walks all of `root`, shallowest first, or only the `changed` folder and its new subfolders."""
        try:
            if not root.is_dir():
                if root.name == JOURNAL_NAME and self._is_own(root.parent):
                    yield self._own_run(str(root.parent))
                elif str(root) not in self._claimed:
                    found = self._examine(root, str(root))
                    yield None if isinstance(found, Reason) else found
                return
        except (InputError, OSError) as error:
            yield Problem(root, describe_problem(root, error))
            return
        era = self._era
        yield from self._walk_folders(root, changed)
        if self._era != era:
            yield from self._walk_folders(root, None)

    def _walk_folders(self, root: Path, changed: str | None) -> Iterator[Finding]:
        start = changed or str(root)
        folders, followed = deque([(start, len(Path(start).relative_to(root).parts))]), [root.resolve()]
        passed, is_too_deep = PassedOver() if changed else self.passed_over, False
        while folders:
            folder, depth = folders.popleft()
            try:
                for inner in (
                    () if self._is_covered(folder) else self._list(root, folder, passed, first=folder == start)
                ):
                    if not isinstance(inner, os.DirEntry):
                        yield inner
                    elif inner.is_symlink() and not _leads_elsewhere(inner, followed):
                        continue
                    elif depth < MAX_DEPTH:
                        if is_new := self._is_new(hash((inner.path, inner.inode()))):
                            yield NewFolder(inner.path)
                        if is_new or changed is None:
                            folders.append((inner.path, depth + 1))
                    elif not is_too_deep:
                        is_too_deep = True
                        yield Problem(Path(inner.path), f"{inner.path}: {TOO_DEEP}")
            except OSError as error:
                if folder == str(root):
                    yield Problem(root, describe_problem(root, error))
            yield None
        if search := self._search:
            for run in [run for run in self._runs.values() if search.covers(str(run.files[0]), if_unread=False)]:
                self.forget(run)
                yield Withdrawn(run)
            yield from self._reported(search.conclude(root, [*(path for _, path in self._runs), *self._own.values()]))

    def _is_covered(self, path: str) -> bool:
        return self._search is not None and bool(self._search.runs) and self._search.covers(path)

    def _look_for_candidates(self, root: Path, folder: str, files: list[os.DirEntry[str]]) -> Iterator[Finding]:
        if self._search is None:
            from tuitune.formats.records.search import CandidateSearch

            self._search = CandidateSearch(self.options, self._reader_of_a_tool)
        if (state := self._search.state_of(folder, files)) and self._is_new(hash((state, self._era))):
            tools = [reader for reader in self._runs.values() if not reader.last_resort]
            of_tools = {path for reader in tools for path in (reader.path, reader.files[0].parent)}
            yield from self._reported(self._search.look(root, Path(folder), of_tools))

    def _reported(self, search: Iterator[Reader | None]) -> Iterator[Finding]:
        assert self._search is not None
        for found in chain(search, [None]):
            while self._search.withdrawn:
                self._era += 1
                yield Withdrawn(self._search.withdrawn.pop())
            yield found

    def _reader_of_a_tool(self, file: Path) -> Reader | None:
        identity = identify(file, self.options, named=False)
        if isinstance(identity, Reason) or identity[0].last_resort:
            return None
        reader = identity[0](identity[1], ReadOptions())
        reader.files.append(file)
        return reader

    def _list(
        self, root: Path, folder: str, passed: PassedOver, *, first: bool
    ) -> Iterator[Finding | os.DirEntry[str]]:
        inner, files, settings = [], [], []
        with os.scandir(folder) as entries:
            for count, entry in enumerate(entries, 1):
                if entry.name == JOURNAL_NAME and (folder in self._own or self._is_own(Path(folder))):
                    yield self._own_run(folder)
                    return
                if _is_folder(entry):
                    if is_passed_folder(entry.name):
                        passed.add(entry.path, Reason.FOLDER)
                    elif not self._is_covered(entry.path):
                        inner.append(entry)
                elif reason := reason_by_name(entry.name):
                    passed.add(entry.path, reason)
                    settings += [entry] * entry.name.endswith((".yaml", ".yml", ".toml"))
                elif not self._is_covered(entry.path):
                    files.append(entry)
                if not count % 256:
                    yield None
        if len(inner) <= MAX_SORTED:
            inner.sort(key=lambda entry: entry.name)
        for entry in inner[: FIRST_FOLDERS if first and files else 0]:
            if not entry.is_symlink() and entry.path not in self._own and self._is_own(Path(entry.path)):
                yield self._own_run(entry.path)
        if files or settings:
            yield from self._look_for_candidates(root, folder, [*files, *settings])
        for entry in sorted(files, key=lambda entry: (entry.is_symlink(), entry.name)):
            if entry.path in self._claimed or self._is_covered(entry.path):
                continue
            if isinstance(found := self._look_at(root, entry), Reason):
                passed.add(entry.path, found)
            yield None if isinstance(found, Reason) else found
        yield from inner

    def _own_run(self, folder: str) -> OwnRun | None:
        if folder in self._own:
            return None
        is_known = (real := os.path.realpath(folder)) in self._own
        self._own[folder] = self._own.setdefault(real, Path(folder))
        return None if is_known else OwnRun(Path(folder))

    def _is_new(self, state: int) -> bool:
        is_new = state not in self._seen and state not in self._seen_before
        self._seen.setdefault(state, self._seen_before.get(state))
        return is_new

    def _look_at(self, root: Path, entry: os.DirEntry[str]) -> Finding | Reason:
        try:
            status = entry.stat()
        except OSError:  # A broken link, a loop of links, or a file that has just gone.
            return Reason.SPECIAL
        if not entry.is_file() or not status.st_size:
            return Reason.EMPTY if entry.is_file() else Reason.SPECIAL
        state = hash((entry.path, status.st_ino, status.st_size, status.st_ctime_ns))
        if not self._is_new(state):
            return self._seen[state]
        file = Path(entry.path)
        try:
            found = self._examine(root, entry.path)
        except (InputError, OSError) as error:
            return None if isinstance(error, FileNotFoundError) else Problem(file, describe_problem(file, error))
        if isinstance(found, Reason):
            self._seen[state] = found
        else:
            del self._seen[state]
        return found

    def _examine(self, root: Path, name: str) -> Reader | Reason | None:
        file = Path(name)
        if isinstance(identity := identify(file, self.options, named=file == root), Reason):
            return identity
        if (reader := self._real_paths.get(real := os.path.realpath(file))) is not None:
            self._claimed[name] = reader
            return None
        kind, run = identity
        # A run's folder is never above the path that the user gave.
        key = (kind, run if run.is_relative_to(root) else root)
        is_new = key not in self._runs
        if is_new:
            self._runs[key] = kind(key[1], self.options)
        reader = self._claimed[name] = self._real_paths[real] = self._runs[key]
        reader.files.append(file)
        return reader if is_new else None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A loop of links.
        return False


def _leads_elsewhere(link: os.DirEntry[str], followed: list[Path]) -> bool:
    """Whether a link points outside the `followed` trees, and not above one. If so, its target is added to them."""
    target = Path(link.path).resolve()
    if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in followed):
        return False
    followed.append(target)
    return True
