"""Where the System V ABI for x86-64 puts each argument of a call."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tuitune.workers.child.native.machine_code import INTEGER_ARGUMENTS, VECTOR_ARGUMENTS

WORD_BYTES = 8
# A larger structure is passed, and returned, in memory.
MAX_BYTES_IN_REGISTERS = 16


class Word(NamedTuple):
    bits: int
    is_float: bool = False
    is_pointer: bool = False


class Placed(NamedTuple):
    integers: list[Word]
    vectors: list[Word]
    stack: list[Word]


def place(values: Sequence[Any], returns: Any) -> Placed | None:
    """`values` and `returns` are of ctypes. None for a call that has a `long double`, or returns in memory."""
    kinds = [type(value) for value in values if not isinstance(value, ctypes.Array)] + ([returns] if returns else [])
    if any(ctypes.alignment(kind) > WORD_BYTES for kind in kinds):
        return None
    if returns and ctypes.sizeof(returns) > MAX_BYTES_IN_REGISTERS:
        return None
    placed = Placed([], [], [])
    for value in values:
        words = _words_of(value)
        floats, others = ([word for word in words if word.is_float is wanted] for wanted in (True, False))
        if (
            len(words) * WORD_BYTES <= MAX_BYTES_IN_REGISTERS
            and len(placed.integers) + len(others) <= len(INTEGER_ARGUMENTS)
            and len(placed.vectors) + len(floats) <= VECTOR_ARGUMENTS
        ):
            placed.integers.extend(others)
            placed.vectors.extend(floats)
        else:
            placed.stack.extend(words)
    return placed


def _words_of(value: Any) -> list[Word]:
    if isinstance(value, (ctypes.c_void_p, ctypes.c_char_p, ctypes.Array)):
        # Text cannot lead to another argument.
        return [Word(ctypes.cast(value, ctypes.c_void_p).value or 0, is_pointer=not isinstance(value, ctypes.c_char_p))]
    if isinstance(number := getattr(value, "value", None), int) and not isinstance(value, ctypes.Structure):
        # Compilers expect a narrow integer to have been widened.
        return [Word(number % 2**64)]
    data = bytes(value)
    with_integers = {offset // WORD_BYTES for offset in _integer_offsets(type(value), 0)}
    return [
        Word(int.from_bytes(data[start : start + WORD_BYTES], "little"), is_float=index not in with_integers)
        for index, start in enumerate(range(0, len(data), WORD_BYTES))
    ]


def _integer_offsets(kind: Any, start: int) -> Iterator[int]:
    if issubclass(kind, ctypes.Structure):
        for name, inner, *_ in kind._fields_:
            yield from _integer_offsets(inner, start + getattr(kind, name).offset)
    elif issubclass(kind, ctypes.Array):
        array: Any = kind
        for index in range(array._length_):
            yield from _integer_offsets(array._type_, start + index * ctypes.sizeof(array._type_))
    elif kind not in (ctypes.c_float, ctypes.c_double):
        yield start
