"""Results whose work is done only when they are read, such as generators and lazy arrays."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from tuitune.workers.child.checking.containers import ATOMS, is_tensor

_MAX_DEPTH = 4
# These libraries' objects are already computed, and converting one to an array would add to the kernel's time.
_EAGER_LIBRARIES = frozenset({"pandas", "polars", "pyarrow", "PIL"})


def deferred_parts(value: Any, depth: int = 0) -> Iterator[Any]:
    if isinstance(value, (list, tuple, dict)):
        items = value.values() if isinstance(value, dict) else value
        if depth < _MAX_DEPTH and not ATOMS.issuperset(map(type, items)):
            for item in items:
                yield from deferred_parts(item, depth + 1)
    elif isinstance(value, Iterator) or _is_lazy_array(value):
        yield value


def finish(value: Any) -> None:
    for part in deferred_parts(value):
        if isinstance(part, Iterator):
            collections.deque(part, maxlen=0)
        elif hasattr(part, "block_until_ready"):
            # A JAX array. This waits for it without copying it from its device.
            part.block_until_ready()
        else:
            np.asarray(part)


def _is_lazy_array(value: Any) -> bool:
    kind = type(value)
    if not hasattr(kind, "__array__") or isinstance(value, (np.ndarray, np.generic)) or is_tensor(value):
        return False
    if hasattr(kind, "block_until_ready"):
        return True
    return not hasattr(kind, "__cuda_array_interface__") and kind.__module__.partition(".")[0] not in _EAGER_LIBRARIES
