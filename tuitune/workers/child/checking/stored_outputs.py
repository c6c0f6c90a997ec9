"""Outputs as bytes, which the runner can read with nothing but NumPy: a line of JSON, and then the arrays."""

from __future__ import annotations

import enum
import hashlib
import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from tuitune.workers.child.checking.outputs import Leaf, Tree, has_equality

_ALIGNMENT_BYTES = 16


def encode_outputs(outputs: list[dict[str, Tree]]) -> bytes:
    """Encodes the outputs of several calls: one call for each set of inputs."""
    chunks: list[Any] = []
    size_bytes = 0

    def describe(tree: Tree) -> Any:
        nonlocal size_bytes
        if isinstance(tree, list):
            return ["list", [describe(item) for item in tree]]
        if isinstance(tree, dict):
            return ["dict", {key: describe(tree[key]) for key in sorted(tree)}]
        values = np.array(_as_text(tree.values[()])) if tree.values.dtype == object else tree.values
        padding = bytes(-values.nbytes % _ALIGNMENT_BYTES)
        chunks.extend([np.ascontiguousarray(values).reshape(-1).view(np.uint8), padding])
        offset_bytes, size_bytes = size_bytes, size_bytes + values.nbytes + len(padding)
        return ["leaf", [tree.type_name, values.shape, values.dtype.str, offset_bytes]]

    heading = json.dumps([describe(each) for each in outputs]).encode()
    return b"".join([heading, b" " * (-(len(heading) + 1) % _ALIGNMENT_BYTES), b"\n", *chunks])


def decode_outputs(data: bytes) -> list[dict[str, Tree]]:
    """The inverse of `encode_outputs`. Raises ValueError if the data is truncated."""
    start = data.index(b"\n") + 1

    def rebuild(kind: str, content: Any) -> Tree:
        if kind == "list":
            return [rebuild(*item) for item in content]
        if kind == "dict":
            return {key: rebuild(*item) for key, item in content.items()}
        type_name, shape, dtype, offset_bytes = content
        return Leaf(np.frombuffer(data, dtype, math.prod(shape), start + offset_bytes).reshape(shape), type_name)

    return [{name: rebuild(*item) for name, item in each.items()} for _, each in json.loads(data[:start])]


def digest_of(chunks: Iterable[bytes | memoryview]) -> str:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()[:16]


def _as_text(value: Any) -> str:
    if isinstance(value, (set, frozenset)):
        return repr(sorted(map(repr, value)))
    if isinstance(value, int):
        return hex(value)
    # Any other object's repr may be just its address, which differs between processes.
    return repr(value) if has_equality(value) or isinstance(value, enum.Enum) else type(value).__name__
