"""Content hashes of files and of plain data.

A build can depend on a folder too. `src/*.{c,h}` stands for the names in `src` that have those suffixes, `src/*`
for all its names but those of notes, logs and runs, and `src/**` for its being there.
"""

import contextlib
import functools
import hashlib
import os
import stat
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from tuitune.model.inputs import ABSENT
from tuitune.store.files import write_whole
from tuitune.xdg import cache_folder

HASH_CHARS = 32
# In the cache's folder: the digests of large files, such as compilers, which would take each run a while.
DIGESTS_FOLDER = "digests"
_LARGE_BYTES = 1 << 20
# A file changed this recently could change again within the clock's resolution.
_SETTLED_NS = 2 * 10**9
_SYSTEM_FOLDERS = (
    "/bin/",
    "/lib/",
    "/lib64/",
    "/usr/bin/",
    "/usr/include/",
    "/usr/lib/",
    "/usr/libexec/",
    "/usr/sbin/",
)
_SYSTEM_LOOK_EVERY_S = 0.5
_MAX_REMEMBERED = 50_000
_READ_BYTES = 1 << 16
_NO_SOURCES = (".log", ".txt", ".md", ".out", ".o", ".d", "~", "#")
_NO_SOURCE_NAMES = ("log", "__pycache__", "tuitune-runs")


class FileState(NamedTuple):
    digest: str
    changed_ns: int


_Signature = tuple[int, ...]
_NO_FILE = FileState(ABSENT, 0)
_remembered: dict[str, tuple[_Signature, FileState]] = {}
# The first builds of all slots end at about the same time, and name the same compiler.
_hashing_large = threading.Lock()


def cache_root() -> Path:
    return cache_folder() / "builds"


def hash_of(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:HASH_CHARS]


def hash_file(path: str | Path, copy: Callable[[bytes], object] | None = None) -> str:
    """`copy` is given the content too, piece by piece."""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        # Not hashlib.file_digest, whose buffer costs more than hashing a small file does.
        while data := file.read(_READ_BYTES):
            digest.update(data)
            if copy:
                copy(data)
    return digest.hexdigest()[:HASH_CHARS]


def hash_source(path: str) -> str:
    """The hash of a file that is looked at often and changes rarely. ABSENT if there is no such file."""
    return state_of(path).digest


def states_of(paths: Iterable[str]) -> list[FileState]:
    """Like `state_of`, for a build's many files. System files are checked once in `_SYSTEM_LOOK_EVERY_S`.

    A build that overlaps a system upgrade then gets the old digests, and so is stale at the next check.
    """
    system, folders = _system_states(time.monotonic() // _SYSTEM_LOOK_EVERY_S), dict[str, _Signature]()

    def look_at(path: str) -> FileState:
        state = _state_within(path, folders)
        if path.startswith(_SYSTEM_FOLDERS):
            system[path] = state
        return state

    return [system.get(path) or look_at(path) for path in paths]


@functools.lru_cache(1)
def _system_states(period: float) -> dict[str, FileState]:
    return {}


def _state_within(path: str, folders: dict[str, _Signature]) -> FileState:
    """Most paths that a build tries do not exist. They are not checked again while their folder is unchanged."""
    if (known := _remembered.get(path)) and known[1] is not _NO_FILE:
        return state_of(path)
    if (folder := path.rpartition("/")[0]) not in folders:
        folders[folder] = _signature_of_folder(folder)
    if known and known[0] == folders[folder]:
        return _NO_FILE
    # A link's target may appear elsewhere.
    if (state := state_of(path)) is _NO_FILE and folders[folder] and not os.path.lexists(path):
        _remember(path, folders[folder], state, folders[folder][-1])
    return state


def state_of(path: str) -> FileState:
    try:
        if path.endswith(("*", "}")) and not os.path.lexists(path):
            return _state_of_listing(path)
        link = os.lstat(path)
        status = os.stat(path) if stat.S_ISLNK(link.st_mode) else link
        if not stat.S_ISREG(status.st_mode):
            return _state_of_folder(path) if stat.S_ISDIR(status.st_mode) else _NO_FILE
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, link.st_ctime_ns)
        if (known := _remembered.get(path)) and known[0] == signature:
            return known[1]
        is_lasting = status.st_size >= _LARGE_BYTES and _is_settled(max(signature[-2:]))
        digest = _hash_large(path, signature) if is_lasting else hash_file(path)
        # The date is read again, since the file may have been saved while it was hashed.
        state = FileState(digest, max(os.stat(path).st_ctime_ns, link.st_ctime_ns))
    except OSError:
        if (known := _remembered.get(path)) and known[1] is not _NO_FILE:
            _remembered.pop(path, None)
        return _NO_FILE
    _remember(path, signature, state, state.changed_ns)
    return state


