"""What CPU this is."""

from __future__ import annotations

import functools
import hashlib
import platform
import re
from pathlib import Path


@functools.cache
def cpu_identity() -> str:
    """The model, with a hash of the instruction sets: a virtual machine's model name says little."""
    path = Path("/proc/cpuinfo")
    if not path.exists():
        return platform.processor() or platform.machine()
    with path.open() as file:
        fields = dict(re.findall(r"^([^\t\n]+)\s*: (.*)$", file.read(1 << 14).partition("\n\n")[0], re.MULTILINE))
    kind = [fields.get(name) for name in ("cpu family", "model", "flags", "CPU part", "Features")]
    return f"{fields.get('model name', platform.machine())} ({hashlib.sha256(repr(kind).encode()).hexdigest()[:8]})"
