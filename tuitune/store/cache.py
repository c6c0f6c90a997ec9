"""The compile cache, shared by all of a user's runs and safe for several at once.

An entry is a folder that appears by one rename. Its name is the key of all that is known before a build,
and a hash of what the build turned out to depend on, so each version of a header keeps its own.
"""

import contextlib
import errno
import os
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec

from tuitune.model.errors import InputError
from tuitune.store.bundle import RECEIPT_NAME, Bundle, bundle_hash, for_benchmark, holds, path_in
from tuitune.store.files import close_folder_to
from tuitune.store.hashing import DIGESTS_FOLDER, cache_root, hash_file, hash_of, states_of

LIMIT_VARIABLE = "TUITUNE_CACHE_MB"
DEFAULT_LIMIT_MB = 5000
# Trimming walks the whole cache, so it goes well below the limit and waits for as much to be added.
TRIM_SLACK = 0.1
ABANDONED_AFTER_S = 3600
_MANIFEST = "manifest.json"
_LOG = "compile.log"
_COPY_BUFFER_BYTES = 1 << 13


class Anchor(msgspec.Struct, array_like=True):
    """A build fits a copy of its study only if going up `levels` folders from that copy leads to `folder`."""

    folder: str
    levels: int


class Manifest(msgspec.Struct):
    key: str
    # The digest of each, as in `Result.read`.
    dependencies: dict[str, str]
    bundle: Bundle
    result: dict[str, Any]
    # Further digests that must match for reuse: of the files that it wrote elsewhere, and of folder listings.
    conditions: dict[str, str] = {}
    anchor: Anchor | None = None
    # A keyed digest of each environment variable.
    variables: dict[str, str] = {}
    # For a machine with no compiler: `key` without the toolchain, and in a run's own receipt the toolchain's digest.
    source_key: str = ""
    toolchain: str = ""

    def is_current(self, study_dir: str) -> bool:
        if self.anchor and os.path.normpath(study_dir + "/.." * self.anchor.levels) != self.anchor.folder:
            return False
        states = states_of([path_of(name, study_dir) for name in (*self.dependencies, *self.conditions)])
        return [state.digest for state in states] == [*self.dependencies.values(), *self.conditions.values()]


@dataclass(frozen=True)
class Usage:
    entries: int
    size_bytes: int


def path_of(name: str, study_dir: str) -> str:
    """Joins by hand: a build has hundreds of names, and os.path.join takes as long as their `stat` calls."""
    return name if name.startswith("/") else f"{study_dir}/{name}"


def seal(manifest: Manifest) -> bytes:
    """Encodes it with a checksum, which also shows damage that leaves the JSON valid."""
    body = msgspec.json.encode(manifest)
    return _checksum(body) + b"\n" + body


def unseal(data: bytes) -> Manifest:
    checksum, _, body = data.partition(b"\n")
    if _checksum(body) != checksum:
        raise ValueError("the checksum does not match")
    return msgspec.json.decode(body, type=Manifest)


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)


def is_intact(directory: Path, wanted_hash: str, only: str | None = None) -> bool:
    """Whether an attempt's folder still holds every file of the build that has this hash, or `only` one of them."""
    try:
        bundle = for_benchmark(unseal((directory / RECEIPT_NAME).read_bytes()).bundle)
    except (OSError, ValueError):
        return False
    wanted = {name: entry for name, entry in bundle.items() if only in (None, unquote(name.partition("/")[0]))}
    return bundle_hash(bundle) == wanted_hash and holds(directory, wanted)


