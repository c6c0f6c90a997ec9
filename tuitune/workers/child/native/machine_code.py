"""A tiny x86-64 assembler, for the timing loop, the cache flush and the crash handler.

We do not use a compiler for these, since a benchmark host may have none, and a candidate's binary must stay exactly as
it was built.
"""

from __future__ import annotations

import contextlib
import ctypes
import enum
import functools
import mmap
import platform
import struct
import sys
from collections.abc import Iterator


class Register(enum.IntEnum):
    RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)


# The argument registers of the System V ABI.
INTEGER_ARGUMENTS = (Register.RDI, Register.RSI, Register.RDX, Register.RCX, Register.R8, Register.R9)
VECTOR_ARGUMENTS = 8
_CALLEE_SAVED = (Register.RBX, Register.RBP, Register.R12, Register.R13, Register.R14)
_WIDE = 0x48
_NOP = b"\x90"
_FETCH_BYTES = 64


class Assembly:
    """Assembles one function.

    It may use RBX, RBP and R12 to R14, which are preserved across the calls that it makes.
    """

    def __init__(self, stack_words: int = 0) -> None:
        # The return address and five saved registers take 48 bytes, so the stack stays 16-byte aligned for calls.
        self._stack_bytes = 16 * -(-stack_words // 2)
        self._code = bytearray(b"\xf3\x0f\x1e\xfa")  # endbr64
        for register in _CALLEE_SAVED:
            self._code += bytes([0x40 | register >> 3, 0x50 | register & 7])  # push
        self.add_number(Register.RSP, -self._stack_bytes)

    def set(self, register: Register, word: int) -> None:
        self._code += bytes([_WIDE | register >> 3, 0xB8 | register & 7]) + struct.pack("<Q", word)

    def copy(self, target: Register, source: Register) -> None:
        self._between(0x89, target, source)

    def add(self, target: Register, source: Register) -> None:
        self._between(0x01, target, source)

    def add_number(self, target: Register, number: int) -> None:
        self._code += bytes([_WIDE | target >> 3, 0x81, 0xC0 | target & 7]) + struct.pack("<i", number)

    def load(self, target: Register, base: Register, offset: int = 0) -> None:
        self._at(b"\x8b", target, base, offset)

    def store(self, base: Register, offset: int, source: Register) -> None:
        self._at(b"\x89", source, base, offset)

    def fetch_and_add(self, base: Register, amount: Register) -> None:
        """Atomically adds `amount` to the word at `base`, and leaves the word's old value in `amount`."""
        self._code += b"\xf0"  # lock
        self._at(b"\x0f\xc1", amount, base, 0)  # xadd

    def rax_to_vector(self, number: int) -> None:
        self._code += bytes([0x66, _WIDE, 0x0F, 0x6E, 0xC0 | number << 3])  # movq xmmN, rax

    def rax_to_stack(self, word_index: int) -> None:
        self._code += b"\x48\x89\x84\x24" + struct.pack("<i", 8 * word_index)  # mov [rsp + …], rax

    def call(self, address: int) -> None:
        self.set(Register.R11, address)
        self._code += b"\x41\xff\xd3"  # call r11

    def await_instructions(self) -> None:
        self._code += b"\x0f\xae\xe8"  # lfence

    def await_memory(self) -> None:
        self._code += b"\x0f\xae\xf0"  # mfence

    def flush_line_at_rdi(self, *, unordered: bool) -> None:
        self._code += b"\x66" * unordered + b"\x0f\xae\x3f"  # clflushopt or clflush [rdi]

    @contextlib.contextmanager
    def repeated(self, counter: Register) -> Iterator[None]:
        """Repeats the enclosed code `counter` times. The counter must be at least 1."""
        # Align the loop, or its speed would depend on the length of the code before it.
        padding = -(len(self._code) + 2) % _FETCH_BYTES
        self._code += bytes([0xEB, padding]) + _NOP * padding  # jmp
        top = len(self._code)
        yield
        self.add_number(counter, -1)
        self._code += b"\x0f\x85" + struct.pack("<i", top - len(self._code) - 6)  # jnz

    @contextlib.contextmanager
    def only_if(self, first: Register, second: Register, *, equal: bool = True) -> Iterator[None]:
        self._between(0x39, first, second)  # cmp
        self._code += bytes([0x0F, 0x84 | equal, 0, 0, 0, 0])  # je or jne
        start = len(self._code)
        yield
        struct.pack_into("<i", self._code, start - 4, len(self._code) - start)

    def leave(self, jump_to: int | None = None) -> None:
        """Emits a return, or a tail call if `jump_to` is given."""
        self.add_number(Register.RSP, self._stack_bytes)
        for register in reversed(_CALLEE_SAVED):
            self._code += bytes([0x40 | register >> 3, 0x58 | register & 7])  # pop
        if jump_to is not None:
            self.set(Register.R11, jump_to)
        self._code += b"\xc3" if jump_to is None else b"\x41\xff\xe3"  # ret, or jmp r11

    def finish(self, jump_to: int | None = None) -> Routine:
        self.leave(jump_to)
        return Routine(bytes(self._code))

    def _at(self, opcode: bytes, register: Register, base: Register, offset: int) -> None:
        # Always emit a SIB byte: R12 needs one as a base, and any other base allows one.
        operands = bytes([0x84 | (register & 7) << 3, 0x20 | base & 7]) + struct.pack("<i", offset)
        self._code += bytes([_WIDE | register >> 3 << 2 | base >> 3]) + opcode + operands

    def _between(self, opcode: int, target: Register, source: Register) -> None:
        self._code += bytes([_WIDE | source >> 3 << 2 | target >> 3, opcode, 0xC0 | (source & 7) << 3 | target & 7])


_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
_TAKES_THREE_WORDS = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64)


class Routine:
    """Code that can be called for as long as this object lives."""

    def __init__(self, code: bytes) -> None:
        self._memory = mmap.mmap(-1, len(code), flags=mmap.MAP_PRIVATE)
        self._memory.write(code)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        if _mprotect(self.address, len(code), mmap.PROT_READ | mmap.PROT_EXEC):
            raise OSError(ctypes.get_errno(), "memory cannot be made executable")
        self._function = _TAKES_THREE_WORDS(self.address)

    def __call__(self, rdi: int = 0, rsi: int = 0, rdx: int = 0) -> None:
        self._function(rdi, rsi, rdx)


@functools.cache
def runs_here() -> bool:
    if sys.platform != "linux" or platform.machine() != "x86_64" or struct.calcsize("P") != 8:
        return False
    try:
        Assembly().finish()
    except OSError:
        return False
    return True
