"""Content hashes of files and of plain data."""

import hashlib
import os
import stat
import time
from pathlib import Path
from typing import NamedTuple

import msgspec

from tuitune.model.inputs import ABSENT

HASH_CHARS = 32
# A file changed this recently could change again within the clock's resolution.
_SETTLED_NS = 2 * 10**9
_MAX_REMEMBERED = 50_000
_READ_BYTES = 1 << 16


class FileState(NamedTuple):
    digest: str
    changed_ns: int


_NO_FILE = FileState(ABSENT, 0)
_remembered: dict[str, tuple[tuple[int, ...], FileState]] = {}


def hash_of(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:HASH_CHARS]


def hash_file(path: str | Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        # Not hashlib.file_digest, whose buffer costs more than hashing a small file does.
        while data := file.read(_READ_BYTES):
            digest.update(data)
    return digest.hexdigest()[:HASH_CHARS]


def hash_source(path: str) -> str:
    """The hash of a file that is looked at often and changes rarely. ABSENT if there is no such file."""
    return state_of(path).digest


def state_of(path: str) -> FileState:
    try:
        link = os.lstat(path)
        status = os.stat(path) if stat.S_ISLNK(link.st_mode) else link  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            return _NO_FILE
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, link.st_ctime_ns)
        if (known := _remembered.get(path)) and known[0] == signature:
            return known[1]
        digest = hash_file(path)
        # Again, since it may have been saved while it was read.
        state = FileState(digest, max(os.stat(path).st_ctime_ns, link.st_ctime_ns))  # noqa: PTH116
    except OSError:
        return _NO_FILE
    if time.time_ns() - state.changed_ns > _SETTLED_NS and len(_remembered) < _MAX_REMEMBERED:
        _remembered[path] = (signature, state)
    return state
