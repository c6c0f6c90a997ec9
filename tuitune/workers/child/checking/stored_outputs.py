"""A call's outputs as a file, which the runner can read with nothing but NumPy: a line of JSON, and then the arrays."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.workers.child.checking.outputs import Leaf, Tree, has_equality

_ALIGNMENT_BYTES = 16


class StoredOutputs:
    def __init__(self, outputs: dict[str, Tree]) -> None:
        """It shares their memory."""
        self._chunks: list[NDArray[np.uint8]] = []
        self._size_bytes = 0
        self._heading = json.dumps(self._describe(outputs)).encode()

    def digest(self, salt: str) -> str:
        return digest_of([salt.encode(), self._heading, *(chunk.data for chunk in self._chunks)])

    def write(self, path: Path) -> None:
        with path.open("wb") as file:
            file.write(self._heading + b" " * (-(len(self._heading) + 1) % _ALIGNMENT_BYTES) + b"\n")
            for chunk in self._chunks:
                file.write(chunk.data)
                file.write(bytes(-chunk.size % _ALIGNMENT_BYTES))

    def _describe(self, tree: Tree) -> Any:
        if isinstance(tree, list):
            return ["list", [self._describe(item) for item in tree]]
        if isinstance(tree, dict):
            return ["dict", {key: self._describe(tree[key]) for key in sorted(tree)}]
        values = np.array(_as_text(tree.values[()])) if tree.values.dtype == object else tree.values
        self._chunks.append(chunk := np.ascontiguousarray(values).reshape(-1).view(np.uint8))
        offset_bytes, self._size_bytes = (
            self._size_bytes,
            self._size_bytes + chunk.size + -chunk.size % _ALIGNMENT_BYTES,
        )
        return ["leaf", [tree.type_name, values.shape, values.dtype.str, offset_bytes]]


def digest_of(chunks: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:16]


def read_outputs(path: Path) -> dict[str, Tree]:
    """Raises OSError or ValueError if the file is gone or damaged."""
    with path.open("rb") as file:
        heading, data = json.loads(file.readline()), file.read()

    def rebuild(kind: str, content: Any) -> Tree:
        if kind == "list":
            return [rebuild(*item) for item in content]
        if kind == "dict":
            return {key: rebuild(*item) for key, item in content.items()}
        type_name, shape, dtype, offset_bytes = content
        return Leaf(np.frombuffer(data, dtype, int(np.prod(shape)), offset_bytes).reshape(shape), type_name)

    return {name: rebuild(*item) for name, item in heading[1].items()}


def _as_text(value: Any) -> str:
    if isinstance(value, (set, frozenset)):
        return repr(sorted(map(repr, value)))
    if isinstance(value, int):
        return hex(value)
    # Any other's text may be no more than its address.
    return repr(value) if has_equality(value) else type(value).__name__
