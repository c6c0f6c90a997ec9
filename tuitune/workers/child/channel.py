"""How a worker talks to the runner: messages, and a board that outlives a crash."""

from __future__ import annotations

import contextlib
import fcntl
import json
import mmap
import os
import struct
import time
from collections.abc import Iterator
from typing import Any

from tuitune.workers.child.messages import FromWorker, TimingEnded, TimingWanted, decode, encode

BOARD_BYTES = 1 << 16
# The board's last word: the seconds that do not count against the job's limit.
ALLOWANCE = struct.Struct("d")
ALLOWANCE_OFFSET = BOARD_BYTES - ALLOWANCE.size
# Above the numbers that a kernel is likely to write to or close by mistake.
FIRST_PRIVATE_FD = 200
_MAX_COMMANDS = 4
_MAX_COMMAND_CHARS = 2400


def private_copy(fd: int) -> int:
    return fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, FIRST_PRIVATE_FD)


class Channel:
    def __init__(self, fd: int) -> None:
        self.fd = private_copy(fd)
        os.close(fd)
        self._lines = os.fdopen(self.fd, "rb", closefd=False)

    def receive(self) -> Any:
        if not (line := self._lines.readline()):
            os._exit(0)
        return decode(line)

    def send(self, *messages: FromWorker) -> None:
        data = memoryview(b"".join(map(encode, messages)))
        while data:
            data = data[os.write(self.fd, data) :]

    def begin_timing(self) -> None:
        self.send(TimingWanted())
        self.receive()

    def end_timing(self) -> None:
        self.send(TimingEnded())

    @contextlib.contextmanager
    def quiet(self) -> Iterator[None]:
        """For as long as this lasts, the runner keeps compilers off the device."""
        self.begin_timing()
        try:
            yield
        finally:
            self.end_timing()


class _Board:
    """What the worker is doing, in shared memory: it costs no message, and a crash cannot lose it."""

    def __init__(self) -> None:
        self._memory: mmap.mmap | None = None
        self._phase = ""
        self._commands: list[str] = []
        self._has_junk = False
        self.allowance_s = 0.0

    def attach(self, fd: int) -> None:
        self._memory = mmap.mmap(fd, BOARD_BYTES)
        os.close(fd)

    def clear(self) -> None:
        self._commands = []
        self.phase("")
        self.allow(-self.allowance_s)

    def allow(self, seconds: float) -> None:
        """Adds this to the job's timeout."""
        self.allowance_s += seconds
        if self._memory is not None:
            # In one write, since the runner may look at any moment.
            self._memory[ALLOWANCE_OFFSET:] = ALLOWANCE.pack(self.allowance_s)

    @contextlib.contextmanager
    def uncounted(self, limit_s: float) -> Iterator[None]:
        """The block's time does not count against the job's timeout, up to `limit_s`."""
        before_s, started = self.allowance_s, time.monotonic()
        self.allow(limit_s)
        try:
            yield
        finally:
            self.allow(before_s + time.monotonic() - started - self.allowance_s)

    def phase(self, text: str, has_junk: bool = False) -> None:
        """Completes the sentence "Killed by SIGSEGV …". `has_junk` says that the arguments are not the harness's."""
        self._phase, self._has_junk = text, has_junk
        if self._memory is not None:
            shown = json.dumps({"phase": text, "has_junk": has_junk, "commands": self._commands}, ensure_ascii=False)
            data = shown.encode(errors="replace") + b"\n"
            self._memory[: len(data)] = data

    def command(self, text: str) -> None:
        if (text := text[:_MAX_COMMAND_CHARS]) not in self._commands:
            self._commands = [*self._commands, text][-_MAX_COMMANDS:]
            self.phase(self._phase, self._has_junk)


board = _Board()