def _signature_of_folder(folder: str) -> _Signature:
    """Empty if there is none."""
    try:
        status = os.stat(f"{folder}/")
    except OSError:
        return ()
    return status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns


def _is_settled(changed_ns: int) -> bool:
    return time.time_ns() - changed_ns > _SETTLED_NS


def _remember(path: str, signature: _Signature, state: FileState, changed_ns: int) -> None:
    if _is_settled(changed_ns) and len(_remembered) < _MAX_REMEMBERED:
        _remembered[path] = (signature, state)


def _hash_large(path: str, signature: _Signature) -> str:
    # Hosts may share a cache, and each have a file of their own at this path.
    note = cache_root() / DIGESTS_FOLDER / hash_of(os.fsencode(path), os.uname().nodename)
    with _hashing_large:
        with contextlib.suppress(OSError, ValueError):
            digest, _, seal = note.read_text().partition(" ")
            if seal == hash_of(digest, signature):
                return digest
        digest = hash_file(path)
        with contextlib.suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            write_whole(note, f"{digest} {hash_of(digest, signature)}".encode())
    return digest


def _state_of_folder(path: str) -> FileState:
    """A folder that appears where a build found nothing may hold what it was looking for."""
    if not os.path.isdir(path):
        return _NO_FILE
    is_link = os.path.islink(path)
    digest = hash_of("folder", os.fsencode(os.readlink(path)) if is_link else None)
    return FileState(digest, os.lstat(path).st_ctime_ns if is_link else 0)


def _state_of_listing(path: str) -> FileState:
    folder, _, pattern = path.rpartition("/")
    if pattern == "**":
        return _state_of_folder(folder)
    if pattern != "*" and not (pattern.startswith("*.{") and pattern.endswith("}")):
        return _NO_FILE
    if not (signature := _signature_of_folder(folder)):
        return _NO_FILE
    if (known := _remembered.get(path)) and known[0] == signature:
        return known[1]
    suffixes = tuple(f".{suffix}" for suffix in pattern[3:-1].split(","))
    with os.scandir(f"{folder}/") as listed:
        shown = [entry for entry in listed if not entry.name.startswith(".")]
    entries = [each for each in shown if (_may_be_source(each) if pattern == "*" else each.name.endswith(suffixes))]
    if not entries:
        return _NO_FILE
    # No name was added after the folder last changed, nor after the last change to one of these files.
    changed_ns = min(signature[-1], max(entry.stat(follow_symlinks=False).st_ctime_ns for entry in entries))
    state = FileState(hash_of(sorted(os.fsencode(entry.name) for entry in entries)), changed_ns)
    _remember(path, signature, state, signature[-1])
    return state


def _may_be_source(entry: os.DirEntry[str]) -> bool:
    if entry.name in _NO_SOURCE_NAMES or entry.name.endswith(_NO_SOURCES):
        return False
    may_hold_runs = entry.is_dir() and "-packages/" not in entry.path
    return not (may_hold_runs and any(any(Path(entry).glob(f"{depth}events.jsonl")) for depth in ("", "*/")))
