"""Noting which of the user's files a worker imports, reads and writes.

Each use is appended to a notes file before it happens. The note therefore survives a crash, and a fork needs
no descriptor for it. What native code or another program opens is not seen.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from tuitune.workers.child.backend import Candidate
from tuitune.workers.child.messages import Declared, FileUse, Note, Order, Use, encode
from tuitune.workers.child.reads.places import Places, absolute
from tuitune.workers.child.reads.stamps import NO_FILE, NO_PLAIN_FILE, stamp_of

# A file's date comes from a clock that moves in ticks, so a second change within one would not show.
_TICK_NS = 20 * 10**6
# Python's own check of bytecode misses an edit of equal size within one second.
_BYTECODE_MARGIN_NS = 2 * 10**9
_EVENTS = frozenset({"open", "os.rename", "os.remove", "import", "ctypes.dlopen"})
_NO_FOLDER_FD = -1
_MODULE_ENDINGS = ".py", "/__init__.py"


class _FileWatch:
    def __init__(self) -> None:
        self.notes_path = ""
        self._noted: set[tuple[Use, str]] = set()
        self._only_appended: dict[str, bool] = {}
        self._hears_opens = False

    def start(self, scratch: str) -> None:
        """Call it before importing any user code. `scratch` is the worker's own temporary folder."""
        self.places = Places(scratch)
        self._is_users_code = functools.cache(lambda file: self.places.is_users(absolute(file)))
        self.notes_path = str(Path(scratch, ".file-notes"))
        Path(self.notes_path).touch()
        loader: Any = importlib.machinery.SourceFileLoader
        usual = loader.get_code
        loader.get_code = lambda instance, name: self._code_of(instance, name, usual)

    def is_users_code(self, file: str) -> bool:
        return bool(self.notes_path) and not file.startswith("<frozen") and self._is_users_code(file)

    @contextlib.contextmanager
    def job(self, order: Order, candidate: Candidate) -> Iterator[None]:
        self.places.set_work_dir(order.work_dir)
        self._noted.clear()
        self._only_appended.clear()
        try:
            yield
        finally:
            self.declare(candidate)

    def declare(self, candidate: Candidate) -> None:
        """Notes what the back end has said so far of the job's files."""
        lists = candidate.dependencies, candidate.written
        appended = [*candidate.appended, *(path for path, only in self._only_appended.items() if only)]
        if self.notes_path and (any(lists) or appended or not candidate.knows_dependencies):
            dependencies, written = (list(map(os.fsdecode, paths)) for paths in lists)
            self._append(Declared(dependencies, written, bool(candidate.knows_dependencies), appended))

    def _code_of(self, loader: Any, name: str, usual: Callable[[Any, str], CodeType]) -> CodeType:
        if not self.places.is_users(path := absolute(os.fsdecode(loader.path))):
            return usual(loader, name)
        if not self._hears_opens:
            # Installed only now, so that a worker with no user code pays nothing for it.
            self._hears_opens = True
            sys.addaudithook(self._hook())
        self._note(Use.IMPORTED, path)
        if _has_current_bytecode(path):
            return usual(loader, name)
        code: CodeType = loader.source_to_code(loader.get_data(loader.path), loader.path)
        return code

    def _hook(self) -> Callable[[str, tuple[Any, ...]], None]:
        events, hear = _EVENTS, self._hear

        # Kept minimal: Python calls it even for each `id()`, also in timed calls.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in events:
                hear(event, arguments)

        return hook

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "import" and arguments[1] is None:
            self._note_lookup(arguments[0])
        for use, given in _uses_in(event, arguments):
            try:
                path = absolute(os.fsdecode(given))
            except (TypeError, ValueError, OSError):
                continue
            if use is Use.WRITTEN and self.places.is_users(path):
                appends = event == "open" and bool(arguments[2] & os.O_APPEND)
                self._only_appended[path] = appends and self._only_appended.get(path, True)
            is_new = (use, path) not in self._noted and self.places.is_users(path)
            if is_new and (use is Use.WRITTEN or self._is_asked_by_user()):
                self._note(use, path)

    def _note_lookup(self, module: str) -> None:
        """Notes the absent files that an import tried, since creating one would change what is imported."""
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename.startswith(("<frozen", __file__)):
            frame = frame.f_back
        if frame and self.is_users_code(frame.f_code.co_filename):
            package, _, name = module.rpartition(".")
            folders = getattr(sys.modules.get(package), "__path__", ()) if package else sys.path
            for path in (absolute(f"{folder or '.'}/{name}{end}") for folder in folders for end in _MODULE_ENDINGS):
                if self.places.is_users(path) and stamp_of(path) == NO_FILE:
                    self._note(Use.READ, path)

    def _is_asked_by_user(self) -> bool:
        """Whether the user's code caused the access, and not tuitune or a library's import. Threads count as user's."""
        frame: FrameType | None = sys._getframe()
        while frame and not self.is_users_code(frame.f_code.co_filename):
            if frame.f_code.co_name == "<module>":
                return False
            frame = frame.f_back
        return True

    def _note(self, use: Use, path: str) -> None:
        stamp = stamp_of(path)
        if use is not Use.WRITTEN and stamp and abs(time.time_ns() - stamp[-1]) < _TICK_NS:
            time.sleep(_TICK_NS / 1e9)
            stamp = stamp_of(path)
        if stamp != NO_PLAIN_FILE:
            self._append(FileUse(use, path, stamp))
        self._noted.add((use, path))

    def _append(self, note: Note) -> None:
        """An error here fails the job, which must not use a file unnoticed."""
        with open(os.open(self.notes_path, os.O_WRONLY | os.O_APPEND), "wb") as notes:  # noqa: PTH123
            notes.write(encode(note))


def _uses_in(event: str, arguments: tuple[Any, ...]) -> Iterator[tuple[Use, Any]]:
    if event == "open":
        path, mode, flags = arguments
        # With no mode it is `os.open`, whose path may start from a folder that the event does not tell.
        if mode is None and not flags & os.O_CREAT and stamp_of(path) == NO_FILE:
            return
        if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            yield Use.WRITTEN, path
        else:
            yield Use.READ_OR_WRITTEN if flags & os.O_RDWR else Use.READ, path
    elif event == "os.rename" and arguments[2:] == (_NO_FOLDER_FD, _NO_FOLDER_FD):
        yield from ((Use.WRITTEN, path) for path in arguments[:2])
    elif event == "os.remove" and arguments[1] == _NO_FOLDER_FD:
        yield Use.WRITTEN, arguments[0]
    elif event == "import":
        # An extension module's file, or None. It is mapped and not copied, so it counts as data.
        yield Use.READ, arguments[1]
    elif event == "ctypes.dlopen" and "/" in str(arguments[0]):
        yield Use.READ, arguments[0]


def _has_current_bytecode(path: str) -> bool:
    """A large package on PYTHONPATH would take long to compile in each worker."""
    try:
        source, bytecode = Path(path), Path(importlib.util.cache_from_source(path))
        changed_ns = max(source.stat().st_ctime_ns, source.lstat().st_ctime_ns)
        return bytecode.stat().st_mtime_ns > changed_ns + _BYTECODE_MARGIN_NS
    except (OSError, NotImplementedError):
        return False


watch = _FileWatch()
