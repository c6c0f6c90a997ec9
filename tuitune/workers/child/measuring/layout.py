"""Where arrays lie in memory: the stretches that they share, and each one's place in its stretch."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

# A view may be read beyond its own ends, as a stencil reads its halo. So much of the array that it was cut from is
# kept on each side, or as much as the view spans if that is more.
MARGIN_BYTES = 1 << 16

_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def bytes_differ(one: Bytes, other: Bytes) -> bool:
    """Whether two stretches of equal size differ. It makes no copy."""
    return bool(_memcmp(one.ctypes.data, other.ctypes.data, one.size))


class View(NamedTuple):
    stretch: int
    offset_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]

    def of(self, memory: Bytes) -> NDArray[Any]:
        return np.ndarray(self.shape, self.dtype, memory, self.offset_bytes, self.strides)

    def bytes_of(self, memory: Bytes) -> Bytes:
        """The array's bytes, with an extra axis for the bytes of each item."""
        shape, strides = (*self.shape, self.dtype.itemsize), (*self.strides, 1)
        return np.ndarray(shape, np.uint8, memory, self.offset_bytes, strides)


class Stretch(NamedTuple):
    address: int
    size_bytes: int
    # None if the harness left the alignment to the allocator.
    page_offset_bytes: int | None

    def memory(self) -> Bytes:
        """Valid while the arrays live."""
        return np.frombuffer(memoryview((ctypes.c_char * self.size_bytes).from_address(self.address)), np.uint8)


def bounds(array: NDArray[Any]) -> tuple[int, int]:
    """The address of its lowest byte, and the one after its highest."""
    start = array.__array_interface__["data"][0]
    if not array.size:
        return start, start
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides)]
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + array.itemsize


def lay_out(arrays: Sequence[NDArray[Any]]) -> tuple[list[Stretch], list[View]]:
    """A view for each array. The stretches are in the order of their first arrays."""
    kept = [_kept_bounds(array) for array in arrays]
    groups: list[list[int]] = []
    end = 0
    for index in sorted((index for index, array in enumerate(arrays) if array.size), key=kept.__getitem__):
        if kept[index][0] >= end:
            groups.append([])
        groups[-1].append(index)
        end = max(end, kept[index][1])
    groups += [[index] for index, array in enumerate(arrays) if not array.size]
    stretches, views = [], {}
    for number, group in enumerate(sorted(groups, key=min)):
        start, end = min(kept[index][0] for index in group), max(kept[index][1] for index in group)
        is_placed = all(_is_placed(arrays[index]) for index in group)
        stretches.append(Stretch(start, end - start, start % mmap.PAGESIZE if is_placed else None))
        for index in group:
            array = arrays[index]
            offset_bytes = array.__array_interface__["data"][0] - start
            views[index] = View(number, offset_bytes, array.shape, array.strides, array.dtype)
    return stretches, [views[index] for index in range(len(arrays))]


def zeros_like(array: NDArray[Any]) -> NDArray[Any]:
    """Zeros with the array's strides, aligned as a candidate's copy would be, up to 16 bytes."""
    if array.dtype.hasobject:
        return np.zeros_like(array)
    (stretch,), (view,) = lay_out([array])
    return view.of(np.zeros(stretch.size_bytes + 16, np.uint8)[(stretch.page_offset_bytes or 0) % 16 :])


def _whole(array: NDArray[Any]) -> NDArray[Any]:
    """The array that it was cut from. `as_strided` puts another kind of object between the two."""
    whole, link = array, array.base
    while link is not None:
        if isinstance(link, np.ndarray) and link.flags.forc:
            whole = link
        link = getattr(link, "base", None)
    return whole


def _kept_bounds(array: NDArray[Any]) -> tuple[int, int]:
    start, end = bounds(array)
    if not array.size:
        return start, end
    first, last = bounds(_whole(array))
    margin = max(end - start, MARGIN_BYTES)
    return min(start, max(first, start - margin)), max(end, min(last, end + margin))


def _is_placed(array: NDArray[Any]) -> bool:
    """Whether its address may be the harness's choice: it begins inside another, or where malloc seldom would."""
    whole, (start, _) = _whole(array), bounds(array)
    if not array.size or (whole.flags.owndata and whole.nbytes == array.nbytes):
        return False
    return start != bounds(whole)[0] or start % 16 != 0 or start % 512 == 0
