"""A signal handler that has glibc unwind the stack into shared memory. As C, it would be:

    void handler(int number, siginfo_t *info, ucontext_t *context) {
        if (getpid() != header->pid) { signal(number, SIG_DFL); raise(number); return; }
        Record *record = claim();
        record->thread = gettid(), record->info = *info, record->registers = context->registers;
        if (number == SIGSEGV && info->si_addr == context->rip) context->rip = *context->rsp++ - 1;
        raise(SIGSTOP);
        sigaction(PARK, &park), context->mask = 0, raise(PARK);
        return backtrace(record->frames, MAX_FRAMES);
    }
    void park() { header->parked++; for (;;) pause(); }

It is machine code, since Python cannot run after a crash and a benchmark host may have no compiler. It stops
before it unwinds, so that the worker has seen the process even if the unwinder dies on a damaged stack. It has no
unwind table, and so jumps to `backtrace`, whose return lets the second signal in.
"""

from __future__ import annotations

import ctypes
import json
import mmap
import os
import signal
from collections.abc import Iterable
from typing import Any, NamedTuple

from tuitune.workers.child.native.machine_code import Assembly, Register, Routine, runs_here

SIGNALS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGTRAP, signal.SIGABRT)
MAX_FRAMES = 128
# Memory is allocated only for the records that are used.
MAX_RECORDS = 1024
ARRAYS_BYTES = 1 << 17
OWN_STACK_BYTES = 1 << 18
# From Linux's headers for x86-64.
_SYS_GETTID, _SYS_TGKILL = 186, 234
_SA_SIGINFO, _SA_ONSTACK = 4, 0x08000000
_REGISTERS_OFFSET, _MASK_OFFSET = 40, 296
REG_RSP, REG_RIP, REG_ERR = 15, 16, 19
_PARK_SIGNAL = 64

_libc = ctypes.CDLL(None)
_Word = ctypes.c_uint64


class Record(ctypes.Structure):
    _fields_ = (
        ("thread", _Word),
        # The start of `siginfo_t`.
        ("signal", ctypes.c_int),
        ("errno", ctypes.c_int),
        ("code", ctypes.c_int),
        ("address", _Word),
        ("registers", _Word * 23),
        # The first is the handler's return address, and the second is the instruction that was interrupted.
        ("frames", _Word * MAX_FRAMES),
    )


class _Shared(ctypes.Structure):
    _fields_ = (
        ("pid", _Word),
        ("claimed_bytes", _Word),
        ("parked", _Word),
        ("arrays", ctypes.c_char * ARRAYS_BYTES),
        ("records", Record * MAX_RECORDS),
    )


class _Action(ctypes.Structure):
    _fields_ = (("handler", _Word), ("mask", _Word * 16), ("flags", ctypes.c_int), ("restorer", _Word))


class Array(NamedTuple):
    """An argument's memory, and the extent of the guard pages on each side of it."""

    name: str
    fence_start: int
    start: int
    end: int
    fence_end: int


