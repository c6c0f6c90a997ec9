"""The harness's arguments, kept so that copies have their values and their layout. A plain pickle keeps only values."""

from __future__ import annotations

import io
import mmap
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.workers.child.backend import Arguments, UnavailableError
from tuitune.workers.child.measuring.layout import Bytes, View, lay_out
from tuitune.workers.child.user_code import summarise


@dataclass(frozen=True)
class Pristine:
    # For each stretch of memory: its bytes, and where in a page it begins, if that was the harness's choice.
    contents: list[Bytes]
    page_offsets_bytes: list[int | None]
    views: list[View]
    # A pickle of all else, with the number of its view in each array's place.
    frame: bytes

    @classmethod
    def of(cls, arguments: Arguments) -> Pristine:
        try:
            frame, arrays = _take_apart(arguments)
        except Exception as error:
            name = next((name for name, value in arguments.items() if not _can_be_copied(value)), "")
            raise UnavailableError(
                f"the argument '{name}' cannot be copied for each candidate ({summarise(error)}). "
                "Give what pickle can store, and make the rest in the kernel's own file."
            ) from None
        stretches, views = lay_out(arrays)
        contents = [stretch.memory().copy() for stretch in stretches]
        return cls(contents, [stretch.page_offset_bytes for stretch in stretches], views, frame)

    def arguments_in(self, memories: Sequence[Bytes]) -> tuple[Arguments, list[NDArray[Any]]]:
        """New arguments, whose arrays lie in these stretches of memory, and the array for each view."""
        joiner = _Joiner(self.frame, [view.of(memories[view.stretch]) for view in self.views])
        return joiner.load(), joiner.arrays

    def copy_of_arguments(self) -> Arguments:
        """A copy in ordinary memory, which keeps any alignment that the harness chose."""
        memories = []
        for contents, offset_bytes in zip(self.contents, self.page_offsets_bytes):
            if offset_bytes is None:
                memories.append(contents.copy())
                continue
            whole = np.zeros(contents.size + 2 * mmap.PAGESIZE, np.uint8)
            start = mmap.PAGESIZE + (offset_bytes - whole.ctypes.data) % mmap.PAGESIZE
            memories.append(whole[start : start + contents.size])
            memories[-1][:] = contents
        return self.arguments_in(memories)[0]

    def differs_only_in_arrays(self, other: Pristine) -> bool:
        """Whether the two have the same layout, containers and scalars."""
        sizes = [[each.size for each in pristine.contents] for pristine in (self, other)]
        return (self.views, self.frame, sizes[0]) == (other.views, other.frame, sizes[1])


def _take_apart(value: Any) -> tuple[bytes, list[NDArray[Any]]]:
    # Only cloudpickle can copy what it loaded, such as a class from a notebook.
    pickler = sys.modules.get("cloudpickle", pickle).Pickler(file := io.BytesIO(), protocol=5)
    pickler.persistent_id = (splitter := _Splitter()).persistent_id
    pickler.dump(value)
    return file.getvalue(), splitter.arrays


def _can_be_copied(value: Any) -> bool:
    try:
        _take_apart(value)
    except Exception:
        return False
    return True


class _Splitter:
    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self._numbers: dict[int, int] = {}

    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            return None
        number = self._numbers.setdefault(id(value), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(value)
        if type(value) in (np.ndarray, np.memmap):
            return number, np.ndarray, {}
        # Such as a masked array, with its mask.
        return number, type(value), dict(getattr(value, "__dict__", {}))


class _Joiner(pickle.Unpickler):
    def __init__(self, frame: bytes, arrays: Sequence[NDArray[Any]]) -> None:
        super().__init__(io.BytesIO(frame))
        self.arrays = list(arrays)

    def persistent_load(self, saved: tuple[int, Any, dict[str, Any]]) -> NDArray[Any]:
        number, kind, attributes = saved
        if type(self.arrays[number]) is not kind:
            self.arrays[number] = self.arrays[number].view(kind)
            if attributes:
                vars(self.arrays[number]).update(attributes)
        return self.arrays[number]
