"""The system calls that touch files, and the seccomp filter that stops a program at those alone."""

from __future__ import annotations

import ctypes
import enum
import functools
import os
import struct
import sys
from collections.abc import Callable
from typing import NamedTuple


class Action(enum.Enum):
    OPEN = enum.auto()
    # As OPEN, with the flags behind a pointer.
    OPEN_BY_STRUCT = enum.auto()
    EXECUTE = enum.auto()
    PROBE = enum.auto()
    ENTER = enum.auto()
    LIST = enum.auto()
    WRITE = enum.auto()
    # Fails if the path is taken.
    CREATE = enum.auto()
    SYMLINK = enum.auto()
    RENAME = enum.auto()
    LINK = enum.auto()
    CONNECT = enum.auto()
    DEBUG = enum.auto()
    # After it, a path means something else, or files are opened out of our sight.
    ESCAPE = enum.auto()


class Call(NamedTuple):
    action: Action
    # Which argument is the first path.
    path_at: int = 0
    # Whether each path follows the descriptor of the folder that it starts from.
    has_folder: bool = False


# Each call's numbers on x86-64 and aarch64, from asm/unistd_64.h and asm-generic/unistd.h.
_CALLS: dict[str, tuple[int, int | None, Call]] = {
    "openat": (257, 56, Call(Action.OPEN, 1, True)),
    "newfstatat": (262, 79, Call(Action.PROBE, 1, True)),
    "open": (2, None, Call(Action.OPEN)),
    "openat2": (437, 437, Call(Action.OPEN_BY_STRUCT, 1, True)),
    "execve": (59, 221, Call(Action.EXECUTE)),
    "execveat": (322, 281, Call(Action.EXECUTE, 1, True)),
    "stat": (4, None, Call(Action.PROBE)),
    "lstat": (6, None, Call(Action.PROBE)),
    "statx": (332, 291, Call(Action.PROBE, 1, True)),
    "access": (21, None, Call(Action.PROBE)),
    "faccessat": (269, 48, Call(Action.PROBE, 1, True)),
    "faccessat2": (439, 439, Call(Action.PROBE, 1, True)),
    "readlink": (89, None, Call(Action.PROBE)),
    "readlinkat": (267, 78, Call(Action.PROBE, 1, True)),
    "chdir": (80, 49, Call(Action.ENTER)),
    "getdents": (78, None, Call(Action.LIST)),
    "getdents64": (217, 61, Call(Action.LIST)),
    "creat": (85, None, Call(Action.WRITE)),
    "truncate": (76, 45, Call(Action.WRITE)),
    "unlink": (87, None, Call(Action.WRITE)),
    "unlinkat": (263, 35, Call(Action.WRITE, 1, True)),
    "rmdir": (84, None, Call(Action.WRITE)),
    "mkdir": (83, None, Call(Action.CREATE)),
    "mkdirat": (258, 34, Call(Action.CREATE, 1, True)),
    "mknod": (133, None, Call(Action.CREATE)),
    "mknodat": (259, 33, Call(Action.CREATE, 1, True)),
    "symlink": (88, None, Call(Action.SYMLINK, 1)),
    "symlinkat": (266, 36, Call(Action.SYMLINK, 2, True)),
    "rename": (82, None, Call(Action.RENAME)),
    "renameat": (264, 38, Call(Action.RENAME, 1, True)),
    "renameat2": (316, 276, Call(Action.RENAME, 1, True)),
    "link": (86, None, Call(Action.LINK)),
    "linkat": (265, 37, Call(Action.LINK, 1, True)),
    "connect": (42, 203, Call(Action.CONNECT)),
    "ptrace": (101, 117, Call(Action.DEBUG)),
    "chroot": (161, 51, Call(Action.ESCAPE)),
    "pivot_root": (155, 41, Call(Action.ESCAPE)),
    "mount": (165, 40, Call(Action.ESCAPE)),
    "setns": (308, 268, Call(Action.ESCAPE)),
    "open_by_handle_at": (304, 265, Call(Action.ESCAPE)),
    "io_uring_setup": (425, 425, Call(Action.ESCAPE)),
}
# From linux/audit.h.
_AUDIT_ARCHES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_MACHINE = os.uname().machine if sys.platform == "linux" and sys.maxsize > 2**32 else ""

# 0 where there is no tracing.
AUDIT_ARCH = _AUDIT_ARCHES.get(_MACHINE, 0)
CALLS_BY_NUMBER = {
    number: call for x86, arm, call in _CALLS.values() if (number := x86 if _MACHINE == "x86_64" else arm) is not None
}

# From linux/filter.h, linux/seccomp.h and linux/prctl.h.
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_NUMBER_OFFSET, _ARCH_OFFSET = 0, 4
_ALLOW, _TRACE = 0x7FFF0000, 0x7FF00000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2


class _Program(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


@functools.cache
def filter_installer() -> Callable[[], None]:
    """For a traced child to call before it execs. If that fails, the child is only slower: it stops at every call."""
    count = len(CALLS_BY_NUMBER)
    # A jump says how many instructions to skip if its test holds, and if not.
    steps = [
        (_LOAD, 0, 0, _ARCH_OFFSET),
        (_JUMP_IF_EQUAL, 0, count + 2, AUDIT_ARCH),
        (_LOAD, 0, 0, _NUMBER_OFFSET),
        *((_JUMP_IF_EQUAL, count - index, 0, number) for index, number in enumerate(CALLS_BY_NUMBER)),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _TRACE),
    ]
    program = _Program(len(steps), b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    prctl.argtypes = (ctypes.c_int, *[ctypes.c_ulong] * 4)

    def install() -> None:
        prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        prctl(_PR_SET_SECCOMP, _MODE_FILTER, ctypes.addressof(program), 0, 0)

    return install
