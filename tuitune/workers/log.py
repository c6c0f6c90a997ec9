"""A job's output: written to its log as it comes, and capped."""

import contextlib
import os
from pathlib import Path

from tuitune.workers.child.capped import Capped

# A long log keeps this much of its start and of its end.
LOG_END_BYTES = 1 << 18


def _open_plain(path: str, flags: int) -> int:
    """A job may have put a pipe or a link in the log's place."""
    return os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW, 0o666)


class JobLog:
    """The file is made only if there is output. A log that cannot be written fails no candidate."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._kept = Capped(LOG_END_BYTES)
        self._started = False

    def add(self, data: bytes) -> None:
        self._write(self._kept.add(data))

    def close(self) -> str:
        self._write(self._kept.rest())
        return self._kept.text()

    def _write(self, data: bytes) -> None:
        if data and self._path:
            with (
                contextlib.suppress(OSError),
                open(self._path, "ab" if self._started else "wb", opener=_open_plain) as file,
            ):
                file.write(data)
            self._started = True
