"""What a job's programs did to each file, kept in the order that tells an input from an output."""

from __future__ import annotations

import os
import stat
from typing import NamedTuple, Optional

_Signature = Optional[tuple[int, int, int]]


class Accesses(NamedTuple):
    """A file's *place* is its name in its folder, with the folder's symbolic links resolved."""

    # Each place that was read, run or looked for before the job changed it, with the paths that led there.
    inputs: dict[str, set[str]]
    # Those of them that were files, and were opened or run.
    opened: set[str]
    listed: set[str]
    # What the job changed, made or removed.
    written: set[str]
    # Those of them that it only added to.
    appended: set[str]
    # Why these may be incomplete, worded to end the sentence "… since it …".
    gap: str = ""
    # Whether tracing may have changed what the job did.
    hindered: bool = False


class AccessLog:
    """It is told of each access just before the kernel carries it out."""

    def __init__(self) -> None:
        self.gap = ""
        self.hindered = False
        self._spellings: dict[str, set[str]] = {}
        self._opened: set[str] = set()
        self._opened_first: set[str] = set()
        self._listed: set[str] = set()
        self._before: dict[str, _Signature] = {}
        self._rewritten: set[str] = set()
        self._real_folders: dict[str, str] = {}

    def probe(self, path: str) -> None:
        place = self._look_up(path)
        if (target := self._target_of_own_link(place)) is not None:
            self._look_up(target)

    def read(self, path: str) -> None:
        place = self._look_up(path)
        place = self._look_up(target) if (target := self._target_of_own_link(place)) is not None else place
        try:
            mode = os.stat(place).st_mode
        except OSError:
            return
        if stat.S_ISREG(mode):
            self._opened.add(place)
            if place not in self._before:
                self._opened_first.add(place)
        elif stat.S_ISFIFO(mode) and place not in self._before and not place.startswith(("/dev/", "/proc/")):
            self.gap = "reads from a named pipe"

    def enter(self, path: str) -> None:
        """Notes the symbolic links in a new working folder's path, which later relative paths would not show."""
        while path and self._real_folders.get(path) != path:
            if os.path.islink(path):
                self.probe(path)
            path = path.rpartition("/")[0]

    def list_folder(self, real_path: str) -> None:
        self._listed.add(real_path)

    def write(self, path: str, *, appends: bool = False) -> None:
        place = self._place_of(path)
        self._before.setdefault(place, _signature_of(place))
        if os.path.islink(place):
            self._real_folders.clear()
        if not appends:
            self._rewritten.add(place)

    def create(self, path: str, *, may_be_link: bool) -> None:
        if not os.path.lexists(path):
            self.write(path)
            if may_be_link:
                self._real_folders.clear()

    def rename(self, old_path: str, new_path: str) -> None:
        old, new = self._place_of(old_path), self._place_of(new_path)
        self.read(old_path)
        self.write(old_path)
        self.write(new_path)
        if os.path.isdir(old):
            if self._before[old] is not None:
                self.gap = "moves a folder that it did not make"
            for place in [place for place in self._before if place.startswith(f"{old}/")]:
                self.write(new + place[len(old) :])
            self._real_folders.clear()

    def summary(self) -> Accesses:
        # To open a file for writing is not yet to change it.
        written = {place for place, before in self._before.items() if before is None or before != _signature_of(place)}
        inputs = {
            place: paths
            for place, paths in self._spellings.items()
            if place not in written or place in self._opened_first
        }
        opened, appended = self._opened & inputs.keys(), written - self._rewritten
        return Accesses(inputs, opened, self._listed, written, appended, self.gap, self.hindered)

    def _look_up(self, path: str) -> str:
        place = self._place_of(path)
        self._spellings.setdefault(place, set()).add(path)
        return place

    def _target_of_own_link(self, place: str) -> str | None:
        return os.path.realpath(place) if place in self._before and os.path.islink(place) else None

    def _place_of(self, path: str) -> str:
        folder, _, name = path.rstrip("/").rpartition("/")
        if name in ("", ".", ".."):
            return os.path.realpath(path)
        # Not resolved here, where "self" would be the tracer.
        if folder.startswith(("/proc/", "/dev/fd")):
            return path
        return f"{self._real_folder(folder)}/{name}"

    def _real_folder(self, folder: str) -> str:
        """The resolved folder, with no slash at its end. The root is therefore empty."""
        if (real := self._real_folders.get(folder)) is None:
            parent, _, name = folder.rpartition("/")
            is_plain = parent in self._real_folders and name not in ("", ".", "..") and not os.path.islink(folder)
            real = f"{self._real_folders[parent]}/{name}" if is_plain else os.path.realpath(folder or "/").rstrip("/")
            self._real_folders[folder] = real
        return real


def _signature_of(place: str) -> _Signature:
    """For a symbolic link, this covers its target too."""
    try:
        link = os.lstat(place)
    except OSError:
        return None
    if stat.S_ISDIR(link.st_mode):
        # A change to a folder's contents does not count as a change to the folder.
        return link.st_ino, 0, 0
    status = os.stat(place) if stat.S_ISLNK(link.st_mode) and os.path.exists(place) else link
    return link.st_ino, status.st_size, max(link.st_ctime_ns, status.st_ctime_ns)
