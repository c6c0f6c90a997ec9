"""A candidate's own copies of the arguments, laid out as the harness's, and fenced so that a stray write shows."""

from __future__ import annotations

import ctypes
import mmap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuitune.workers.child.backend import CandidateError
from tuitune.workers.child.checking.containers import Saved, parts_of
from tuitune.workers.child.checking.pieces import PIECE_SIZE
from tuitune.workers.child.crashes.handler import Array, handler
from tuitune.workers.child.crashes.poison import IS_SANITIZED, poison_around
from tuitune.workers.child.measuring.layout import Bytes, View, bytes_differ
from tuitune.workers.child.measuring.pristine import Pristine

PAGE_BYTES = mmap.PAGESIZE
# Beyond the canaries lie pages that fault. Address space is free, so they are wide.
FENCE_BYTES = 256 * PAGE_BYTES
# A process may have only so many mappings. Further regions have canaries alone.
MAX_FENCED_REGIONS = 1024
# Arrays that all began on a page boundary would compete for the same cache sets.
STAGGER_BYTES = 256
MIN_CANARY_BYTES = 1024
CANARY = 0xA5
PROT_NONE = 0

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


@dataclass
class Region:
    """A stretch of memory, with the arrays that lie in it."""

    memory: Bytes
    pristine: Bytes
    canaries: tuple[Bytes, Bytes]
    # Each with the name of the argument that is or holds it.
    views: list[tuple[str, View]] = field(default_factory=list)

    @property
    def address(self) -> int:
        return self.memory.ctypes.data

    @property
    def size_bytes(self) -> int:
        return self.memory.size

    def as_fenced(self) -> Array:
        start, end, (before, after) = self.address, self.address + self.size_bytes, self.canaries
        return Array(self.views[0][0], start - before.size - FENCE_BYTES, start, end, end + after.size + FENCE_BYTES)

    def has_changed(self) -> bool:
        return bytes_differ(self.memory, self.pristine)

    def is_filled_by(self, view: View) -> bool:
        array = view.of(self.memory)
        return array.nbytes == self.size_bytes and array.flags.forc

    def changed_bytes(self, apart_from: Collection[str]) -> Bytes | None:
        """1 for each byte that has changed and is in none of those arguments. None if there is no such byte."""
        excused = [view for name, view in self.views if name in apart_from]
        if any(map(self.is_filled_by, excused)) or not self.has_changed():
            return None
        changed: Bytes = (self.memory != self.pristine).view(np.uint8)
        for view in excused:
            view.bytes_of(changed)[...] = 0
        return changed if changed.any() else None


