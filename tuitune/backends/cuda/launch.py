"""How a cubin's kernel is launched."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class Launch:
    """All that the benchmark lane needs beside the cubin."""

    function: str
    arch: str
    grid: list[int]
    block: list[int]
    dynamic_shared_bytes: int
    # Each is {"array": name}, {"bytes": hex} or {"scratch_bytes": size}. None means the harness's, in order.
    arguments: list[dict[str, Any]] | None = None
