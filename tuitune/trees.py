"""Deletes a file tree that a build has left. Workers import this, so it uses only Python 3.9's standard library."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def remove_tree(path: Path | str) -> None:
    """Deletes a file or a folder of any depth and permissions, unlike `shutil.rmtree`.

    It follows no symbolic link, and ignores errors.
    """
    with contextlib.suppress(OSError):
        fd = os.open(Path(path).parent, os.O_RDONLY | os.O_DIRECTORY)
        # One folder is open at a time, since a tree can be deeper than the limits on paths and on open files.
        above: list[tuple[os.stat_result, str, list[str]]] = []
        names = [Path(path).name]
        try:
            while names or above:
                if not names:
                    expected, name, names = above.pop()
                    fd = _step(fd, os.open("..", _FOLDER, dir_fd=fd))
                    if not os.path.samestat(os.fstat(fd), expected):
                        return
                    with contextlib.suppress(OSError):
                        os.rmdir(name, dir_fd=fd)
                elif (inner_fd := _unlink_or_open(name := names.pop(), fd)) is not None:
                    above.append((os.fstat(fd), name, names))
                    fd = _step(fd, inner_fd)
                    names = os.listdir(fd)  # noqa: PTH208
        finally:
            os.close(fd)


def _step(from_fd: int, to_fd: int) -> int:
    os.close(from_fd)
    return to_fd


def _unlink_or_open(name: str, folder_fd: int) -> int | None:
    with contextlib.suppress(OSError):
        mode = os.lstat(name, dir_fd=folder_fd).st_mode
        if stat.S_ISDIR(mode):
            if mode & stat.S_IRWXU != stat.S_IRWXU:
                os.chmod(name, stat.S_IRWXU, dir_fd=folder_fd)
            return os.open(name, _FOLDER, dir_fd=folder_fd)
        os.unlink(name, dir_fd=folder_fd)
    return None
