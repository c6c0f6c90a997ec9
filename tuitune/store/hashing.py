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
_READ_BYTES = 1 << 16
_remembered: dict[str, tuple[tuple[int, ...], str]] = {}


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
    """The hash of a file that is looked at often and changes rarely. Empty if there is no such file."""
    return hash_and_date(path)[0]


def hash_and_date(path: str) -> tuple[str, int]:
    """With when the file last changed, in nanoseconds."""
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            return "", 0
        signature = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if (known := _remembered.get(path)) and known[0] == signature:
            return known[1], status.st_ctime_ns
        digest = hash_file(path)
        # Again, since it may have been saved while it was read.
        changed_ns = os.stat(path).st_ctime_ns  # noqa: PTH116
    except OSError:
        return "", 0
    if time.time_ns() - changed_ns > _SETTLED_NS and len(_remembered) < _MAX_REMEMBERED:
        _remembered[path] = (signature, digest)
    return digest, changed_ns
