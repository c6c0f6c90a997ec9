"""A runner's heartbeat, for the hosts that cannot see its lock, as on NFS with `nolock`.

A runner counts as dead only once the observer has itself watched the file stay unchanged, so no two
clocks have to agree.
"""

import contextlib
import os
import platform
import threading
import time
from pathlib import Path

import msgspec

from tuitune.model.errors import RunError
from tuitune.store.clock import steady_clock
from tuitune.store.files import open_regular

BEAT_S = 0.5
# A runner that has missed a beat checks that it still holds the lease before it writes.
TRUSTED_S = 2 * BEAT_S
# How long without a beat until a run shows as interrupted, and until another runner may take it over.
GLANCE_S = 3 * BEAT_S
SILENCE_S = 10.0
POLL_S = 0.05
_RECORD_BYTES = 512
_RELEASED = b"released".ljust(_RECORD_BYTES)


class _Beat(msgspec.Struct):
    host: str
    pid: int
    started: str
    # The device and inode, which a copy does not share.
    file: tuple[int, int]
    # On the journal's clock.
    at: float


class Lease:
    """The runner's side. It beats in a thread, since the event loop may be busy for long."""

    def __init__(self, path: Path, now: float) -> None:
        """Raises FileExistsError if there is one, which even NFS decides for all hosts at once."""
        self._path = path
        self._clock = steady_clock(now)
        self._guard = threading.Lock()
        self._ended = threading.Event()
        self._is_lost = False
        with contextlib.ExitStack() as undo:
            # Opened through the folder's descriptor, since the folder may be moved.
            undo.callback(os.close, folder_fd := os.open(path.parent, os.O_RDONLY))
            undo.callback(
                os.close, fd := os.open(path.name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder_fd)
            )
            undo.callback(os.unlink, path.name, dir_fd=folder_fd)
            self._folder_fd, self._fd, self._file = folder_fd, fd, os.fstat(fd)
            pid = os.getpid()
            self._beat = _Beat(_this_host(), pid, _start_of(pid), (self._file.st_dev, self._file.st_ino), now)
            self._write(msgspec.json.encode(self._beat))
            undo.pop_all()
        self._thread = threading.Thread(target=self._keep_beating, name="lease", daemon=True)
        self._thread.start()

    def is_ours(self) -> bool:
        if self._clock() - self._beat.at > TRUSTED_S:
            self._renew()
        return not self._is_lost

    def require_ours(self) -> None:
        if not self.is_ours():
            raise RunError(f"another runner has taken over {self._path.parent}, or its {self._path.name} was removed.")

    def release(self) -> None:
        self._ended.set()
        self._thread.join()
        # Marked as released first, in case the file cannot be removed.
        with contextlib.suppress(OSError):
            self._write(_RELEASED)
        with contextlib.suppress(OSError):
            if self._is_in_place():
                os.unlink(self._path.name, dir_fd=self._folder_fd)
        for fd in (self._fd, self._folder_fd):
            with contextlib.suppress(OSError):
                os.close(fd)

    def _keep_beating(self) -> None:
        while not self._ended.wait(BEAT_S):
            self._renew()

    def _renew(self) -> None:
        # A disk error is ignored here, since the next write to the journal ends the run.
        with self._guard, contextlib.suppress(OSError):
            beat = msgspec.structs.replace(self._beat, at=self._clock())
            # Beat first and check afterwards, so that nobody can take over after the check.
            try:
                self._write(msgspec.json.encode(beat))
            finally:
                self._is_lost = self._is_lost or not self._is_in_place()
            self._beat = beat

    def _write(self, record: bytes) -> None:
        os.pwrite(self._fd, record.ljust(_RECORD_BYTES), 0)
        # NFS sends what was written at each close, and a local disk is spared an fsync.
        os.close(os.dup(self._fd))

    def _is_in_place(self) -> bool:
        try:
            # Unlike a stat, opening makes NFS ask its server.
            fd = os.open(self._path.name, os.O_RDONLY, dir_fd=self._folder_fd)
        except FileNotFoundError:
            return False
        try:
            return os.path.samestat(os.fstat(fd), self._file)
        finally:
            os.close(fd)


class LeaseWatch:
    """The side of viewers and other runners. It writes nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_record: bytes | None = None
        self._live_until = 0.0

    def seems_live(self) -> bool:
        """A quick guess. It waits only when another host's beat is first seen and is old by our own clock."""
        record, beat = self._read()
        if record is None or (is_live := self._is_live_here(beat)) is False:
            return False
        if is_live:
            return True
        if record != self._last_record:
            age_s = abs(time.time() - beat.at) if beat else SILENCE_S
            if self._last_record is not None:
                self._live_until = time.monotonic() + SILENCE_S
            elif age_s < SILENCE_S:
                self._live_until = time.monotonic() + SILENCE_S - age_s
            elif self._beats_within(record, GLANCE_S):
                self._live_until = time.monotonic() + SILENCE_S
            self._last_record = record
        return time.monotonic() < self._live_until

    def is_live(self) -> bool:
        """A sure answer. For another host's runner, it waits for the next beat, or for up to SILENCE_S."""
        record, beat = self._read()
        if record is None or (is_live := self._is_live_here(beat)) is False:
            return False
        return is_live or self._beats_within(record, SILENCE_S)

    def is_from_elsewhere(self) -> bool:
        record, beat = self._read()
        return record is not None and self._is_live_here(beat) is None

    def last_beat_at(self) -> float | None:
        beat = self._read()[1]
        return beat.at if beat else None

    def runner(self) -> str:
        beat = self._read()[1]
        return f"pid {beat.pid} on {beat.host.partition(' ')[0]}" if beat else "pid unknown"

    def _beats_within(self, record: bytes, seconds: float) -> bool:
        # Counted in polls, so that time for which we are suspended ourselves does not count.
        for _ in range(round(seconds / POLL_S)):
            time.sleep(POLL_S)
            if (now := self._read()[0]) != record:
                return now is not None
        return False

    def _read(self) -> tuple[bytes | None, _Beat | None]:
        try:
            with open_regular(self.path) as file:
                record = file.read(_RECORD_BYTES)
        except OSError:
            return None, None
        try:
            return record, msgspec.json.decode(record, type=_Beat)
        except ValueError:
            return None if record == _RELEASED else record, None

    def _is_live_here(self, beat: _Beat | None) -> bool | None:
        """Whether the runner's process exists. None if it is on another host, where only its beats can tell."""
        if beat is None or beat.host != _this_host() or not beat.started:
            return None
        try:
            file = self.path.stat()
        except OSError:
            return False
        if _start_of(beat.pid) != beat.started:
            return False
        return file.st_ino == beat.file[1] if file.st_dev == beat.file[0] else None


def _this_host() -> str:
    """Identifies the host, its boot and its PID namespace: all that a process id is relative to."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{platform.node()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    return platform.node()


def _start_of(pid: int) -> str:
    """The process's start time, which tells it from a later one with its id. Empty if it has ended."""
    try:
        if not Path("/proc/self").exists():
            os.kill(pid, 0)
            return "unknown"
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except (OSError, ValueError, OverflowError):
        return ""
    return "" if state in "ZX" else fields[18]
