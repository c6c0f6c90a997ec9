"""Saving and restoring the parts of an argument that are not array memory: lists, dicts, objects and tensors."""

from __future__ import annotations

import array
import collections
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
_SHARED = (type, types.ModuleType, types.FunctionType, types.MethodType, np.generic)


def is_tensor(value: Any) -> bool:
    """Whether the value is a PyTorch tensor, checked without importing PyTorch."""
    return hasattr(type(value), "copy_") and hasattr(type(value), "detach")


def attributes_of(value: Any) -> dict[str, Any]:
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()) if name[:2] != "__"]
    return {**getattr(value, "__dict__", {}), **{name: getattr(value, name) for name in slots if hasattr(value, name)}}


def parts_of(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yields the value and everything inside it, once each, except for numbers and text."""
    waiting = [value]
    while waiting:
        if type(part := waiting.pop()) in ATOMS or id(part) in seen or isinstance(part, _SHARED):
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, dict):
            inside: Any = part.values()
        elif isinstance(part, (list, tuple, collections.deque)):
            inside = part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            inside = part.ravel()
        else:
            inside = () if is_tensor(part) else attributes_of(part).values()
        waiting += [item for item in inside if type(item) not in ATOMS]


class Saved:
    """A shallow copy of one container. It is restored in place, since the kernel refers to the container itself."""

    def __init__(self, container: Any) -> None:
        self.container = container
        self._contents = _contents_of(container)

    @staticmethod
    def applies_to(part: Any) -> bool:
        if isinstance(part, np.ndarray):
            return bool(part.dtype.hasobject)
        return not isinstance(part, (tuple, frozenset))

    def has_changed(self) -> bool:
        container, before = self.container, self._contents
        if is_tensor(container):
            pairs = zip(_dense_parts(container), _dense_parts(before))
            return any(now.shape != old.shape or not ((now == old) | (old != old)).all() for now, old in pairs)
        now = _contents_of(container)
        if isinstance(now, dict) and not isinstance(container, dict):
            # Ignore new and private attributes, in which an object may cache values.
            now, before = ({key: each.get(key) for key in before if key[0] != "_"} for each in (now, before))
        try:
            return bool(now != before)
        except (ValueError, RuntimeError):
            # Comparing arrays raises. It happens only if an array was replaced, as identical objects are not compared.
            return True

    def restore(self) -> None:
        container, before = self.container, self._contents
        if is_tensor(container):
            # An expanded tensor cannot be written to, but it cannot have changed either.
            if self.has_changed():
                container.detach().copy_(before)
        elif isinstance(container, np.ndarray):
            for index, item in zip(np.ndindex(container.shape), before):
                container[index] = item
        elif isinstance(container, (list, bytearray, array.array)):
            container[:] = before
        elif isinstance(container, collections.deque):
            container.clear()
            container.extend(before)
        elif isinstance(container, (dict, set)):
            container.clear()
            container.update(before)
        else:
            for name in attributes_of(container).keys() - before.keys():
                object.__delattr__(container, name)
            for name, value in before.items():
                object.__setattr__(container, name, value)

    def is_filled_with_one_value(self) -> bool:
        contents = self._contents
        if is_tensor(contents):
            flat = [part.flatten() for part in _dense_parts(contents)]
            return all((part == part[:1]).all() for part in flat)
        values = contents.values() if isinstance(contents, dict) else contents
        return len({value for value in values if type(value) in ATOMS or isinstance(value, np.number)}) <= 1


def _dense_parts(tensor: Any) -> list[Any]:
    """Returns dense tensors that describe this one, since a sparse tensor cannot be compared directly."""
    if str(tensor.layout) == "torch.strided":
        return [tensor]
    entries = tensor.to_sparse().coalesce()
    return [entries.indices(), entries.values()]


def _contents_of(container: Any) -> Any:
    if is_tensor(container):
        return container.detach().clone()
    if isinstance(container, np.ndarray):
        return container.ravel().tolist()
    if isinstance(container, (bytearray, array.array)):
        return container[:]
    if isinstance(container, (list, collections.deque)):
        return list(container)
    if isinstance(container, (dict, set)):
        return dict(container) if isinstance(container, dict) else set(container)
    return attributes_of(container)
