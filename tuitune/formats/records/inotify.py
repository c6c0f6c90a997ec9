"""Uses inotify directly to learn which of thousands of folders changed. watchdog would need a thread for each."""

import ctypes
import os
import struct
import weakref
from pathlib import Path

LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")
# IN_MODIFY, IN_ATTRIB, IN_MOVED_FROM, IN_MOVED_TO, IN_CREATE, IN_DELETE, IN_DELETE_SELF and IN_MOVE_SELF.
_CHANGES = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
_IN_Q_OVERFLOW = 0x4000
_IN_IGNORED = 0x8000
# The watch, the mask, a cookie, and the length of the name that follows.
_EVENT = struct.Struct("iIII")


class FolderWatches:
    """A shortcut for polling, not a replacement: there are no events past the watch limit, or from other NFS hosts."""

    # The watch limit is shared by all of a user's programs, so this process takes at most half of it.
    _taken = 0

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._watches: dict[str, int] = {}
        self._folders: dict[int, str] = {}
        try:
            self._most = int(LIMIT_FILE.read_text()) // 2
            self._fd = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        except (OSError, AttributeError):
            self._most, self._fd = 0, -1
        if self._fd >= 0:
            weakref.finalize(self, self._release, self._fd, self._watches)

    def __contains__(self, folder: str) -> bool:
        return folder in self._watches

    def add(self, folder: str) -> bool:
        """Watches a folder, and returns whether it could.

        Call it again for a folder that was deleted and re-created.
        """
        if self._fd < 0 or (folder not in self._watches and FolderWatches._taken >= self._most):
            return False
        watch = self._libc.inotify_add_watch(self._fd, os.fsencode(folder), _CHANGES)
        if watch != self._watches.get(folder):
            self.remove(folder)
            if watch >= 0:
                self._forget(watch)
                self._watches[folder], self._folders[watch] = watch, folder
                FolderWatches._taken += 1
        return bool(watch >= 0)

    def remove(self, folder: str) -> None:
        if (watch := self._watches.get(folder)) is not None:
            self._libc.inotify_rm_watch(self._fd, watch)
            self._forget(watch)

    def changed(self) -> set[str]:
        """The folders in which something has happened since the last call."""
        folders: set[str] = set()
        while data := self._events():
            offset = 0
            while offset < len(data):
                watch, mask, _, name_bytes = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + name_bytes
                if mask & _IN_Q_OVERFLOW:
                    folders.update(self._watches)
                elif watch in self._folders:
                    folders.add(self._folders[watch])
                    if mask & _IN_IGNORED:
                        self._forget(watch)
        return folders

    def _events(self) -> bytes:
        try:
            return os.read(self._fd, 1 << 16) if self._fd >= 0 else b""
        except BlockingIOError:
            return b""

    def _forget(self, watch: int) -> None:
        if watch in self._folders:
            del self._watches[self._folders.pop(watch)]
            FolderWatches._taken -= 1

    @staticmethod
    def _release(fd: int, watches: dict[str, int]) -> None:
        os.close(fd)
        FolderWatches._taken -= len(watches)
