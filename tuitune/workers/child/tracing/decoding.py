"""From a stopped program's system call to an entry in the log of accesses."""

from __future__ import annotations

import contextlib
import ctypes
import os
import stat
import sys
from collections.abc import Sequence

from tuitune.workers.child.tracing.accesses import AccessLog
from tuitune.workers.child.tracing.syscalls import Action, Call

_AT_FDCWD = -100
_AF_UNIX = 1
_SHORT_PATH_BYTES = 256
_MAX_PATH_BYTES = 4096
# On aarch64, a pointer's top byte may be a tag.
_ADDRESS_MASK = (1 << 56) - 1
# The time to resolve the paths of a tree grows with the cube of its depth.
_MAX_DEPTH = 100
_OWN_FOLDER = "/proc/self/cwd/"
# The C library asks these for a user's name, or gives them a line for the log.
_SYSTEM_SOCKETS = (b"/var/run/nscd/", b"/run/nscd/", b"/run/systemd/", b"/var/lib/sss/", b"/dev/log")


class Thread:
    """A thread of a traced program. Its memory is read only while it is stopped."""

    def __init__(self, pid: int) -> None:
        self._folder = f"/proc/{pid}"
        self._memory_fd: int | None = None

    def forget_memory(self) -> None:
        """Call it after an exec or an exit."""
        if self._memory_fd is not None:
            os.close(self._memory_fd)
            self._memory_fd = None

    def bytes_at(self, address: int, size_bytes: int) -> bytes:
        """Returns fewer bytes, or none, where the memory is not mapped."""
        if self._memory_fd is None:
            self._memory_fd = os.open(f"{self._folder}/mem", os.O_RDONLY)
        try:
            return os.pread(self._memory_fd, size_bytes, address & _ADDRESS_MASK)
        except OSError:
            return b""

    def path_of(self, fd: int) -> str:
        """Empty if the descriptor is no file's."""
        fd = ctypes.c_int(fd).value
        try:
            path = os.readlink(f"{self._folder}/cwd" if fd == _AT_FDCWD else f"{self._folder}/fd/{fd}")
        except FileNotFoundError:
            return ""
        return path if path.startswith("/") else ""

    def path_in(self, arguments: Sequence[int], index: int, has_folder: bool) -> str:
        """The call's path, made absolute. Empty if the call is on a descriptor, or is bound to fail."""
        text, ended, _ = self.bytes_at(arguments[index], _SHORT_PATH_BYTES).partition(b"\0")
        if not ended:
            text, ended, _ = self.bytes_at(arguments[index], _MAX_PATH_BYTES).partition(b"\0")
        if not (text and ended):
            return ""
        path = os.fsdecode(text)
        if path.startswith(_OWN_FOLDER):
            path, has_folder = f"./{path[len(_OWN_FOLDER) :]}", False
        if path[0] == "/":
            return path
        folder = self.path_of(arguments[index - 1] if has_folder else _AT_FDCWD)
        return folder and f"{folder}/{path}"


def note_call(log: AccessLog, thread: Thread, call: Call, arguments: Sequence[int]) -> None:
    action, index, has_folder = call
    if action is Action.LIST:
        log.list_folder(thread.path_of(arguments[0]))
    elif action is Action.CONNECT:
        _note_connection(log, thread.bytes_at(arguments[1], _SHORT_PATH_BYTES))
    elif action is Action.DEBUG:
        log.gap, log.hindered = "traces a program itself", True
    elif action is Action.ESCAPE:
        log.gap = "reaches files by other means than their paths here"
    elif not (path := thread.path_in(arguments, index, has_folder)):
        return
    elif path.count("/") > _MAX_DEPTH:
        log.gap = "goes too deep into folders"
    elif action is Action.PROBE:
        log.probe(path)
    elif action is Action.OPEN:
        _note_opening(log, path, arguments[index + 1])
    elif action is Action.OPEN_BY_STRUCT:
        _note_opening(log, path, int.from_bytes(thread.bytes_at(arguments[index + 1], 8), sys.byteorder))
    elif action is Action.EXECUTE:
        _note_program(log, path)
        # The worker may have opened it, and the worker's own calls are not seen.
        if os.path.isfile(standard_input := thread.path_of(0)):
            log.read(standard_input)
    elif action is Action.ENTER:
        log.probe(path)
        log.enter(path)
    elif action is Action.WRITE:
        log.write(path)
    elif action in (Action.CREATE, Action.SYMLINK):
        log.create(path, may_be_link=action is Action.SYMLINK)
    elif new_path := thread.path_in(arguments, index + 1 + has_folder, has_folder):
        if action is Action.RENAME:
            log.rename(path, new_path)
        else:
            log.read(path)
            log.create(new_path, may_be_link=True)


def _note_opening(log: AccessLog, path: str, flags: int) -> None:
    mode = flags & os.O_ACCMODE
    # With O_TMPFILE the path is a folder, and the file has no name.
    if flags & (os.O_PATH | os.O_DIRECTORY):
        log.probe(path)
        return
    if mode != os.O_WRONLY and not flags & (os.O_TRUNC | os.O_EXCL):
        log.read(path)
    if mode != os.O_RDONLY or flags & os.O_TRUNC or (flags & os.O_CREAT and not os.path.exists(path)):
        log.write(path, appends=bool(flags & os.O_APPEND))


def _note_program(log: AccessLog, path: str) -> None:
    log.read(path)
    if not os.path.isfile(path):
        return
    if os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID) or _has_capabilities(path):
        log.gap, log.hindered = "starts a privileged program", True
    # The kernel opens a script's interpreter, with no call that we would see.
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        line = file.read(_SHORT_PATH_BYTES).partition(b"\n")[0]
        if line.startswith(b"#!") and (words := line[2:].split()) and words[0].startswith(b"/"):
            log.read(os.fsdecode(words[0]))


def _has_capabilities(path: str) -> bool:
    try:
        return "security.capability" in os.listxattr(path)
    except OSError:
        return False


def _note_connection(log: AccessLog, address: bytes) -> None:
    if int.from_bytes(address[:2], sys.byteorder) != _AF_UNIX or not address[2:].startswith(_SYSTEM_SOCKETS):
        log.gap = "talks to a server"
