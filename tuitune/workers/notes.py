"""Reading the notes that a worker leaves on the files that it uses."""

import os

from tuitune.workers.child.messages import Declared, FileUse
from tuitune.workers.replies import checked_note

# Past this, what has been read is thrown away.
_KEPT_BYTES = 1 << 16


class Notes:
    """It keeps the file open, since the keeper removes it as soon as the worker dies."""

    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDWR)
        self._read_bytes = 0

    def read_on(self) -> tuple[Declared, list[FileUse]]:
        """Reads the new notes, between jobs. A truncated note is ignored, since its use never began."""
        new_bytes = max(os.fstat(self._fd).st_size - self._read_bytes, 0)
        data = os.pread(self._fd, new_bytes, self._read_bytes)
        self._read_bytes += len(data)
        if self._read_bytes > _KEPT_BYTES:
            os.ftruncate(self._fd, 0)
            self._read_bytes = 0
        notes = [checked_note(line) for line in data.splitlines()]
        declared = next((note for note in reversed(notes) if isinstance(note, Declared)), Declared())
        return declared, [note for note in notes if isinstance(note, FileUse)]

    def close(self) -> None:
        os.close(self._fd)
