"""Each version of a study's files that a run has used. None is ever changed or removed."""

import os
import shutil
from pathlib import Path

from tuitune.store.files import PRIVATE_FILE, make_lasting_folder, replacing, sync, write_whole
from tuitune.store.hashing import hash_file, hash_source

_SHOWN_HASH_CHARS = 12


class Versions:
    """A version of `inc/tile.h` is `inc/tile.HASH.h`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path_of(self, name: str, digest: str) -> Path:
        path = Path(*("_" if part == ".." else part for part in Path(name).parts or [".."]))
        return self.folder / path.with_name(f"{path.stem[:200]}.{digest[:_SHOWN_HASH_CHARS]}{path.suffix[:20]}")

    def keep(self, name: str, source: Path) -> Path | None:
        """Stores the file's current version, and returns its path. None if there is no such file."""
        if not (digest := hash_source(str(source))):
            return None
        if not (version := self.path_of(name, digest)).exists():
            # It gets its name from what was copied, since the source may be saved again meanwhile.
            arriving = self.folder / f".arriving-{os.urandom(4).hex()}"
            try:
                copy_file(source, arriving)
            except FileNotFoundError:
                return None
            make_lasting_folder(version.parent)
            version = arriving.replace(self.path_of(name, hash_file(arriving)))
            sync(version.parent)
        return version

    def keep_study(self, text: bytes, mode: int) -> Path:
        """Stores a version of study.toml. These are numbered, since a hash could reveal a secret in `env`."""
        number = 1
        while (version := self.folder / f"study.{number}.toml").exists() and version.read_bytes() != text:
            number += 1
        if not version.exists():
            make_lasting_folder(self.folder)
            write_whole(version, text, permissions=mode, durable=True)
        return version


def copy_file(source: Path, target: Path) -> None:
    make_lasting_folder(target.parent)
    with (
        source.open("rb") as original,
        replacing(target, "wb", permissions=mode_for_copy(source), durable=True) as copy,
    ):
        shutil.copyfileobj(original, copy)


def mode_for_copy(source: Path) -> int:
    """The source's mode, plus the owner's right to read and write."""
    return source.stat().st_mode & 0o777 | PRIVATE_FILE
