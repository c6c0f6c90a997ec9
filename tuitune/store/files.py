"""Writing a file so that no reader sees half of it, and reading one that could be anything."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal

PRIVATE_FILE = 0o600


def open_regular(path: Path) -> BinaryIO:
    """Opens a file only if it is a regular one: a pipe would block, and a device may never end."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "not a regular file", str(path))
    return path.open("rb")


@contextlib.contextmanager
def replacing(
    path: Path, mode: Literal["w", "wb"], *, permissions: int | None = None, durable: bool = False
) -> Iterator[Any]:
    """A file that takes the place of `path` when it is closed without an error.

    Without `permissions`, it has those of the file that it replaces. `durable` makes it survive a power cut too.
    """
    temporary = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.part")
    replaced = path.stat() if permissions is None and path.is_file() else None
    # Whoever opens a file while it is readable can go on reading it, so it starts private.
    at_first = 0o666 if permissions is None and replaced is None else PRIVATE_FILE
    try:
        fd = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, at_first)
        with os.fdopen(fd, "w", encoding="utf-8", newline="") if mode == "w" else os.fdopen(fd, "wb") as file:
            if replaced:
                _take_over_access(fd, replaced)
            elif permissions is not None:
                os.fchmod(fd, permissions)
            yield file
            if durable:
                file.flush()
                os.fsync(fd)
        temporary.replace(path)
        if durable:
            sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, data: bytes, *, permissions: int | None = None, durable: bool = False) -> None:
    with replacing(path, "wb", permissions=permissions, durable=durable) as file:
        file.write(data)


def sync(path: Path) -> None:
    """Makes a file's content, or the names in a folder, survive a power cut, where the file system can."""
    with contextlib.suppress(OSError):
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)


def make_lasting_folder(path: Path) -> None:
    """Makes a folder and its parents, and syncs each so that they survive a power cut."""
    missing = [folder for folder in (path, *path.parents) if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    for folder in missing:
        sync(folder.parent)


def close_folder_to(folder: Path, permissions: int) -> None:
    """Removes these bits from the folder's mode, if we own it and its file system has modes."""
    with contextlib.suppress(OSError):
        if (mode := stat.S_IMODE(folder.stat().st_mode)) & permissions:
            folder.chmod(mode & ~permissions)


def _take_over_access(fd: int, replaced: os.stat_result) -> None:
    permissions, own = replaced.st_mode & 0o777, os.fstat(fd)
    if (own.st_uid, own.st_gid) != (replaced.st_uid, replaced.st_gid):
        try:
            os.fchown(fd, replaced.st_uid if os.geteuid() == 0 else -1, replaced.st_gid)
        except OSError:
            # What its group was allowed must not go to another group.
            permissions &= ~stat.S_IRWXG | (permissions & stat.S_IRWXO) << 3
    if permissions != own.st_mode & 0o777:
        os.fchmod(fd, permissions)
