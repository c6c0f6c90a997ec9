"""File locks: one runner a run, and one run at a time on a device. The kernel frees them when a holder dies."""

import asyncio
import contextlib
import fcntl
import os
import time
import urllib.parse
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from tuitune.model.errors import RunError

LOCK_DIR_VARIABLE = "TUITUNE_LOCK_DIR"
# Not TMPDIR, which differs between the users and jobs that share a device.
DEFAULT_LOCK_DIR = "/tmp/tuitune-locks"
# A viewer holds the runner's lock for an instant to see whether it is free.
VIEWER_PATIENCE_S = 0.25
POLL_S = 0.01


def _try_lock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class RunnerLock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._fd: int | None = None

    def acquire(self) -> bool:
        fd = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666)
        deadline = time.monotonic() + VIEWER_PATIENCE_S
        while not _try_lock(fd):
            if time.monotonic() > deadline:
                os.close(fd)
                return False
            time.sleep(POLL_S)
        self._fd = fd
        return True

    def release(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def is_held(self) -> bool:
        try:
            with self.path.open("rb") as file:
                return not _try_lock(file.fileno(), fcntl.LOCK_SH)
        except OSError:
            return False


class DeviceLock:
    """Held for one job at a time, so that two runs take turns. `parts` are the cores, or the one device."""

    def __init__(self, parts: Sequence[str], holder: str) -> None:
        self._parts = sorted(parts)
        self._holder = holder.encode(errors="replace")[:400].ljust(400)
        self._fds: list[tuple[int, int]] = []

    @contextlib.asynccontextmanager
    async def held(self, on_wait: Callable[[str], None]) -> AsyncIterator[None]:
        """`on_wait` hears who has the device."""
        self._fds = self._fds or [(_open(f"{part}.queue"), _open(f"{part}.lock")) for part in self._parts]
        try:
            for queue_fd, lock_fd in self._fds:
                # Whoever holds the queue's lock is next, so a busy run cannot keep the device for ever.
                for fd in (queue_fd, lock_fd):
                    while not _try_lock(fd):
                        on_wait(os.pread(lock_fd, 400, 0).decode(errors="replace").strip())
                        await asyncio.sleep(POLL_S)
                fcntl.flock(queue_fd, fcntl.LOCK_UN)
                with contextlib.suppress(OSError):
                    os.pwrite(lock_fd, self._holder, 0)
            yield
        finally:
            for pair in self._fds:
                for fd in pair:
                    fcntl.flock(fd, fcntl.LOCK_UN)

    def close(self) -> None:
        for pair in self._fds:
            for fd in pair:
                os.close(fd)
        self._fds = []


def _open(name: str) -> int:
    folder = Path(os.environ.get(LOCK_DIR_VARIABLE, DEFAULT_LOCK_DIR))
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
