"""Writing a file so that no reader sees half of it."""

import os
import uuid
from pathlib import Path


def write_whole(path: Path, data: bytes, *, durable: bool = False) -> None:
    """`durable` makes it survive a power cut too."""
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
