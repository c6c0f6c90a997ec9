"""The journal: append-only JSON Lines, with one writer and any number of readers."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tuitune.model.errors import InputError, RunError
from tuitune.model.events import FORMAT_VERSION, Created, Ended, Event, Noticed
from tuitune.model.fold import apply_event
from tuitune.model.table import Table

# Small enough that folding one chunk does not hold up a key press.
CHUNK_BYTES = 1 << 17
MAX_LINE_BYTES = 1 << 26

Entry = tuple[Event, int]

_decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)
_encoder = msgspec.json.Encoder()


class _Header(msgspec.Struct):
    """The one part of a journal that every format version shares."""

    tuitune_format: int


class JournalReader:
    """Reads what was appended since the last call, and waits out an unfinished last line."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset

    def chunks(self) -> Iterator[list[Entry]]:
        check_format(self.path)
        with self.path.open("rb") as file:
            file.seek(self.offset)
            while data := file.read(CHUNK_BYTES):
                if not data.endswith(b"\n"):
                    data += file.readline(MAX_LINE_BYTES)
                *lines, unfinished = data.split(b"\n")
                if len(unfinished) >= MAX_LINE_BYTES:
                    raise InputError(f"{self.path}: a line is longer than {MAX_LINE_BYTES >> 20} MB")
                if lines:
                    yield [self._decode(line) for line in lines]
                if unfinished:
                    return

    def _decode(self, line: bytes) -> Entry:
        offset = self.offset
        self.offset += len(line) + 1
        try:
            return _decoder.decode(line), offset
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return _damage(offset), offset


def check_format(path: Path) -> None:
    with path.open("rb") as file:
        try:
            version = msgspec.json.decode(file.readline(CHUNK_BYTES), type=_Header).tuitune_format
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise InputError(f"{path}: not a tuitune journal: line 1 names no format") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path}: this run is in format {version}, and this tuitune reads up to "
            f"{FORMAT_VERSION}. Upgrade tuitune to open it."
        )


def fold(table: Table, entries: list[Entry]) -> None:
    for event, offset in entries:
        try:
            apply_event(table, event, offset)
        except (IndexError, OverflowError):
            apply_event(table, _damage(offset))


def _damage(offset: int) -> Noticed:
    return Noticed("damage", f"The journal is damaged at byte {offset:,}. What it held there is left out.")


def read_result(path: Path, offset: int) -> Ended:
    with path.open("rb") as file:
        file.seek(offset)
        return msgspec.json.decode(file.readline(), type=Ended)


def first_line(at: float) -> bytes:
    return _encoder.encode(Created(FORMAT_VERSION, at)) + b"\n"


class JournalWriter:
    """Appends events. Each is in the file, and so survives a kill, when `append` returns."""

    def __init__(self, path: Path, whole_bytes: int) -> None:
        self.path = path
        self.size = whole_bytes
        self._fd = os.open(path, os.O_WRONLY | os.O_APPEND)
        # A torn last line was never an event, and the next one must not join it.
        os.ftruncate(self._fd, whole_bytes)

    def append(self, events: list[Event]) -> list[Entry]:
        data, entries = bytearray(), []
        for event in events:
            entries.append((event, self.size + len(data)))
            _encoder.encode_into(event, data, -1)
            data += b"\n"
        try:
            written = 0
            while written < len(data):
                written += os.write(self._fd, data[written:])
        except OSError as error:
            os.ftruncate(self._fd, self.size)
            raise RunError(f"cannot write {self.path}: {error.strerror}") from error
        self.size += len(data)
        return entries

    def sync(self) -> None:
        os.fsync(self._fd)

    def close(self) -> None:
        os.close(self._fd)
