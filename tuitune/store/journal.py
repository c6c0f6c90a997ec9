"""The journal: append-only JSON Lines, with one writer and any number of readers."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec

from tuitune.model.errors import InputError, RunError
from tuitune.model.events import FORMAT_VERSION, Created, Ended, Event, Noticed, Profiled, StateChanged
from tuitune.model.fold import Entry, MisplacedEventError, apply_event, apply_events
from tuitune.model.notices import NoticeKind
from tuitune.model.profile import Profile
from tuitune.model.table import Table
from tuitune.store import format_1
from tuitune.store.files import open_regular, replacing

# Small enough that folding one chunk does not hold up a key press.
CHUNK_BYTES = 1 << 17
MAX_LINE_BYTES = 1 << 26

_DECODERS: dict[int, Callable[[bytes], Event]] = {1: format_1.decode, 2: msgspec.json.Decoder(Event).decode}
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_encoder = msgspec.json.Encoder()


class _Header(msgspec.Struct):
    """The one part of a journal that every format version shares."""

    tuitune_format: Annotated[int, msgspec.Meta(ge=1)]
    at: float = 0.0


class Chunk(NamedTuple):
    """Some whole lines of a journal, not yet decoded."""

    data: bytes
    offset: int
    decode: Callable[[bytes], Event]

    def entries(self) -> list[Entry]:
        *lines, _ = self.data.split(b"\n")
        offsets = list(itertools.accumulate([len(line) + 1 for line in lines[:-1]], initial=self.offset))
        try:
            return list(zip(map(self.decode, lines), offsets, strict=True))
        except _UNREADABLE:
            return [(_or_damage(self.decode, line, at), at) for line, at in zip(lines, offsets, strict=True)]

    def state_changes(self) -> list[StateChanged]:
        """These are rare, so most chunks need no decoding to answer."""
        entries = self.entries() if b'"state_changed"' in self.data else []
        return [event for event, _ in entries if isinstance(event, StateChanged)]


class JournalReader:
    """Reads what was appended since the last call, and waits out an unfinished last line."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self.path = path
        self.offset = offset

    def chunks(self) -> Iterator[Chunk]:
        decode = _DECODERS[check_format(self.path)]
        with open_regular(self.path) as file:
            file.seek(self.offset)
            while data := file.read(CHUNK_BYTES):
                if not data.endswith(b"\n"):
                    data += file.readline(MAX_LINE_BYTES)
                whole_bytes = data.rfind(b"\n") + 1
                if len(data) - whole_bytes >= MAX_LINE_BYTES:
                    raise InputError(f"{self.path}: a line is longer than {MAX_LINE_BYTES >> 20} MB")
                if whole_bytes:
                    self.offset += whole_bytes
                    yield Chunk(data[:whole_bytes], self.offset - whole_bytes, decode)
                if whole_bytes < len(data):
                    return


def _or_damage(decode: Callable[[bytes], Event], line: bytes, offset: int) -> Event:
    try:
        return decode(line)
    except _UNREADABLE:
        return _damage(offset)


def _header_of(path: Path) -> _Header:
    with open_regular(path) as file:
        try:
            return msgspec.json.decode(file.readline(CHUNK_BYTES), type=_Header)
        except _UNREADABLE:
            raise InputError(f"{path}: not a tuitune journal: line 1 names no format") from None


def created_at(path: Path) -> float:
    return _header_of(path).at


def check_format(path: Path) -> int:
    """The format's version. Raises InputError unless it can be read."""
    if (version := _header_of(path).tuitune_format) > FORMAT_VERSION:
        raise InputError(
            f"{path}: this run is in format {version}, and this tuitune reads up to "
            f"{FORMAT_VERSION}. Upgrade tuitune to open it."
        )
    return version


def upgrade(path: Path) -> None:
    """Writes an older journal again in today's format, before a runner adds to it. Damaged lines stay as they are."""
    if (version := check_format(path)) == FORMAT_VERSION:
        return
    with open_regular(path) as old, replacing(path, "wb", durable=True) as new:
        new.write(first_line(msgspec.json.decode(old.readline(), type=_Header).at))
        for line in old:
            with contextlib.suppress(*_UNREADABLE):
                line = _encoder.encode(_DECODERS[version](line)) + b"\n" * line.endswith(b"\n")
            new.write(line)


def fold(table: Table, entries: list[Entry]) -> None:
    """Applies the events, with a notice of damage in place of each that is misplaced."""
    remaining = iter(entries)
    while True:
        try:
            return apply_events(table, remaining)
        except MisplacedEventError as error:
            apply_event(table, _damage(error.offset))


def _damage(offset: int) -> Noticed:
    return Noticed(
        "damage", f"The journal is damaged at byte {offset:,}. What it held there is left out.", NoticeKind.DAMAGE
    )


def read_result(path: Path, offset: int) -> Ended:
    return msgspec.json.decode(_line_at(path, offset), type=Ended)


def read_profile(path: Path, offset: int) -> Profile:
    return msgspec.json.decode(_line_at(path, offset), type=Profiled).profile


def _line_at(path: Path, offset: int) -> bytes:
    with open_regular(path) as file:
        file.seek(offset)
        return file.readline()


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
