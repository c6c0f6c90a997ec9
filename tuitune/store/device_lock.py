"""One run at a time on each of a host's devices. The kernel frees a lock when its holder dies."""

import asyncio
import contextlib
import fcntl
import itertools
import os
import time
import urllib.parse
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tuitune.model.errors import RunError
from tuitune.store.locks import POLL_S, try_lock

LOCK_DIR_VARIABLE = "TUITUNE_LOCK_DIR"
# Not TMPDIR, which differs between the users and jobs that share a device.
DEFAULT_LOCK_DIR = "/tmp/tuitune-locks"
# A lock's holder rewrites its file this often. If it stops, it is suspended by a signal, debugger or cgroup.
BEAT_S = 0.5
SILENCE_S = 3.0
_NAME_BYTES, _BEAT_BYTES = 400, 8


class Holder(NamedTuple):
    name: str
    is_suspended: bool


class _LockFile:
    def __init__(self, name: str) -> None:
        self.fd = _open(name)
        self._record = b""
        self._silent_s = self._looked_at = 0.0

    def sign(self, name: bytes) -> None:
        with contextlib.suppress(OSError):
            os.pwrite(self.fd, name + os.urandom(_BEAT_BYTES), 0)

    def holder(self) -> Holder:
        """Who holds the lock. Call it just after failing to take it."""
        record, now = os.pread(self.fd, _NAME_BYTES + _BEAT_BYTES, 0), time.monotonic()
        # A long gap may be our own suspension, together with the holder's.
        self._silent_s = self._silent_s + min(now - self._looked_at, BEAT_S) if record == self._record else 0.0
        self._record, self._looked_at = record, now
        return Holder(record[:_NAME_BYTES].decode(errors="replace").strip(), self._silent_s > SILENCE_S)


class DeviceLock:
    """Held for one job at a time, so that two runs take turns. `parts` are the cores, or the one device."""

    def __init__(self, parts: Sequence[str], holder: str, is_shared: bool = False) -> None:
        """Any number of shared holders may have the lock together, but none beside an exclusive holder."""
        self._parts = sorted(parts)
        self._kind = fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX
        self._name = holder.encode(errors="replace")[:_NAME_BYTES].ljust(_NAME_BYTES)
        self._files: dict[str, _LockFile] = {}
        self._held: list[_LockFile] = []

    @contextlib.asynccontextmanager
    async def held(self, on_wait: Callable[[Holder], None]) -> AsyncIterator[None]:
        """`on_wait` is called with the current holder for as long as we wait."""
        self._beat()
        try:
            for part in self._parts:
                lock = self._file(f"{part}.lock")
                # Whoever holds the queue's lock is next, so a busy run cannot keep the device for ever.
                while not (queue := self._join_queue(part)):
                    on_wait(lock.holder())
                    await asyncio.sleep(POLL_S)
                while not self._take(lock, self._kind):
                    on_wait(lock.holder())
                    await asyncio.sleep(POLL_S)
                self._let_go(queue)
            yield
        finally:
            self._next_beat.cancel()
            for file in list(self._held):
                self._let_go(file)

    def is_wanted(self) -> bool:
        """Whether another run is waiting for the lock."""
        for part in self._parts:
            if not (queue := self._join_queue(part)):
                return True
            self._let_go(queue)
        return False

    def close(self) -> None:
        for file in self._files.values():
            os.close(file.fd)
        self._files = {}

    def _join_queue(self, part: str) -> _LockFile | None:
        """Takes the first place in the queue, if free. Behind a suspended run, the others form a new queue."""
        for number in itertools.count():
            if self._take(queue := self._file(f"{part}.queue{number or ''}")):
                return queue
            if not queue.holder().is_suspended:
                break
        return None

    def _file(self, name: str) -> _LockFile:
        if name not in self._files:
            self._files[name] = _LockFile(name)
        return self._files[name]

    def _take(self, file: _LockFile, kind: int = fcntl.LOCK_EX) -> bool:
        if is_free := try_lock(file.fd, kind):
            self._held.append(file)
            file.sign(self._name)
        return is_free

    def _let_go(self, file: _LockFile) -> None:
        self._held.remove(file)
        fcntl.flock(file.fd, fcntl.LOCK_UN)

    def _beat(self) -> None:
        for file in self._held:
            file.sign(self._name)
        self._next_beat = asyncio.get_running_loop().call_later(BEAT_S, self._beat)


class Presence:
    """Announces the cores that this process times on, and finds those of others. Record locks do both."""

    def __init__(self) -> None:
        self._fds: dict[str, int] = {}
        self._own: set[str] = set()

    def claim(self, parts: Sequence[str]) -> None:
        """Call it repeatedly: a claim fails while another process is testing that core."""
        for part in set(parts) - self._own:
            if self._try(part, fcntl.LOCK_SH):
                self._own.add(part)

    def of_others(self, parts: Collection[str]) -> list[str]:
        """Those of `parts` on which other processes time kernels."""
        found = []
        for part in sorted({path.stem for path in _folder().glob("*.users")}.intersection(parts)):
            if self._try(part, fcntl.LOCK_EX):
                self._try(part, fcntl.LOCK_SH if part in self._own else fcntl.LOCK_UN)
            else:
                found.append(part)
        return found

    def close(self) -> None:
        for fd in self._fds.values():
            os.close(fd)
        self._fds, self._own = {}, set()

    def _try(self, part: str, kind: int) -> bool:
        if part not in self._fds:
            self._fds[part] = _open(f"{part}.users")
        try:
            fcntl.lockf(self._fds[part], kind if kind == fcntl.LOCK_UN else kind | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        return True


def known_parts() -> set[str]:
    """Each core and device that a run on this host has ever locked."""
    usable = (path for path in _folder().glob("*.lock") if os.access(path, os.R_OK | os.W_OK) and path.is_file())
    return {urllib.parse.unquote(path.stem) for path in usable}


def _folder() -> Path:
    return Path(os.environ.get(LOCK_DIR_VARIABLE, DEFAULT_LOCK_DIR))


def _open(name: str) -> int:
    folder = _folder()
    path = folder / urllib.parse.quote(name, safe="")[-200:]
    try:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        # Made apart from opening it: Linux refuses O_CREAT on another user's file in a sticky folder.
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            path.chmod(0o666)
        return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    except OSError as error:
        raise RunError(f"cannot open the device lock {path}: {error.strerror}. Set {LOCK_DIR_VARIABLE}.") from error
