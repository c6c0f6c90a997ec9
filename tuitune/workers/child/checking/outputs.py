"""Converting whatever a kernel or a reference returns into a tree of lists and dicts with plain arrays as leaves."""

from __future__ import annotations

import collections
import dataclasses
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

from tuitune.workers.child.checking.containers import attributes_of, is_tensor

# A longer list of numbers is treated as one array. A shorter one may hold unrelated values of different magnitudes.
MAX_SEPARATE_NUMBERS = 16
_NUMBERS = (bool, int, float, complex, np.generic)


@dataclass(frozen=True)
class Leaf:
    # The dtype is one of NumPy's own, with no fields. It is `object` only for a single value that supports only `==`.
    values: NDArray[Any]
    # The name of the original type, such as bfloat16.
    type_name: str

    @property
    def is_nothing(self) -> bool:
        return self.type_name == "NoneType"


Tree = Union[Leaf, list["Tree"], dict[str, "Tree"]]


def tree_of(value: Any, within: tuple[int, ...] = ()) -> Tree:
    """Converts a value to a tree, which shares its memory.

    `within` has the enclosing containers' ids, to stop cycles.
    """
    if type(value) is np.ndarray or isinstance(value, _NUMBERS):
        return _tree_of_array(np.asarray(value), within)
    if id(value) in within or value is None or isinstance(value, (type, types.ModuleType, types.FunctionType)):
        return _opaque(value)
    if not within and isinstance(value, (types.GeneratorType, map, filter, zip)):
        # Compare an iterator's items. Compared as objects, any two iterators would agree.
        value = list(value)
    within = (*within, id(value))
    if isinstance(value, Mapping):
        return {_key_of(key): tree_of(item, within) for key, item in value.items()}
    if isinstance(value, (list, tuple, collections.deque, range)):
        return _as_one_array(value) or [tree_of(item, within) for item in value]
    if (array := _tree_of_other_array(value, within)) is not None:
        return array
    has_parts = dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace) or not has_equality(value)
    if has_parts and (parts := {name: part for name, part in attributes_of(value).items() if name[0] != "_"}):
        return {name: tree_of(part, within) for name, part in parts.items()}
    return _opaque(value)


def has_equality(value: Any) -> bool:
    return any("__eq__" in vars(kind) for kind in type(value).__mro__[:-1])


def leaves_of(tree: Tree) -> Iterator[Leaf]:
    if isinstance(tree, Leaf):
        yield tree
    else:
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves_of(branch)


def _key_of(key: Any) -> str:
    return key if isinstance(key, str) else f"[{key.item() if isinstance(key, np.generic) else key!r}]"


def _opaque(value: Any) -> Leaf:
    holder = np.empty((), object)
    holder[()] = value
    return Leaf(holder, type(value).__name__)


def _as_one_array(items: Any) -> Tree | None:
    if len(items) <= MAX_SEPARATE_NUMBERS:
        return None
    shape, level = [len(items)], list(items)
    while (kinds := set(map(type, level))) <= {list, tuple} and len(lengths := set(map(len, level))) == 1:
        if len(shape) == 8:
            return None
        shape.append(lengths.pop())
        level = [item for row in level for item in row]
    # A flat list may mix integers and floats, as when it began as zeros. In nested lists, the integers may be indices.
    is_uniform = len(kinds) == 1 or (len(shape) == 1 and all(issubclass(kind, _NUMBERS) for kind in kinds))
    if not (is_uniform and issubclass(kinds.pop(), (*_NUMBERS, str))) or (array := np.array(level)).dtype == object:
        return None
    return _tree_of_array(array.reshape(shape), ())


def _tree_of_array(array: NDArray[Any], within: tuple[int, ...]) -> Tree:
    dtype = array.dtype
    if dtype.names:
        return {name: _tree_of_array(array[name], within) for name in dtype.names}
    if dtype.hasobject:
        item = array.tolist()
        if not array.ndim and isinstance(item, int):
            return _opaque(item)
        return _opaque(array) if id(array) in within else tree_of(item, (*within, id(array)))
    if dtype.type.__module__ == "numpy":
        return Leaf(array, dtype.name)
    # The type comes from ml_dtypes.
    return Leaf(array.astype(np.int64 if "int" in dtype.name else np.float32), dtype.name)


def _tree_of_other_array(value: Any, within: tuple[int, ...]) -> Tree | None:
    if isinstance(value, np.ma.MaskedArray) if hasattr(value, "mask") else False:
        # Masked values do not count.
        data = _tree_of_array(value.filled(np.zeros((), value.dtype)), within)
        return {"data": data, "mask": tree_of(value.mask)} if np.ma.is_masked(value) else data
    if is_tensor(value):
        tensor, name = value.detach().cpu().resolve_conj().to_dense(), str(value.dtype).rpartition(".")[2]
        is_foreign = name.startswith(("bfloat", "float8"))
        return Leaf(tensor.float().numpy(), name) if is_foreign else tree_of(tensor.numpy())
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        return tree_of(value.get())
    if hasattr(value, "tocoo"):
        # One of SciPy's sparse matrices, which could be too large to fill in.
        rows = value.tocsr(copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return {name: tree_of(np.asarray(getattr(rows, name))) for name in ("shape", "indptr", "indices", "data")}
    if isinstance(value, bytes):
        return tree_of(np.frombuffer(value, np.uint8))
    if isinstance(value, (str, bytearray, memoryview)) or hasattr(value, "__array__") or hasattr(value, "typecode"):
        return _tree_of_array(np.asarray(value), within)
    return None
