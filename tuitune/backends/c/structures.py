"""Complex numbers and structures, passed to C by value."""

from __future__ import annotations

import ctypes
import math
from typing import Any

from tuitune.backends import UnavailableError


def _structure(kinds: list[Any]) -> Any:
    return type("Value", (ctypes.Structure,), {"_fields_": [(f"f{index}", kind) for index, kind in enumerate(kinds)]})


# On x86-64 and AArch64, a complex number travels as a structure of its two parts does.
COMPLEX_TYPES = {
    "complex64": _structure([ctypes.c_float] * 2),
    "complex128": _structure([ctypes.c_double] * 2),
    "complex256": _structure([ctypes.c_longdouble] * 2),
}


def structure_of(name: str, value: Any) -> Any:
    """For a NumPy scalar."""
    try:
        return _type_of(value.dtype).from_buffer_copy(value.tobytes())
    except (NotImplementedError, ValueError):
        raise UnavailableError(
            f"the argument '{name}' is not laid out as C lays out a struct, so it cannot be passed by value. "
            "Make its type with np.dtype(..., align=True), or pass a pointer by making it an array of one."
        ) from None


def _type_of(dtype: Any) -> Any:
    import numpy as np

    if dtype.subdtype:
        # Field by field, since ctypes may put an array in the wrong registers.
        return _structure([_type_of(dtype.base)] * math.prod(dtype.shape))
    if not dtype.names:
        return COMPLEX_TYPES.get(dtype.name) or np.ctypeslib.as_ctypes_type(dtype)
    kind = _structure([_type_of(dtype[name]) for name in dtype.names])
    offsets = [getattr(kind, field).offset for field, _ in kind._fields_]
    if offsets != [dtype.fields[name][1] for name in dtype.names] or ctypes.sizeof(kind) != dtype.itemsize:
        raise ValueError(dtype)
    return kind
