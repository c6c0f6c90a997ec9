"""In the worker: reading what the handler in its fork has recorded."""

from __future__ import annotations

import contextlib
import ctypes
import itertools
import os
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tuitune.model.crash import ARTIFACT, Caught, Frame, Stack
from tuitune.workers.child.crashes.handler import REG_ERR, REG_RIP, REG_RSP, Record, handler

# The wait is limited, since a thread may have blocked the signal, or the unwinder may be waiting for a lock.
UNWIND_LIMIT_S = 0.8
MAX_THREADS = 64
PAGE_BYTES = 4096
# The `si_code` of a fault that has no address, and the bit of a page fault's error code that means a write.
_SI_KERNEL, _WAS_WRITE = 0x80, 2
_FPE_INTDIV = 1
# A function may use this much below the stack pointer, and the next call needs more.
_RED_ZONE_BYTES = 256


class _Mapping(NamedTuple):
    start: int
    end: int
    rights: str
    offset: int
    path: str


class _Symbol(ctypes.Structure):
    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("at", ctypes.c_void_p),
    )


class Inspection:
    """Inspects a fork that has crashed or hung but still exists. The caller kills it afterwards."""

    def __init__(self, pid: int, artifact: Path) -> None:
        self._pid = pid
        self._artifact = os.path.realpath(artifact)
        self._mappings = _mappings_of(pid)
        self._own_mappings = set(_mappings_of(os.getpid()))
        interpreter = self._mapping_at(ctypes.cast(ctypes.pythonapi.Py_Initialize, ctypes.c_void_p).value or 0)
        self._interpreter = interpreter.path if interpreter else ""

    def of_crash(self) -> Caught:
        self._await_unwinding(1)
        record = handler.records()[0]
        return Caught([self._stack_of(record, may_lack_kernel=True)], *self._fault_of(record))

    def of_hang(self) -> Caught:
        tasks = sorted(map(int, os.listdir(f"/proc/{self._pid}/task")), key=lambda task: task != self._pid)  # noqa: PTH208
        # Our own loop calls the C library too, but never blocks in it. So a call that blocks is the kernel's.
        is_waiting = _state_of(self._pid) in ("S", "T")
        self._await_unwinding(sum(handler.interrupt(self._pid, task) for task in tasks[:MAX_THREADS]))
        records = sorted(handler.records(), key=lambda record: record.thread != self._pid)
        return Caught([self._stack_of(record, is_waiting) for record in records])

    def _await_unwinding(self, threads: int) -> None:
        deadline = time.monotonic() + UNWIND_LIMIT_S
        while handler.unwound() < max(threads, len(handler.records())) and time.monotonic() < deadline:
            if (state := _state_of(self._pid)) in ("Z", ""):
                return
            if state == "T":
                os.kill(self._pid, signal.SIGCONT)
            time.sleep(0.0005)

    def _stack_of(self, record: Record, may_lack_kernel: bool) -> Stack:
        interrupted, *returns = list(itertools.takewhile(bool, record.frames[1:])) or [record.registers[REG_RIP]]
        # A return address points at the next instruction, which may be on another line. So does a breakpoint's address.
        addresses = [interrupted - (record.signal == signal.SIGTRAP), *(each - 1 for each in returns)]
        frames: list[Frame] = []
        for address in addresses:
            mapping = self._mapping_at(address)
            # Our timing loop is executable memory that belongs to no file.
            is_ours = address == handler.ctypes_return - 1 or bool(
                mapping and "x" in mapping.rights and not mapping.path
            )
            if is_ours or not mapping or "x" not in mapping.rights or mapping.path == self._interpreter:
                is_callee = is_ours and bool(frames or address != record.registers[REG_RIP])
                has_kernel = any(frame.library == ARTIFACT for frame in frames)
                return Stack(frames, may_lack_kernel and is_callee and not has_kernel)
            frames.append(self._frame_at(address, mapping))
        return Stack(frames)

    def _frame_at(self, address: int, mapping: _Mapping) -> Frame:
        library = ARTIFACT if mapping.path == self._artifact else mapping.path.removeprefix(f"{Path.cwd()}/")
        symbol = _Symbol()
        # The fork inherited this library at the same address, so we can look the symbol up in our own process.
        if mapping in self._own_mappings:
            ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), ctypes.byref(symbol))
        library = f"/{library}" if library.startswith("[") else library
        return Frame(library, address - mapping.start + mapping.offset, (symbol.name or b"").decode(errors="replace"))

    def _fault_of(self, record: Record) -> tuple[str, str]:
        """Explains the fault. Returns a phrase for the summary and a sentence for the trace."""
        if record.signal == signal.SIGFPE and record.code == _FPE_INTDIV:
            return "", "An integer was divided by zero, or the quotient does not fit."
        if record.signal != signal.SIGSEGV or record.code <= 0:
            return "", ""
        if record.code == _SI_KERNEL:
            return "", "The processor refused the address: misaligned, wild, or from a stack that was overwritten."
        address, stack_pointer = record.address, record.registers[REG_RSP]
        if address == record.registers[REG_RIP]:
            return "", f"It jumped to {address:#x}, where there is no code: a bad function pointer, or a damaged stack."
        verb = "wrote" if record.registers[REG_ERR] & _WAS_WRITE else "read"
        for array in handler.arrays():
            if array.fence_start <= address < array.start or array.end <= address < array.fence_end:
                side = "before the start of" if address < array.start else "past the end of"
                distance = f"{max(array.start - address, address - array.end):,} bytes {side} '{array.name}'"
                return f"{verb} out of bounds, {side} '{array.name}'", f"It was stopped {distance}."
        below = self._mapping_at(stack_pointer - _RED_ZONE_BYTES)
        if address >= stack_pointer - PAGE_BYTES and not (below and "w" in below.rights):
            return "stack overflow", ""
        return "", f"It {verb} at address {address:#x}{', through a null pointer' * (address < PAGE_BYTES)}."

    def _mapping_at(self, address: int) -> _Mapping | None:
        return next((each for each in self._mappings if each.start <= address < each.end), None)


def _mappings_of(pid: int) -> list[_Mapping]:
    def read() -> Iterator[_Mapping]:
        for line in os.fsdecode(Path(f"/proc/{pid}/maps").read_bytes()).split("\n")[:-1]:
            span, rights, offset, _, _, *path = line.split(None, 5)
            start, end = (int(address, 16) for address in span.split("-"))
            yield _Mapping(start, end, rights, int(offset, 16), "".join(path))

    with contextlib.suppress(OSError):
        return list(read())
    return []


def _state_of(pid: int) -> str:
    with contextlib.suppress(OSError, IndexError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0].decode()
    return ""
