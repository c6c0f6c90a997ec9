"""Commands for a runner: one file each, taken in the order they were sent."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from tuitune.model.commands import Command
from tuitune.store.files import write_whole


class Inbox:
    def __init__(self, path: Path) -> None:
        self.path = path

    def put(self, command: Command) -> None:
        self.path.mkdir(exist_ok=True)
        # Numbered after the waiting commands, even if the clock was set back or they came from another host.
        earlier = [int(digits) for path in self.waiting() if (digits := path.name.partition("-")[0]).isdecimal()]
        number = max([time.time_ns(), *earlier]) + 1
        write_whole(self.path / f"{number:020}-{os.getpid()}.json", msgspec.json.encode(command), durable=True)

    def waiting(self) -> list[Path]:
        try:
            return sorted(path for path in self.path.iterdir() if path.suffix == ".json" and path.is_file())
        except FileNotFoundError:
            return []

    def has_other_than(self, kinds: tuple[type, ...]) -> bool:
        return any(not isinstance(_read(path), kinds) for path in self.waiting())

    def discard(self, kinds: tuple[type, ...]) -> None:
        for path in self.waiting():
            if isinstance(_read(path), kinds):
                path.unlink(missing_ok=True)

    def take(self) -> Iterator[Command | None]:
        """Each is removed only once it has been handled. None stands for one that cannot be read."""
        for path in self.waiting():
            yield _read(path)
            path.unlink(missing_ok=True)


def _read(path: Path) -> Command | None:
    try:
        command: Command = msgspec.json.decode(path.read_bytes(), type=Command)
    except (OSError, ValueError, RecursionError):
        return None
    return command
