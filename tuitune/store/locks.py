"""Ensures one runner for each run: with a file lock on this host, and a lease for other hosts."""

import contextlib
import errno
import fcntl
import os
import time
from pathlib import Path

from tuitune.store.files import open_regular
from tuitune.store.lease import BEAT_S, TRUSTED_S, Lease, LeaseWatch

# A viewer holds the runner's lock for an instant to see whether it is free.
VIEWER_PATIENCE_S = 0.25
POLL_S = 0.01
_NO_LOCKS_HERE = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def try_lock(fd: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(fd, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class RunnerLock:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.watch = LeaseWatch(path.with_suffix(".lease"))
        self._held = contextlib.ExitStack()
        self._lease: Lease | None = None

    def acquire(self, now: float) -> bool:
        """`now` is on the journal's clock. After a runner that died on another host, this waits out its lease."""
        started = time.monotonic()
        with contextlib.ExitStack() as held:
            held.callback(os.close, fd := os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666))
            if not _lock_patiently(fd):
                return False
            takes_over = self.watch.is_from_elsewhere()
            if self.watch.path.exists():
                if self.watch.is_live():
                    return False
                self.watch.path.unlink(missing_ok=True)
            try:
                lease = Lease(self.watch.path, now + time.monotonic() - started)
            except FileExistsError:
                return False
            held.callback(lease.release)
            if takes_over:
                # A third host may have taken the lease at the same moment. After this wait, the loser knows it lost.
                time.sleep(TRUSTED_S + BEAT_S)
            if not lease.is_ours():
                return False
            self._lease, self._held = lease, held.pop_all()
        return True

    def release(self) -> None:
        self._lease = None
        self._held.close()

    def is_lost(self) -> bool:
        """Whether another runner has taken over, as it may while this one is suspended."""
        return self._lease is not None and not self._lease.is_ours()

    def require_kept(self) -> None:
        if self._lease:
            self._lease.require_ours()

    def is_held(self) -> bool:
        """A runner that was killed on another host seems to be there for a few seconds more."""
        return self._is_locked() or self.watch.seems_live()

    def is_surely_held(self) -> bool:
        """Like `is_held`, but waits a few seconds to be sure about a runner on another host."""
        return self._is_locked() or (self.watch.seems_live() and self.watch.is_live())

    def _is_locked(self) -> bool:
        try:
            with open_regular(self.path) as file:
                return not try_lock(file.fileno(), fcntl.LOCK_SH)
        except OSError:
            return False


def _lock_patiently(fd: int) -> bool:
    deadline = time.monotonic() + VIEWER_PATIENCE_S
    try:
        while not try_lock(fd):
            if time.monotonic() > deadline:
                return False
            time.sleep(POLL_S)
    except OSError as error:
        # On a file system without locks, the lease alone does the job.
        if error.errno not in _NO_LOCKS_HERE:
            raise
    return True
