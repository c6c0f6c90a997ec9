"""Calling a C function as its source declares it, where that can be read without a preprocessor."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tuitune.backends import Arguments, UnavailableError
from tuitune.backends.c.structures import COMPLEX_TYPES, structure_of

SCALAR_TYPES: dict[str, Any] = {
    name: getattr(ctypes, f"c_{known}")
    for name, known in {
        **{name: name.replace(" ", "") for name in ("float", "double", "bool", "int", "long", "long long")},
        **{
            f"unsigned {name}".strip(): f"u{name.replace(' ', '') or 'int'}"
            for name in ("", "int", "long", "long long")
        },
        **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
        "size_t": "size_t",
    }.items()
}
_COMPLEX_DTYPES = {
    spelling: dtype
    for real, dtype in (("float", "complex64"), ("double", "complex128"))
    for word in ("complex", "_Complex")
    for spelling in (f"{real} {word}", f"{word} {real}")
}
RETURN_TYPES = {"void": None, **SCALAR_TYPES, **{name: COMPLEX_TYPES[dtype] for name, dtype in _COMPLEX_DTYPES.items()}}
_DTYPES = {"float": "float32", "double": "float64", **_COMPLEX_DTYPES}
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_QUALIFIER = re.compile(r"\b(?:const|volatile|register|restrict|__restrict|__restrict__)\b")


class Signature(NamedTuple):
    function: str
    returns: str
    # Each one's type, with a * for a pointer. None are known if `#if` or a macro could change them.
    parameters: list[str]

    @classmethod
    def in_source(cls, source: str, function: str, returns: str) -> Signature:
        text = " ".join(_COMMENT.sub(" ", source).split())
        types = "|".join(sorted(RETURN_TYPES, key=len, reverse=True))
        declared = re.search(rf"\b({types}) {re.escape(function)} ?\(", text)
        definitions = re.findall(rf"\b{re.escape(function)} ?\(([^{{}};]*)\) ?\{{", text)
        parameters = _parameter_types(definitions[0]) if len(definitions) == 1 else []
        return cls(function, returns or (declared[1] if declared else "void"), parameters)

    def bind(self, function: Any, arguments: Arguments) -> tuple[Callable[[], Any], functools.partial[Any]]:
        """The call to check, and the call to time."""
        import numpy as np

        if len(arguments) < len(self.parameters):
            raise UnavailableError(
                f"{self.function}() takes {len(self.parameters)} arguments, and the harness's arguments() gives "
                f"{len(arguments)}. Parameters and the workload reach C as definitions, not as arguments."
            )
        declared = [*self.parameters, *[""] * len(arguments)]
        function.restype = RETURN_TYPES[self.returns]
        call = functools.partial(function, *map(self._as_c_value, arguments, arguments.values(), declared))
        if dtype := _COMPLEX_DTYPES.get(self.returns):
            return lambda: np.frombuffer(bytes(call()), dtype)[0], call
        # ctypes widens a float to a double, which would be checked as one.
        return (lambda: np.float32(call())) if self.returns == "float" else call, call

    def _as_c_value(self, name: str, value: Any, declared: str) -> Any:
        import numpy as np

        is_pointer, needed = declared.endswith("*"), _DTYPES.get(declared.removesuffix("*"))
        if isinstance(value, np.ndarray):
            # Complex numbers may well be taken as pairs of floats.
            is_alike = needed and value.dtype.name in _DTYPES.values() and value.dtype.kind == np.dtype(needed).kind
            if is_pointer and is_alike and value.dtype != needed:
                raise self._mismatch(name, f"an array of {value.dtype}", declared, f"Make it with dtype=np.{needed}.")
            if needed and not is_pointer:
                raise self._mismatch(name, "an array", declared, "Arguments are passed in order, not by name.")
            return ctypes.c_void_p(value.ctypes.data)
        if isinstance(value, (list, tuple)) and all(isinstance(item, (np.ndarray, list, tuple)) for item in value):
            if needed:
                raise self._mismatch(name, "a list of arrays", declared, "It is passed as an array of pointers.")
            items = [self._as_c_value(f"{name}[{index}]", item, declared[:-1]) for index, item in enumerate(value)]
            return (ctypes.c_void_p * len(items))(*(ctypes.cast(item, ctypes.c_void_p) for item in items))
        if type(value) is complex or (type(value) in (int, float) and declared in _COMPLEX_DTYPES):
            value = np.dtype(_COMPLEX_DTYPES.get(declared, "complex128")).type(value)
        if isinstance(value, np.generic) and (value.dtype.kind == "c" or value.dtype.names):
            if is_pointer or declared in SCALAR_TYPES or (needed and value.dtype != needed):
                advice = "Make it an array of one." if is_pointer else "Give it the same type."
                raise self._mismatch(name, f"one {value.dtype}", declared, advice)
            return structure_of(name, value)
        if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.dtype != np.float16:
            dtype: Any = value.dtype
            if needed and dtype != needed and not is_pointer:
                raise self._mismatch(name, f"a NumPy {dtype}", declared, f"Make it with np.{needed}().")
            return np.ctypeslib.as_ctypes_type(dtype)(value.item())
        if isinstance(value, (int, float)):
            if (needed and is_pointer) or (isinstance(value, float) and declared in SCALAR_TYPES and not needed):
                raise self._mismatch(name, repr(value), declared, "Arguments are passed in order, not by name.")
            return SCALAR_TYPES.get(declared, ctypes.c_longlong if isinstance(value, int) else ctypes.c_double)(value)
        if value is None or isinstance(value, (str, bytes)):
            return ctypes.c_char_p(value.encode() if isinstance(value, str) else value)
        raise UnavailableError(f"the argument '{name}' is a {type(value).__name__}, which cannot be passed to C")

    def _mismatch(self, name: str, given: str, declared: str, advice: str) -> UnavailableError:
        return UnavailableError(f"the argument '{name}' is {given}, where {self.function}() takes {declared}. {advice}")


def _parameter_types(written: str) -> list[str]:
    parts = [_QUALIFIER.sub(" ", part) for part in written.split(",")]
    found = [re.fullmatch(r" *(\w+(?: +\w+)*)(?: +|([ *]*\*[ *]*))\w+ *(\[.*\])? *", part) for part in parts]
    types = [" ".join(each[1].split()) + "*" * ((each[2] or "").count("*") + bool(each[3])) for each in found if each]
    return types if len(types) == len(parts) else []