class Buffers:
    def __init__(self, pristine: Pristine, reusing: Buffers | None = None) -> None:
        """Takes over the memory of `reusing`, if the sizes are the same."""
        self._pristine = pristine
        self.regions: list[Region]
        if reusing and [each.size_bytes for each in reusing.regions] == [each.size for each in pristine.contents]:
            pairs = zip(reusing.regions, pristine.contents)
            self.regions = [Region(old.memory, contents, old.canaries) for old, contents in pairs]
        else:
            places = enumerate(zip(pristine.contents, pristine.page_offsets_bytes))
            self.regions = [_allocate(index, contents, offset_bytes) for index, (contents, offset_bytes) in places]
        _restore(self.regions)
        self.arguments, arrays = pristine.arguments_in([region.memory for region in self.regions])
        self._containers: list[tuple[str, Saved]] = []
        views = {id(array): view for array, view in zip(arrays, pristine.views)}
        for name, value in self.arguments.items():
            for part in parts_of(value, set()):
                if view := views.get(id(part)):
                    self.regions[view.stretch].views.append((name, view))
                elif Saved.applies_to(part):
                    self._containers.append((name, Saved(part)))
        handler.note_arrays(region.as_fenced() for region in self.regions[:MAX_FENCED_REGIONS] if region.views)
        for region in self.regions if IS_SANITIZED else ():
            if region.views:
                poison_around(region.views[0][0], region.memory, region.canaries)

    def changeable(self) -> dict[str, Any]:
        """The arguments that a kernel could change: arrays and containers."""
        names = {name for region in self.regions for name, _ in region.views} | {name for name, _ in self._containers}
        return {name: value for name, value in self.arguments.items() if name in names}

    def restore(self, regions: Sequence[Region] | None = None) -> None:
        """Restores the containers, and `regions` or else all regions."""
        _restore(self.regions if regions is None else regions)
        for _, saved in self._containers:
            saved.restore()

    def can_load(self, other: Pristine) -> bool:
        return self._pristine.differs_only_in_arrays(other)

    def load(self, other: Pristine) -> None:
        """Puts other values at the same addresses, if it `can_load` them. From then on, they are the pristine ones."""
        self._pristine = other
        for region, contents in zip(self.regions, other.contents):
            region.pristine = contents
        self.restore()

    def changed(self, apart_from: Collection[str] = ()) -> list[str]:
        """The arguments that differ, in order. Memory that they share with `apart_from` does not count."""
        names = {name for name, saved in self._containers if name not in apart_from and saved.has_changed()}
        for region in self.regions:
            if len(region.views) == 1 and region.is_filled_by(region.views[0][1]):
                names.update(name for name, _ in region.views if name not in apart_from and region.has_changed())
            elif (changed := region.changed_bytes(apart_from)) is not None:
                names.update(name for name, view in region.views if view.bytes_of(changed).any())
        return [name for name in self.arguments if name in names]

    def filled_with_one_value(self) -> set[str]:
        """The arguments in which each array, as the harness made it, has the same value throughout."""
        varied = {name for name, saved in self._containers if not saved.is_filled_with_one_value()}
        for region in self.regions:
            varied.update(name for name, view in region.views if _varies(view.bytes_of(region.pristine)))
        return self.changeable().keys() - varied

    def check_fences(self) -> None:
        for region in self.regions:
            if not region.views:
                continue
            for side, canary in zip(("before the start of", "past the end of"), region.canaries):
                if touched := int(np.count_nonzero(canary != CANARY)):
                    raise _out_of_bounds(f"{side} '{region.views[0][0]}'", touched)
            if (changed := region.changed_bytes(self.arguments)) is not None:
                place = f"beside the view '{region.views[0][0]}' in the array that it was cut from"
                advice = ". If it may, make that array an argument too, and list it in 'check.scratch'"
                raise _out_of_bounds(place, int(np.count_nonzero(changed)), advice)


def _restore(regions: Sequence[Region]) -> None:
    for region in regions:
        np.copyto(region.memory, region.pristine)


def _out_of_bounds(place: str, touched_bytes: int, advice: str = "") -> CandidateError:
    return CandidateError(f"Wrote out of bounds, {place} ({touched_bytes:,} bytes or more){advice}")


def _varies(item_bytes: NDArray[Any]) -> bool:
    if item_bytes.ndim < 2 or not item_bytes.size:
        return False
    first, step = item_bytes[(0,) * (item_bytes.ndim - 1)], max(PIECE_SIZE // item_bytes[0].size, 1)
    return any((item_bytes[start : start + step] != first).any() for start in range(0, len(item_bytes), step))


def _allocate(index: int, contents: Bytes, page_offset_bytes: int | None) -> Region:
    if page_offset_bytes is None:
        start = MIN_CANARY_BYTES + (index * STAGGER_BYTES) % PAGE_BYTES
    else:
        start = MIN_CANARY_BYTES + (page_offset_bytes - MIN_CANARY_BYTES) % PAGE_BYTES
    end = start + contents.size
    usable = -(-(end + MIN_CANARY_BYTES) // PAGE_BYTES) * PAGE_BYTES
    if index < MAX_FENCED_REGIONS:
        memory = np.frombuffer(mmap.mmap(-1, usable + 2 * FENCE_BYTES, flags=mmap.MAP_PRIVATE), np.uint8)
        for offset in (0, FENCE_BYTES + usable):
            _libc.mprotect(memory.ctypes.data + offset, FENCE_BYTES, PROT_NONE)
        first = FENCE_BYTES
    else:
        memory = np.empty(usable + PAGE_BYTES, np.uint8)
        first = -memory.ctypes.data % PAGE_BYTES
    inside = memory[first : first + usable]
    inside[:start] = inside[end:] = CANARY
    # Through a memoryview, so that the region is the whole of which its arrays are views, without the canaries.
    return Region(np.frombuffer(inside[start:end].data, np.uint8), contents, (inside[:start], inside[end:]))
