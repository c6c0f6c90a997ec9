"""Opens other tools' files, plain or gzipped, within size limits, and follows them as they grow."""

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

# A file's format is recognised from this much of its start.
HEAD_BYTES = 1 << 16
# The file that marks a folder as one of tuitune's own runs.
JOURNAL_NAME = "events.jsonl"
# Content up to this size is exempt from the limit on the compression ratio.
GZIP_ALLOWANCE_BYTES = 1 << 20
# Small enough that decoding one block does not hold up a key press.
BLOCK_BYTES = 1 << 16
# To tell an append from a rewrite, everything read so far is compared with the file. For a followed file above
# COMPARED_AT_ONCE_BYTES, each full comparison is followed by a wait of COMPARISON_REST times its duration. During that
# wait only the last COMPARED_END_BYTES are compared.
COMPARED_AT_ONCE_BYTES = 4 << 20
COMPARISON_REST = 50
COMPARED_END_BYTES = 1 << 12
# File times move in ticks of the kernel's clock, or on some file systems in whole seconds.
TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000


class Stamp(NamedTuple):
    """A file's identity, size and times. A changed stamp means that the content may have changed."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path | str) -> "Stamp":
        return cls.from_status(os.stat(path))  # noqa: PTH116

    @classmethod
    def from_status(cls, status: os.stat_result) -> "Stamp":
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def age_s(self) -> float:
        return time.time() - self.modified_ns / 1e9

    @property
    def is_settled(self) -> bool:
        """Whether the next write is sure to change the stamp. A write within the same clock tick might not."""
        return abs(time.time_ns() - self.changed_ns) > (TICK_NS if self.changed_ns % 10**9 else COARSE_TICK_NS)


def stamps_of(paths: Iterable[Path]) -> dict[Path, Stamp]:
    """Returns the stamps of the paths that exist."""
    stamps = {}
    for path in paths:
        with suppress(OSError):
            stamps[path] = Stamp.of(path)
    return stamps


@contextmanager
def opened(path: Path) -> Iterator[tuple[BufferedIOBase, BufferedIOBase]]:
    """Yields a stream of the content and the raw file. They are the same object unless the file is gzipped."""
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


def head_of(path: Path, size_bytes: int, errors: str = "replace") -> str:
    with opened(path) as (content, _):
        return content.read(size_bytes).decode("utf-8-sig", errors)


def end_of(path: Path, size_bytes: int) -> str:
    """Returns the end of a log, or "" if it cannot be read."""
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


class Prefix:
    """A checksum of the part of a file that has been read, to detect whether that part is rewritten."""

    def __init__(self, path: Path, stamp: Stamp | None = None, start: int = 0) -> None:
        """`stamp` was taken before reading began, at byte `start`."""
        self._path, self._start = path, start
        self._size = self._checksum = 0
        self._end = b""
        self._stamp, self._is_sure = stamp, stamp is not None and stamp.is_settled
        self._due_at = 0.0

    def extend(self, data: bytes) -> None:
        self._size += len(data)
        self._checksum = zlib.crc32(data, self._checksum)
        self._end = (self._end + data[-COMPARED_END_BYTES:])[-COMPARED_END_BYTES:]

    def is_intact(self, stamp: Stamp, *, will_ask_again: bool, rest: bytes = b"") -> bool:
        """Whether the file still holds the prefix.

        This is cheap while the stamp is unchanged. `rest` is the bytes that followed the prefix, which are compared too
        if the stamp is unchanged.
        """
        changed, self._stamp = stamp != self._stamp, stamp
        if self._is_sure and not changed:
            return True
        if will_ask_again and self._size > COMPARED_AT_ONCE_BYTES and time.monotonic() < self._due_at:
            self._is_sure = False
            return not changed or self._ends_alike()
        self._is_sure, started = stamp.is_settled, time.thread_time()
        is_same = self._is_same(b"" if changed else rest)
        self._due_at = time.monotonic() + COMPARISON_REST * (time.thread_time() - started)
        return is_same

    def _ends_alike(self) -> bool:
        with opened(self._path) as (content, _):
            content.seek(self._start + self._size - len(self._end))
            return content.read(len(self._end)) == self._end

    def _is_same(self, rest: bytes) -> bool:
        with opened(self._path) as (content, _):
            content.seek(self._start)
            checksum, left = 0, self._size
            while left and (data := content.read(min(left, 1 << 20))):
                checksum, left = zlib.crc32(data, checksum), left - len(data)
            return not left and checksum == self._checksum and content.read(len(rest)) == rest


class Tail:
    """A read position in a growing file. The caller uses `take` to consume the bytes that form complete records."""

    def __init__(self, path: Path, stamp: Stamp | None = None) -> None:
        self.path = path
        self.offset = 0
        self.progress = 0.0
        # What has been read and not taken.
        self.rest = b""
        self._taken = Prefix(path, stamp)

    def is_intact(self, stamp: Stamp | None = None, *, will_ask_again: bool = False) -> bool:
        """Whether the file still begins with what was taken."""
        return self._taken.is_intact(stamp or Stamp.of(self.path), will_ask_again=will_ask_again, rest=self.rest)

    def take(self, count: int) -> bytes:
        taken, self.rest = self.rest[:count], self.rest[count:]
        self._taken.extend(taken)
        self.offset += count
        return taken

    def blocks(self) -> Iterator[bytes]:
        """Reads a block at a time, and after each one yields all the bytes that have not been taken yet."""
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

    def lines(self, errors: str = "strict") -> Iterator[str]:
        """Yields the new lines that are complete, and takes them."""
        for data in self.blocks():
            yield from self.take(data.rfind(b"\n") + 1).decode("utf-8-sig", errors).split("\n")[:-1]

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
