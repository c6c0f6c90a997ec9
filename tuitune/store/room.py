"""Checking that a disk has room. We ask the disk itself, since a job's error messages prove nothing."""

import os
import resource
import tempfile
from pathlib import Path

from tuitune.model.errors import RunError

# A tool that meets a full disk removes what it had written, so a disk with less than this counts as full.
NEARLY_FULL_BYTES = 1 << 26
NEARLY_NO_INODES = 64
# On a small file system, this share of its size is the limit.
NEARLY_FULL_SHARE = 0.25
# A quota shows only when it is exceeded, so we write a trial file of this size.
TRIAL_BYTES = 1 << 18


class Place:
    """A folder that we use by its path, and that therefore must not move."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.moved_message = f"{self.path} was moved or removed while it was in use. Resume the run where it is now."
        self._found = self.path.stat()

    def has_moved(self) -> bool:
        try:
            return not os.path.samestat(self.path.stat(), self._found)
        except OSError:
            return True

    def require_unmoved(self) -> None:
        if self.has_moved():
            raise RunError(self.moved_message)


def is_full(folder: Path) -> bool:
    disk = os.statvfs(folder)
    return bool(disk.f_blocks and not disk.f_bavail) or bool(disk.f_files and not disk.f_favail)


def require_room(folder: Path) -> None:
    """Raises RunError unless the folder can be written, with blocks and inodes to spare."""
    try:
        folder.mkdir(exist_ok=True)
        disk = os.statvfs(folder)
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(bytes(min(TRIAL_BYTES, disk.f_blocks * disk.f_frsize // 16) or TRIAL_BYTES))
    except OSError as error:
        raise RunError(f"cannot write in {folder}: {error.strerror}") from None
    # A file system that keeps no count has a total of 0.
    free_bytes, total_bytes = disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize
    if free_bytes < min(NEARLY_FULL_BYTES, total_bytes * NEARLY_FULL_SHARE):
        raise RunError(f"there is no room to write in {folder}: its disk has {free_bytes / 2**20:.1f} MB left")
    if disk.f_favail < min(NEARLY_NO_INODES, disk.f_files * NEARLY_FULL_SHARE):
        raise RunError(f"there is no room to write in {folder}: its disk has {disk.f_favail} inodes left")


def require_size_allowed(folder: Path, was_signalled: bool) -> None:
    """Raises RunError if `ulimit -f` stopped a job: by SIGXFSZ, or with a file in its folder cut off at the limit."""
    if (limit_bytes := resource.getrlimit(resource.RLIMIT_FSIZE)[0]) == resource.RLIM_INFINITY:
        return
    try:
        is_cut_off = any(path.lstat().st_size == limit_bytes for path in folder.iterdir())
    except OSError:
        is_cut_off = False
    if was_signalled or is_cut_off:
        raise RunError(f"there is no room to write in {folder}: `ulimit -f` allows {limit_bytes:,} bytes a file")
