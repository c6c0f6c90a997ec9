"""Identifies a build of a program, for the run's record of its hosts."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

# Only the start is hashed here, since a compiler can be hundreds of megabytes. The cache hashes the whole file.
_HASHED_BYTES = 1 << 16


def describe_program(path: str) -> str:
    """The program's size and a short hash. Its path and date are left out, since they differ between hosts."""
    with contextlib.suppress(OSError), Path(path).open("rb") as program:
        start = hashlib.sha256(program.read(_HASHED_BYTES)).hexdigest()[:8]
        return f"{Path(path).stat().st_size} bytes ({start})"
    return "not readable"