class _Handler:
    def __init__(self) -> None:
        self.is_ready = False
        self._arrays: list[Array] = []

    def prepare(self) -> None:
        """Called in the worker before it forks. It does nothing under a sanitizer, whose own handler tells more."""
        if not (runs_here() and hasattr(_libc, "backtrace")) or hasattr(_libc, "__asan_init"):
            return
        # The first call loads the unwinder, which a handler must not do.
        caller = _Word()
        if not _libc.backtrace(ctypes.byref(caller), 1):
            return
        # The return address of every function that ctypes calls.
        self.ctypes_return = caller.value
        self._shared = _Shared.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Shared)))
        self._own_stack = mmap.mmap(-1, OWN_STACK_BYTES, flags=mmap.MAP_PRIVATE)
        self._park = self._assemble_park()
        self._park_action = _action(self._park)
        self._routine = self._assemble()
        self._action = _action(self._routine)
        self.is_ready = True

    def clear(self) -> None:
        if self.is_ready:
            ctypes.memset(self._shared.records, 0, len(self.records()) * ctypes.sizeof(Record))
            self._shared.claimed_bytes = self._shared.parked = 0

    def install(self) -> None:
        """Called in the fork before each job, since a kernel may have replaced our handlers with its own."""
        if self.is_ready:
            self._shared.pid, self._shared.arrays, self._arrays = os.getpid(), b"", []
            # The handler needs its own stack, since the usual one is full after a stack overflow.
            stack = ctypes.addressof(ctypes.c_char.from_buffer(self._own_stack))
            _libc.sigaltstack((_Word * 3)(stack, 0, OWN_STACK_BYTES), None)
            for number in SIGNALS:
                _libc.sigaction(number, ctypes.byref(self._action), None)

    def note_arrays(self, arrays: Iterable[Array]) -> None:
        """Records the arguments' addresses. The latest come first, since they may reuse the memory of earlier ones."""
        if self.is_ready:
            self._arrays[:0] = arrays
            text = json.dumps(self._arrays).encode()
            self._shared.arrays = text if len(text) < ARRAYS_BYTES else b""

    def arrays(self) -> list[Array]:
        try:
            return [Array(*fields) for fields in json.loads(self._shared.arrays)]
        except (ValueError, TypeError):
            return []

    def records(self) -> list[Record]:
        """Returns a record for each thread that has entered the handler."""
        return self._shared.records[: self._shared.claimed_bytes // ctypes.sizeof(Record)] if self.is_ready else []

    def unwound(self) -> int:
        """Returns how many threads have finished unwinding their stacks."""
        return int(self._shared.parked)

    def interrupt(self, pid: int, thread: int) -> bool:
        return not _libc.syscall(_SYS_TGKILL, pid, thread, signal.SIGABRT)

    def _address(self, field: Any) -> int:
        return ctypes.addressof(self._shared) + int(field.offset)

    def _assemble(self) -> Routine:
        code, rax, rcx, rdx, rdi = Assembly(), Register.RAX, Register.RCX, Register.RDX, Register.RDI
        number, info, context, record = Register.RBX, Register.R12, Register.R13, Register.R14
        rip, rsp = (_REGISTERS_OFFSET + 8 * index for index in (REG_RIP, REG_RSP))
        for kept, given in ((number, rdi), (info, Register.RSI), (context, rdx)):
            code.copy(kept, given)

        # If this is a child process that the kernel forked, let it die as it normally would.
        _call(code, "getpid")
        code.set(rcx, self._address(_Shared.pid))
        code.load(rcx, rcx)
        with code.only_if(rax, rcx, equal=False):
            _call(code, "signal", (number, 0), 0)
            _call(code, "raise", (number, 0))
            code.leave()

        code.set(rcx, self._address(_Shared.claimed_bytes))
        code.set(record, ctypes.sizeof(Record))
        code.fetch_and_add(rcx, record)
        code.set(rcx, self._address(_Shared.records))
        code.add(record, rcx)
        _call(code, "syscall", _SYS_GETTID)
        code.store(record, Record.thread.offset, rax)
        info_bytes = Record.registers.offset - Record.signal.offset
        _call(code, "memcpy", (record, Record.signal.offset), (info, 0), info_bytes)
        _call(code, "memcpy", (record, Record.registers.offset), (context, _REGISTERS_OFFSET), Record.registers.size)

        # After a call through a bad pointer there is no code to unwind from, so unwind from the call instruction.
        code.load(rax, context, rip)
        code.load(rcx, record, Record.address.offset)
        code.set(rdx, signal.SIGSEGV)
        with code.only_if(rax, rcx), code.only_if(number, rdx):
            code.load(rcx, context, rsp)
            code.load(rax, rcx)
            code.add_number(rax, -1)
            code.add_number(rcx, 8)
            code.store(context, rip, rax)
            code.store(context, rsp, rcx)

        _call(code, "raise", signal.SIGSTOP)
        _call(code, "sigaction", _PARK_SIGNAL, ctypes.addressof(self._park_action), 0)
        code.set(rax, 0)
        code.store(context, _MASK_OFFSET, rax)
        _call(code, "raise", _PARK_SIGNAL)
        _pass(code, (record, Record.frames.offset), MAX_FRAMES)
        return code.finish(jump_to=_function("backtrace"))

    def _assemble_park(self) -> Routine:
        code = Assembly()
        code.set(Register.RCX, self._address(_Shared.parked))
        code.set(Register.RAX, 1)
        code.fetch_and_add(Register.RCX, Register.RAX)
        code.set(Register.RBX, 0)
        with code.repeated(Register.RBX):
            _call(code, "pause")
        return code.finish()


def _action(routine: Routine) -> _Action:
    """Returns a `sigaction` that runs the routine with all other signals blocked."""
    return _Action(routine.address, (_Word * 16)(2**64 - 1), _SA_SIGINFO | _SA_ONSTACK)


def _function(name: str) -> int:
    return ctypes.cast(_libc[name], ctypes.c_void_p).value or 0


def _pass(code: Assembly, *arguments: int | tuple[Register, int]) -> None:
    """Loads a call's argument registers. Each argument is a number, or a register and an offset to add to it."""
    for register, argument in zip((Register.RDI, Register.RSI, Register.RDX), arguments):
        if isinstance(argument, tuple):
            code.copy(register, argument[0])
            code.add_number(register, argument[1])
        else:
            code.set(register, argument)


def _call(code: Assembly, name: str, *arguments: int | tuple[Register, int]) -> None:
    _pass(code, *arguments)
    code.call(_function(name))


handler = _Handler()
