"""How a cubin's kernel is launched."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Launch:
    """All that the benchmark lane needs beside the cubin."""

    function: str
    arch: str
    grid: list[int]
    block: list[int]
    dynamic_shared_bytes: int
    # Each is {"bytes": hex}, {"scratch_bytes": size} or a place, as {"array": name, "offset_bytes": 0}. A place may
    # have a "tensor_map", which is then passed instead. None means the harness's arguments, in order.
    arguments: list[dict[str, Any]] | None = None
    # The number of blocks in a cluster, along x.
    cluster_blocks: int = 1
    is_cooperative: bool = False
    # Whether it may start while the previous kernel still runs.
    may_start_early: bool = False
    # Each is a place, and the "bytes" that are written there "count" times before each launch, as part of its time.
    fills: list[dict[str, Any]] = field(default_factory=list)
