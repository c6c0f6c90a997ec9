"""Writing a file so that no reader sees half of it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal


@contextlib.contextmanager
def replacing(path: Path, mode: Literal["w", "wb"]) -> Iterator[Any]:
    """A file that takes the place of `path` when it is closed without an error."""
    temporary = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with temporary.open("w", encoding="utf-8", newline="") if mode == "w" else temporary.open("wb") as file:
            yield file
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, *, durable: bool = False) -> None:
    """`durable` makes it survive a power cut too."""
    with replacing(path, "wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