class CompileCache:
    def __init__(self) -> None:
        self.root = cache_root()
        self.problem = ""
        written = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
        try:
            self.limit_bytes = int(float(written) * 2**20)
        except (ValueError, OverflowError):
            raise InputError(f"{LIMIT_VARIABLE} must be a number of megabytes, not '{written}'") from None

    def has(self, key: str) -> bool:
        """Whether `fetch` could find anything."""
        return os.path.isdir(self._folder(key))  # noqa: PTH112

    def fetch(self, key: str, directory: Path, fits: Callable[[Manifest], bool]) -> Manifest | None:
        """Copies the latest build that `fits` into `directory`, which must be empty. A damaged entry is removed."""
        for entry in self._versions(key):
            try:
                manifest = unseal((entry / _MANIFEST).read_bytes())
                if not fits(manifest):
                    continue
                copy_bundle(entry / "files", directory, manifest.bundle)
            except (OSError, ValueError):
                shutil.rmtree(entry, ignore_errors=True)
                for left in directory.iterdir():
                    shutil.rmtree(left) if left.is_dir() else left.unlink()
                continue
            with contextlib.suppress(OSError):
                os.utime(entry)
            return manifest
        return None

    def store(self, manifest: Manifest, directory: Path) -> None:
        """Adds a build. If the cache cannot be written, the run goes on, and `problem` says why."""
        staging = self.root / "new" / uuid.uuid4().hex
        entry = self._folder(manifest.key) / hash_of(
            manifest.dependencies, manifest.conditions, manifest.anchor, manifest.variables
        )
        try:
            (staging / "files").mkdir(parents=True)
            # It holds the binaries and logs of private studies too.
            close_folder_to(self.root, stat.S_IRWXG | stat.S_IRWXO)
            size_bytes = copy_bundle(directory, staging / "files", manifest.bundle)
            size_bytes += (staging / _MANIFEST).write_bytes(seal(manifest))
            entry.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(entry, ignore_errors=True)
            staging.rename(entry)
            self._note_growth(size_bytes)
        except ValueError:
            # Something that the build left running has changed a file since.
            shutil.rmtree(staging, ignore_errors=True)
        except OSError as error:
            shutil.rmtree(staging, ignore_errors=True)
            # Any other error is a race with another run that stores or trims.
            if error.errno in (errno.EACCES, errno.EROFS, errno.ENOSPC, errno.EDQUOT, errno.ENOTDIR):
                self.problem = f"Builds are not cached: {self.root}: {error.strerror}. XDG_CACHE_HOME moves the cache."

    def usage(self) -> Usage:
        entries = self._entries()
        return Usage(len(entries), sum(size_bytes for _, size_bytes, _ in entries))

    def clear(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)

    def _folder(self, key: str) -> Path:
        return self.root / key[:2] / key[2:]

    def _versions(self, key: str) -> list[Path]:
        try:
            entries = list(self._folder(key).iterdir())
            return sorted(entries, key=os.path.getmtime, reverse=True) if len(entries) > 1 else entries
        except OSError:
            return []

    def _note_growth(self, size_bytes: int) -> None:
        """Trims the cache when due. The length of the file `added` counts the kilobytes added since the last trim."""
        with (self.root / "added").open("ab") as tally:
            tally.write(b"." * (size_bytes // 1024 + 1))
            if tally.tell() * 1024 < self.limit_bytes * TRIM_SLACK:
                return
            tally.truncate(0)
        entries = sorted(self._entries())
        excess = sum(size for _, size, _ in entries) - self.limit_bytes * (1 - TRIM_SLACK)
        for _, size, entry in entries:
            if excess > 0:
                shutil.rmtree(entry, ignore_errors=True)
                with contextlib.suppress(OSError):
                    entry.parent.rmdir()
                excess -= size
        shutil.rmtree(self.root / DIGESTS_FOLDER, ignore_errors=True)
        for staging in self.root.glob("new/*"):
            if time.time() - staging.stat().st_mtime > ABANDONED_AFTER_S:
                shutil.rmtree(staging, ignore_errors=True)

    def _entries(self) -> list[tuple[float, int, Path]]:
        """When each was last used, its size, and where it is."""
        entries = []
        for entry in self.root.glob("??/*/*"):
            with contextlib.suppress(OSError):
                size_bytes = sum(path.stat().st_size for path in entry.rglob("*") if path.is_file())
                entries.append((entry.stat().st_mtime, size_bytes, entry))
        return entries


def copy_bundle(source: Path, target: Path, bundle: Bundle) -> int:
    """Returns the size. Raises ValueError if a file is not what the bundle says."""
    size_bytes = 0
    for name, entry in bundle.items():
        path = Path(path_in(target, name))
        if "/" in name:
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb", buffering=_COPY_BUFFER_BYTES) as copy:
            if hash_file(path_in(source, name), copy.write) != entry.digest:
                raise ValueError(f"{name} is damaged")
            os.fchmod(copy.fileno(), stat.S_IMODE(entry.mode))
            size_bytes += copy.tell()
    with contextlib.suppress(FileNotFoundError):
        size_bytes += (target / _LOG).write_bytes((source / _LOG).read_bytes())
    return size_bytes
