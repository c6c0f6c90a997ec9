"""What a build left in its folder."""

import contextlib
import mmap
import os
from pathlib import Path

from tuitune.store.hashing import hash_file, hash_of

RECEIPT_NAME = ".built.json"
LOG_NAMES = ("compile.log", "benchmark.log", "finals.log", "drift.log", "profile.log", "finalize.log")

# The content hash of each file, by its path within the folder.
Bundle = dict[str, str]


def bundle_in(directory: Path) -> Bundle:
    bundle = {}
    for folder, _, names in os.walk(directory):
        inner = folder.removeprefix(str(directory)).lstrip("/")
        for name in names:
            path = f"{folder}/{name}"
            if (inner or name not in (RECEIPT_NAME, *LOG_NAMES)) and os.path.isfile(path):  # noqa: PTH113
                bundle[os.fsencode(f"{inner}/{name}".lstrip("/")).decode(errors="replace")] = hash_file(path)
    return bundle


def binary_hash(bundle: Bundle, artifact_name: str) -> str | None:
    """The artifact may be a file or a folder."""
    parts = {name: digest for name, digest in bundle.items() if name.partition("/")[0] == artifact_name}
    return hash_of(parts) if parts else None


def is_plain(directory: Path) -> bool:
    """Whether copying its files would make the same folder: no links, and no empty folders."""
    with os.scandir(directory) as entries:
        return not any(
            each.is_symlink() or (each.is_dir() and not (any((inner := Path(each)).iterdir()) and is_plain(inner)))
            for each in entries
        )


def mentions(path: Path, text: str) -> bool:
    # An empty file cannot be mapped.
    with (
        contextlib.suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        return data.find(os.fsencode(text)) >= 0
    return False


def holds(directory: Path, bundle: Bundle) -> bool:
    try:
        return all(hash_file(directory / name) == digest for name, digest in bundle.items())
    except OSError:
        return False
