"""Picking, from all the files that a job touched, those that its result depends on and those that it wrote."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from tuitune.workers.child.tracing.accesses import Accesses
from tuitune.xdg import cache_folder

# These change by themselves, and say nothing of how a build comes out.
_SYSTEM_STATE = (
    *("/proc/", "/sys/", "/dev/", "/run/user/", "/run/systemd/", "/run/nscd/", "/var/lib/sss/"),
    *("/usr/lib/locale/", "/usr/share/locale/", "/usr/share/locale-langpack/", "/usr/share/zoneinfo/"),
    *("/etc/ld.so.cache/", "/etc/localtime/", "/etc/nsswitch.conf/", "/etc/passwd/", "/etc/group/"),
    *("/etc/hosts/", "/etc/hostname/", "/etc/resolv.conf/", "/etc/machine-id/", "/etc/mtab/"),
)
# New folders are rare under these, so one absent folder can stand for every file looked for in it.
_INSTALLED = ("/usr/", "/lib/", "/lib64/", "/opt/")
# A wildcard that matched no file with one of these suffixes may match one later.
_SOURCE_SUFFIXES = {"c", "cc", "cpp", "cxx", "cu", "s", "S", "f90", "mk"}
_NOTE_SUFFIXES = {"txt", "md", "log"}


class Footprint:
    """Its paths are absolute, or else start from the study's folder. `store/hashing.py` explains those with a `*`."""

    def __init__(self, accesses: Accesses, study_dir: Path, directory: Path | None) -> None:
        """`directory` is the attempt's own folder."""
        self.gap = accesses.gap
        self._accesses = accesses
        self._study_dirs = (f"{study_dir}/", f"{os.path.realpath(study_dir)}/")
        self._scratch = f"{os.path.realpath(tempfile.gettempdir())}/"
        self._own = (self._scratch, *([f"{os.path.realpath(directory)}/"] if directory else []))
        self._attempts = tuple(f"{os.path.dirname(folder[:-1])}/" for folder in self._own[1:])
        self._runs: dict[str, bool] = {}
        self._tool_caches = tuple(_tool_caches(accesses.written, self._study_dirs[1]))
        left = sorted(
            place for place in accesses.written if os.path.isfile(place) and not self._is_beside_the_point(place)
        )
        self.written = [self._name_of(place) for place in left]
        self.appended = [self._name_of(place) for place in left if place in accesses.appended]
        dependencies = {name for place, paths in accesses.inputs.items() for name in self._names_of(place, paths)}
        for folder in accesses.listed:
            if folder and not (self._is_beside_the_point(folder) or self._is_made(folder) or self._is_run(folder)):
                dependencies.update(self._listings_of(folder, left))
        # A name that is no valid text cannot be recorded.
        self.dependencies = sorted(filter(str.isprintable, dependencies))
        if len(self.dependencies) < len(dependencies):
            self.gap = "reads a file whose name is no printable text"
        # Temporary files last as long as the worker, so a later job could find them.
        self.scratch_left = {
            place for place in accesses.written if place.startswith(self._scratch) and os.path.isfile(place)
        }

    def _names_of(self, place: str, paths: set[str]) -> Iterable[str]:
        was_opened = place in self._accesses.opened
        if self._is_beside_the_point(place) or (self._is_made(os.path.dirname(place)) and not was_opened):
            return ()
        if self._is_run(place):
            self.gap = "reads a file of a run" if was_opened else self.gap
            return ()
        if os.path.isdir(place):
            is_on_our_way = any(folder.startswith(f"{place}/") for folder in (*self._study_dirs, *self._own))
            matters = os.path.islink(place) or place.startswith(self._study_dirs)
            return [f"{self._name_of(place)}/**"] if matters and not (is_on_our_way or _holds_runs(place)) else ()
        if not os.path.lexists(place):
            if was_opened:
                self.gap = "reads a file that is gone after it"
            elif place.startswith(_INSTALLED) and not place.startswith(self._study_dirs):
                return [_first_absent(place)]
        # A link that the job made may be gone by now.
        return {self._name_of(place, "" if self._is_made(os.path.dirname(path)) else path) for path in paths}

    def _name_of(self, place: str, path: str = "") -> str:
        """Names a file by the path that led to it, where possible, so that repointing a symbolic link shows."""
        real_study_dir = self._study_dirs[1]
        if place.startswith(real_study_dir) and not path.startswith(self._study_dirs):
            return place[len(real_study_dir) :]
        if not path or path.startswith(self._own):
            return place
        start = next((folder for folder in self._study_dirs if path.startswith(folder)), "")
        if "/../" not in path:
            return os.path.normpath(path[len(start) :].lstrip("/") if start else path)
        # After a link, `..` is not the folder that the text suggests.
        turn, _, rest = path.rpartition("/../")
        whole = os.path.normpath(f"{os.path.realpath(f'{turn}/..')}/{rest}")
        return os.path.relpath(whole, real_study_dir) if start else whole

    def _listings_of(self, folder: str, left: list[str]) -> list[str]:
        """Patterns for the new files in a listed folder that the job would read. Notes and logs do not count."""
        prefix, study_dir = f"{folder.rstrip('/')}/", self._study_dirs[1]
        name = prefix[len(study_dir) :] if prefix.startswith(study_dir) else prefix
        read_below = [place[len(prefix) :] for place in self._accesses.opened if place.startswith(prefix)]
        suffixes = _suffixes_in(read_below)
        written = [place[len(prefix) :] for place in left if os.path.dirname(place) == folder]
        listings = []
        # An installed library's folder gains no sources of the user's.
        if prefix.startswith(study_dir) or not (prefix.startswith(_INSTALLED) or "/lib/python" in prefix):
            suffixes |= _SOURCE_SUFFIXES
            if study_dir.startswith(prefix):
                suffixes -= _NOTE_SUFFIXES
            elif read_below and not written:
                listings.append(f"{name}*")
        if suffixes & _suffixes_in(written):
            self.gap = "writes sources into a folder that it lists"
        return [*listings, *_pattern(name, suffixes - _suffixes_in(written))]

    def _is_beside_the_point(self, place: str) -> bool:
        path = f"{place}/"
        if "/__pycache__/" in path or path.startswith(self._own):
            return True
        is_state = (path.startswith(_SYSTEM_STATE) and not path.startswith("/dev/shm/")) or "/gconv/" in path
        return is_state or path.startswith(self._tool_caches)

    def _is_made(self, folder: str) -> bool:
        while folder not in self._accesses.written:
            if not (folder := folder.rpartition("/")[0]):
                return False
        return True

    def _is_run(self, place: str) -> bool:
        return f"{place}/".startswith(self._attempts) or lies_in_run(place, self._study_dirs[1], self._runs)


