"""Content hashes of files and of plain data."""

import hashlib
import os
import stat
import time
from pathlib import Path

import msgspec

HASH_CHARS = 32
# A file changed this recently could change again within the clock's resolution.
_SETTLED_NS = 2 * 10**9
_MAX_REMEMBERED = 50_000
_remembered: dict[str, tuple[tuple[int, ...], str]] = {}


def hash_of(*values: object) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()[:HASH_CHARS]


def hash_file(path: str | Path) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        return hashlib.file_digest(file, "sha256").hexdigest()[:HASH_CHARS]


def hash_source(path: str) -> str:
    """The hash of a file that is looked at often and changes rarely. Empty if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            return ""
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := _remembered.get(path)) and known[0] == signature:
            return known[1]
        digest = hash_file(path)
    except OSError:
        return ""
    if time.time_ns() - status.st_ctime_ns > _SETTLED_NS and len(_remembered) < _MAX_REMEMBERED:
        _remembered[path] = (signature, digest)
    return digest
