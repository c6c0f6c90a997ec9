"""Telling one build of a program from another, for a run's record of its hosts."""

from __future__ import annotations

import contextlib
import hashlib
from pathlib import Path

# A compiler can have hundreds of megabytes. The cache goes by all of them.
_HASHED_BYTES = 1 << 16


def describe_program(path: str) -> str:
    """Not by its place or its date, which differ between hosts that have the same one."""
    with contextlib.suppress(OSError), Path(path).open("rb") as program:
        start = hashlib.sha256(program.read(_HASHED_BYTES)).hexdigest()[:8]
        return f"{Path(path).stat().st_size} bytes ({start})"
    return "not readable"
