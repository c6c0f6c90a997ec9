"""The timing loop for a C function, with nothing of Python between its calls. As C, it would be:

    for (round = 0; round < rounds; round++) {
        for (call = 0; call < calls; call++) restore(call);
        evict();
        now(); before = now(); start = now();
        for (call = 0; call < calls; call++) kernel(arguments[call]);
        end = now();
    }

A round takes `(end - start) - (start - before)`, which leaves the clock's own cost out. Calls that need their
arguments restored each get a copy in a ring, so that they too run back to back.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tuitune.backends.c.convention import Placed, Word, place
from tuitune.workers.child.backend import Memory, Timer, Window
from tuitune.workers.child.native.eviction import flush_routine, lines_of
from tuitune.workers.child.native.machine_code import INTEGER_ARGUMENTS, Assembly, Register, Routine, runs_here

# The ring has to fit in the first cache, beside what the kernel only reads.
MAX_RING_BYTES = 1 << 14
MAX_RING_COPIES = 64
# A copy has the same address as its original modulo this, and so the same alignment.
ALIGNMENT_BYTES = 256
PAGE_BYTES = 4096
READINGS = 4
# A function that does nothing takes nearly this long to call.
EMPTY_CALL_S = 2e-9
# What is left of the clock's cost in a round, after it has been taken off.
ROUND_ERROR_S = 20e-9
# No time is 0 or less, though a difference of two can be.
LEAST_S = 1e-10

_ROUNDS, _CALLS, _READING, _LEFT, _RING_OFFSET = Register.RBP, Register.R14, Register.R13, Register.RBX, Register.R12
_RETURN = b"\xc3"
_libc = ctypes.CDLL(None)


def native_loop(function: Any, values: Sequence[Any], memory: Sequence[Memory], cold: bool) -> Timer | None:
    """None on another kind of machine, and for a signature that only ctypes can call."""
    placed = place(values, function.restype) if runs_here() else None
    return None if placed is None else _Loop(_address_of(function), placed, memory, cold)


class _Ring:
    """Copies of the memory that is restored, `stride_bytes` apart."""

    def __init__(self, restored: Sequence[Memory]) -> None:
        offsets, end = [], 0
        for each in restored:
            offsets.append(end + (each.address - end) % ALIGNMENT_BYTES)
            end = offsets[-1] + each.size_bytes
        self.stride_bytes = -(-end // ALIGNMENT_BYTES) * ALIGNMENT_BYTES
        self.copies = min(MAX_RING_BYTES // max(self.stride_bytes, 1), MAX_RING_COPIES)
        # With room on each side, for a kernel that reads a little beyond its arrays.
        self._block = np.zeros(MAX_RING_BYTES + 3 * PAGE_BYTES, np.uint8)
        start = -(-self._block.ctypes.data // PAGE_BYTES) * PAGE_BYTES + PAGE_BYTES
        self._moves = [(each, start + offset) for each, offset in zip(restored, offsets)]

    def in_first_copy(self, address: int) -> int | None:
        return next((start + address - each.address for each, start in self._moves if each.holds(address)), None)


class _Loop(Timer):
    is_native = True

    def __init__(self, function: int, placed: Placed, memory: Sequence[Memory], cold: bool) -> None:
        self._function, self._placed = function, placed
        self._restored = [each for each in memory if each.restored_from is not None]
        self._evicted = memory if cold else ()
        self._ring = None if cold else self._ring_if_possible(memory)
        self._in_place = self._assemble(None, function)
        self._in_ring: Routine | None = None
        self._readings = np.zeros((0, READINGS, 2), np.int64)
        calls_a_round = self._ring.copies if self._ring else 1
        self._is_prepared = bool(self._restored or cold)
        self.shortest_s = max(EMPTY_CALL_S, ROUND_ERROR_S / calls_a_round * self._is_prepared)

    def time(self, calls: int) -> float:
        routine, calls_a_round = self._in_place, 1 if self._is_prepared else calls
        if self._ring and calls > 1:
            routine = self._in_ring = self._in_ring or self._assemble(self._ring, self._function)
            calls_a_round = min(calls, self._ring.copies)
        rounds = -(-calls // calls_a_round)
        if len(self._readings) != rounds:
            self._readings = np.full((rounds, READINGS, 2), -1, np.int64)
        routine(rounds, calls_a_round, self._readings.ctypes.data)
        readings_ns = [seconds * 10**9 + rest for seconds, rest in self._readings.reshape(-1, 2).tolist()]
        before, start, end = (readings_ns[index::READINGS] for index in (1, 2, 3))
        clock_ns = sorted(later - earlier for earlier, later in zip(before, start))
        # The mean, since the clock may tick only every 10 ns, but without the readings that were interrupted.
        usual_ns = [each for each in clock_ns if each <= 2 * clock_ns[0] + 20]
        round_ns = (sum(end) - sum(start)) / rounds - sum(usual_ns) / len(usual_ns)
        return max(round_ns * 1e-9 / calls_a_round, LEAST_S) * calls

    def call_within(self, window: Window, calls: int, idle: bool) -> None:
        nothing = Routine(_RETURN)
        routine = self._assemble(None, nothing.address if idle else self._function, window)
        routine(*((calls, 1) if self._is_prepared else (1, calls)))

    def _ring_if_possible(self, memory: Sequence[Memory]) -> _Ring | None:
        pointers = [word.bits for words in self._placed for word in words if word.is_pointer]
        # A table of pointers would still lead to the originals, and a copy does not begin on a page.
        if (
            not self._restored
            or not all(any(each.holds(pointer) for each in memory) for pointer in pointers)
            or not all(each.address % PAGE_BYTES for each in self._restored)
        ):
            return None
        ring = _Ring(self._restored)
        return ring if ring.copies > 1 else None

    def _assemble(self, ring: _Ring | None, kernel: int, window: Window | None = None) -> Routine:
        """With a `window`, the loop calls its start and stop functions in place of reading the clock."""
        code = Assembly(len(self._placed.stack))
        for kept, given in zip((_ROUNDS, _CALLS, _READING), INTEGER_ARGUMENTS):
            code.copy(kept, given)

        def load(register: Register, word: Word) -> None:
            moved = ring.in_first_copy(word.bits) if ring and word.is_pointer else None
            code.set(register, moved or word.bits)
            if moved:
                code.add(register, _RING_OFFSET)

        def call(function: int, placed: Placed) -> None:
            # Each time, since a function may overwrite its arguments on the stack.
            for index, word in enumerate(placed.stack):
                load(Register.RAX, word)
                code.rax_to_stack(index)
            for index, word in enumerate(placed.vectors):
                load(Register.RAX, word)
                code.rax_to_vector(index)
            for register, word in zip(INTEGER_ARGUMENTS, placed.integers):
                load(register, word)
            # A function with `...` looks here.
            code.set(Register.RAX, len(placed.vectors))
            code.call(function)

        def for_each_call(calls: Sequence[tuple[int, Placed]]) -> None:
            code.copy(_LEFT, _CALLS)
            code.set(_RING_OFFSET, 0)
            with code.repeated(_LEFT):
                for each in calls:
                    call(*each)
                if ring:
                    code.add_number(_RING_OFFSET, ring.stride_bytes)

        with code.repeated(_ROUNDS):
            if self._restored:
                for_each_call([(_address_of(_libc.memcpy), _copying(each)) for each in self._restored])
            for each in self._evicted:
                call(flush_routine().address, Placed([*map(Word, lines_of(each))], [], []))
            code.await_memory()
            if window:
                call(window.start[0], Placed([*map(Word, window.start[1:])], [], []))
            for _ in range(0 if window else READINGS - 1):
                _read_clock(code)
            for_each_call([(kernel, self._placed)])
            if window:
                call(window.stop[0], Placed([*map(Word, window.stop[1:])], [], []))
            else:
                _read_clock(code)
        return code.finish()


def _copying(memory: Memory) -> Placed:
    words = [Word(memory.address, is_pointer=True), Word(memory.restored_from or 0), Word(memory.size_bytes)]
    return Placed(words, [], [])


def _read_clock(code: Assembly) -> None:
    code.await_instructions()
    code.set(Register.RDI, time.CLOCK_MONOTONIC)
    code.copy(Register.RSI, _READING)
    code.call(_address_of(_libc.clock_gettime))
    code.add_number(_READING, 16)
    code.await_instructions()


def _address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
