"""Finding and signalling a process's descendants, whatever their process groups. This needs Linux's /proc."""

from __future__ import annotations

import collections
import contextlib
import os
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

# Of the fields that follow the name in /proc/PID/stat.
_PARENT, _SESSION = 1, 3
_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()


def descendants(root: int) -> Iterator[int]:
    """Yields each process before listing its children, so that the caller can first stop it from forking."""
    by_parent = None if _LISTS_CHILDREN else _processes_by(_PARENT)
    parents = [root]
    for parent in parents:
        for child in children_of(parent) if by_parent is None else by_parent[parent]:
            parents.append(child)
            yield child


def groups_of(pids: Iterable[int]) -> Iterator[int]:
    for pid in pids:
        with contextlib.suppress(OSError):
            yield os.getpgid(pid)


def signal_group(group: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, number)


def kill_session(leader: int) -> None:
    members = _processes_by(_SESSION)[leader]
    for group in set(groups_of([*members, *(each for member in members for each in descendants(member))])):
        signal_group(group, signal.SIGKILL)


class Frozen:
    """A keeper's worker and all that it has started, stopped until `thaw`."""

    def __init__(self, keeper: int, worker: int) -> None:
        signal_group(worker, signal.SIGSTOP)
        self.groups = {worker}
        self._pids: set[int] = set()
        known = 0
        # Repeated until no new group turns up, since a running group may have made another, or left orphans.
        while known < len(self.groups):
            known = len(self.groups)
            for pid in descendants(keeper):
                for group in set(groups_of([pid])) - {keeper}:
                    self._pids.add(pid)
                    if group not in self.groups:
                        self.groups.add(group)
                        signal_group(group, signal.SIGSTOP)

    def thaw(self) -> None:
        # One may have been changing its group just as it was stopped.
        for group in self.groups.union(groups_of(self._pids)):
            signal_group(group, signal.SIGCONT)


def children_of(pid: int) -> list[int]:
    """Uses bare file descriptors for speed, since this runs before each timing."""
    listed = b""
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):  # noqa: PTH208
            with contextlib.suppress(OSError):
                fd = os.open(f"/proc/{pid}/task/{thread}/children", os.O_RDONLY)
                try:
                    while more := os.read(fd, 4096):
                        listed += more
                finally:
                    os.close(fd)
    return [int(child) for child in listed.split()]


def _processes_by(field: int) -> dict[int, list[int]]:
    found = collections.defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            found[int((folder / "stat").read_bytes().rpartition(b")")[2].split()[field])].append(int(folder.name))
    return found
