"""The compile cache, shared by all of a user's runs and safe for several at once.

An entry is a folder that appears by one rename. Its name is the key of all that is known before a build,
and a hash of the dependencies that the build turned out to have, so each version of a header keeps its own.
"""

import contextlib
import errno
import os
import shutil
import time
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from tuitune.model.errors import InputError
from tuitune.store.bundle import RECEIPT_NAME, Bundle, holds
from tuitune.store.hashing import hash_of, hash_source

LIMIT_VARIABLE = "TUITUNE_CACHE_MB"
DEFAULT_LIMIT_MB = 5000
# Trimming walks the whole cache, so it goes well below the limit and waits for as much to be added.
TRIM_SLACK = 0.1
ABANDONED_AFTER_S = 3600
_MANIFEST = "manifest.json"
_LOG = "compile.log"


class Manifest(msgspec.Struct):
    # The content hash of each, or "" for a path that must not exist.
    dependencies: dict[str, str]
    bundle: Bundle
    result: dict[str, Any]


@dataclass(frozen=True)
class Usage:
    entries: int
    size_bytes: int


def is_current(dependencies: dict[str, str], study_dir: str) -> bool:
    return all(hash_source(os.path.join(study_dir, path)) == digest for path, digest in dependencies.items())  # noqa: PTH118


def seal(manifest: Manifest) -> bytes:
    """With a checksum, so that damage which leaves valid JSON shows too."""
    return hash_of(manifest).encode() + b"\n" + msgspec.json.encode(manifest)


def unseal(data: bytes) -> Manifest:
    checksum, _, body = data.partition(b"\n")
    manifest = msgspec.json.decode(body, type=Manifest)
    if hash_of(manifest).encode() != checksum:
        raise ValueError("the checksum does not match")
    return manifest


def is_intact(directory: Path, bundle_hash: str) -> bool:
    """Whether an attempt's folder still holds every file of the build that has this hash."""
    try:
        bundle = unseal((directory / RECEIPT_NAME).read_bytes()).bundle
    except (OSError, ValueError):
        return False
    return hash_of(bundle) == bundle_hash and holds(directory, bundle)


class CompileCache:
    def __init__(self) -> None:
        self.root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tuitune", "builds")
        self.problem = ""
        written = os.environ.get(LIMIT_VARIABLE) or str(DEFAULT_LIMIT_MB)
        try:
            self.limit_bytes = int(float(written) * 2**20)
        except (ValueError, OverflowError):
            raise InputError(f"{LIMIT_VARIABLE} must be a number of megabytes, not '{written}'") from None

    def has(self, key: str) -> bool:
        """Whether `fetch` could find anything."""
        return os.path.isdir(self._folder(key))  # noqa: PTH112

    def fetch(self, key: str, study_dir: str, directory: Path) -> Manifest | None:
        """Copies a matching build into `directory`, which must be empty. A damaged entry is removed."""
        for entry in self._versions(key):
            try:
                manifest = unseal((entry / _MANIFEST).read_bytes())
                if not is_current(manifest.dependencies, study_dir):
                    continue
                _copy(entry / "files", directory, manifest.bundle)
                if not holds(directory, manifest.bundle):
                    raise ValueError("a file is damaged")
            except (OSError, ValueError):
                shutil.rmtree(entry, ignore_errors=True)
                for left in directory.iterdir():
                    shutil.rmtree(left) if left.is_dir() else left.unlink()
                continue
            with contextlib.suppress(OSError):
                os.utime(entry)
            return manifest
        return None

    def store(self, key: str, manifest: Manifest, directory: Path) -> None:
        """A cache that cannot be written is only slow, which `problem` then says."""
        staging = self.root / "new" / uuid.uuid4().hex
        entry = self._folder(key) / hash_of(manifest.dependencies)
        try:
            (staging / "files").mkdir(parents=True)
            size_bytes = _copy(directory, staging / "files", manifest.bundle)
            size_bytes += (staging / _MANIFEST).write_bytes(seal(manifest))
            entry.parent.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(entry, ignore_errors=True)
            staging.rename(entry)
            self._note_growth(size_bytes)
        except OSError as error:
            shutil.rmtree(staging, ignore_errors=True)
            # Any other error comes of two runs that store or trim at once.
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
            return list(self._folder(key).iterdir())
        except OSError:
            return []

    def _note_growth(self, size_bytes: int) -> None:
        """The tally is a file whose length counts the kilobytes added, by any process, since the last trim."""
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


def _copy(source: Path, target: Path, bundle: Bundle) -> int:
    size_bytes = 0
    for name in [*bundle, *([_LOG] if (source / _LOG).exists() else [])]:
        if "/" in name:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
        size_bytes += Path(shutil.copy(source / name, target / name)).stat().st_size
    return size_bytes
