"""Telling that a file is still the same one, without reading it."""

from __future__ import annotations

import os
import stat

Stamp = tuple[int, ...]
NO_FILE: Stamp = ()
# A folder, a pipe or a device.
NO_PLAIN_FILE: Stamp = (0,)


def stamp_of(path: str) -> Stamp:
    """Its last number is when the file last changed, as a `time.time_ns()`."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return NO_FILE
    if not stat.S_ISREG(status.st_mode):
        return NO_PLAIN_FILE
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