def lies_in_run(path: str, study_dir: str, known: dict[str, bool]) -> bool:
    """Whether the path is inside a run's folder, and not in the study. `known` caches the answers."""
    pending = []
    while path not in known and path.strip("/") and not f"{study_dir}/".startswith(f"{path}/"):
        pending.append(path)
        path = os.path.dirname(path)
    found = known.get(path, False)
    for folder in reversed(pending):
        known[folder] = found = found or _is_run(folder)
    return found


def _is_run(folder: str) -> bool:
    return os.path.exists(f"{folder}/events.jsonl") and os.path.exists(f"{folder}/run.json")


def _holds_runs(folder: str) -> bool:
    try:
        return any(_is_run(f"{folder}/{name}") for name in os.listdir(folder))
    except OSError:
        return False


def _tool_caches(written: set[str], study_dir: str) -> Iterable[str]:
    """Our own cache, and each that the job wrote to, such as ccache's. A read-only one may hold a toolchain."""
    home = os.path.realpath(cache_folder().parent)
    others = [os.environ.get("CCACHE_DIR"), os.path.expanduser("~/.ccache"), os.path.expanduser("~/.nv")]
    names = {place[len(home) + 1 :].partition("/")[0] for place in written if place.startswith(f"{home}/")}
    folders = [
        *(f"{home}/{name}/" for name in {"tuitune", *names}),
        *(f"{os.path.realpath(each)}/" for each in others if each),
    ]
    return [folder for folder in folders if not study_dir.startswith(folder)]


def _first_absent(place: str) -> str:
    while not os.path.exists(parent := os.path.dirname(place)):
        place = parent
    return place


def _suffixes_in(names: Iterable[str]) -> set[str]:
    suffixes = (os.path.splitext(name)[1][1:] for name in names if "/" not in name)
    return {suffix for suffix in suffixes if suffix.isalnum()}


def _pattern(folder: str, suffixes: set[str]) -> list[str]:
    return [f"{folder}*.{{{','.join(sorted(suffixes))}}}"] if suffixes else []
