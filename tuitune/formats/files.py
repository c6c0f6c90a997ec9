"""Other tools' files, plain or gzipped: opened within limits, and followed as they grow."""

import gzip
import os
import stat
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import NamedTuple

from tuitune.formats.limits import MAX_FILE_BYTES, MAX_GZIP_RATIO, MAX_RECORD_BYTES
from tuitune.model.errors import InputError

# Up to this size, a file may shrink by any ratio.
GZIP_ALLOWANCE_BYTES = 1 << 20
# Small enough that decoding one block does not hold up a key press.
BLOCK_BYTES = 1 << 16
# To tell growth from a rewrite, this much of the start and of the end of what was read is compared.
CHECKED_START_BYTES = 1 << 20
CHECKED_END_BYTES = 1 << 12


class Stamp(NamedTuple):
    """Differs whenever a file's content may."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        status = path.stat()
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def age_s(self) -> float:
        return time.time() - self.modified_ns / 1e9


def stamps_of(paths: Iterable[Path]) -> dict[Path, Stamp]:
    """Of those that are there."""
    stamps = {}
    for path in paths:
        with suppress(OSError):
            stamps[path] = Stamp.of(path)
    return stamps


@contextmanager
def opened(path: Path) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """A file's content, and the file itself: the same, unless it is gzipped."""
    # Opening a pipe would wait for a writer.
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError(f"{path}: not a regular file")
    with path.open("rb") as file:
        try:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file, file
        except EOFError:
            raise InputError(f"{path}: the gzip stream is cut short") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path}: the gzip stream is damaged: {error}") from None


def head_of(path: Path, size_bytes: int) -> str:
    with opened(path) as (content, _):
        return content.read(size_bytes).decode("utf-8-sig", "replace")


def end_of(path: Path, size_bytes: int) -> str:
    """The end of a log, or nothing if there is none."""
    try:
        with opened(path) as (_, file):
            file.seek(max(path.stat().st_size - size_bytes, 0))
            return file.read(size_bytes).decode(errors="replace")
    except (OSError, ValueError, InputError):
        return ""


def describe_problem(path: Path, error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename or path}: {error.strerror or error}"
    return str(error) if isinstance(error, InputError) else f"{path}: cannot be read: {error!r}"


class Tail:
    """A place in a file. Whoever reads says with `take` how much of what it saw was whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        self.progress = 0.0
        # What has been read and not taken.
        self.rest = b""
        self._start_checksum = 0
        self._end = b""

    def is_intact(self) -> bool:
        """Whether the file still begins with what was taken."""
        with opened(self.path) as (content, file):
            if content is not file:
                return False
            start = file.read(min(self.offset, CHECKED_START_BYTES))
            file.seek(self.offset - len(self._end))
            return zlib.crc32(start) == self._start_checksum and file.read(len(self._end)) == self._end

    def take(self, count: int) -> bytes:
        taken, self.rest = self.rest[:count], self.rest[count:]
        if self.offset < CHECKED_START_BYTES:
            self._start_checksum = zlib.crc32(taken[: CHECKED_START_BYTES - self.offset], self._start_checksum)
        self._end = (self._end + taken[-CHECKED_END_BYTES:])[-CHECKED_END_BYTES:]
        self.offset += count
        return taken

    def blocks(self) -> Iterator[bytes]:
        """Everything not yet taken, each time that more has been read."""
        self.rest = b""
        with opened(self.path) as (content, file):
            size = os.fstat(file.fileno()).st_size
            content.seek(self.offset)
            # Doubling keeps the cost of one long record linear.
            while data := content.read(max(BLOCK_BYTES, len(self.rest))):
                self._check_limits(size, file.tell(), self.offset + len(self.rest) + len(data))
                self.rest += data
                self.progress = min(file.tell() / max(size, 1), 1.0)
                yield self.rest

    def lines(self) -> Iterator[str]:
        """The new lines that have ended."""
        for data in self.blocks():
            yield from self.take(data.rfind(b"\n") + 1).decode("utf-8-sig", "replace").split("\n")[:-1]

    def _check_limits(self, size: int, stored_bytes: int, content_bytes: int) -> None:
        if max(size, content_bytes) > MAX_FILE_BYTES:
            raise InputError(f"{self.path}: larger than the limit of {MAX_FILE_BYTES >> 30} GB")
        if content_bytes > max(GZIP_ALLOWANCE_BYTES, MAX_GZIP_RATIO * stored_bytes):
            raise InputError(f"{self.path}: unzips to more than the limit of {MAX_GZIP_RATIO} times its size")
        if len(self.rest) >= MAX_RECORD_BYTES:
            raise InputError(
                f"{self.path}: the record at byte {self.offset:,} is longer than the limit of "
                f"{MAX_RECORD_BYTES >> 20} MB"
            )
