"""The conditions for reusing a build, beyond its input files being unchanged."""

import functools
import os
import re
from pathlib import Path

from tuitune.engine.local.toolchain import Toolchain
from tuitune.store.bundle import Bundle, content_of, mentions, path_in
from tuitune.store.cache import Anchor, path_of
from tuitune.store.hashing import hash_source

_LIBRARY = re.compile(r"\.(?:so[.\d]*|dylib)$")
_OBJECT_CODE = (b"\x7fELF", b"!<ar")


@functools.lru_cache(1 << 14)
def is_own_library(name: str) -> bool:
    """A shared library that is not the system's, or a Python package's."""
    return bool(_LIBRARY.search(name)) and not name.startswith(("/usr/", "/lib")) and "/lib/python" not in name


def conditions_of(read: dict[str, str], study_dir: str) -> dict[str, str]:
    """Digests of the folders that a build listed. A new file there causes a compile, but outdates no row."""
    listings = []
    for folder in {name.rpartition("*.{")[0] for name in read if "*.{" in name}:
        inside = [name[len(folder) :] for name, digest in read.items() if digest and name.startswith(folder)]
        # `*` leaves out .md and .txt files, so they are added if the build read one.
        listings += [f"{folder}*", *([f"{folder}*.{{md,txt}}"] if any(map(_looks_like_a_note, inside)) else [])]
    return {name: hash_source(path_of(name, study_dir)) for name in listings}


def _looks_like_a_note(name: str) -> bool:
    return "/" not in name and name.endswith((".md", ".txt")) and name != "CMakeLists.txt"


def anchor_of(read: dict[str, str], bundle: Bundle, directory: Path, toolchain: Toolchain) -> Anchor | None:
    """The folder that a build is tied to, if in a copy of the study elsewhere it could read other files."""
    study_dir = toolchain.recipe.study_dir
    sources = [f"{study_dir}/{name}" for name, digest in read.items() if digest and not name.startswith("/")]
    made = [path_in(directory, name) for name, entry in bundle.items() if entry.digest and not entry.is_note]
    # A binary that holds the study's path may read the study's files as it runs.
    if toolchain.spells_study_dir or any(mentions(path, study_dir) for path in [*sources, *made]):
        return Anchor(study_dir, 0)
    # A file near the study may have been reached by a relative path that the trace did not show.
    on_path = set(os.get_exec_path())
    top = f"/{study_dir.split('/')[1]}/"
    outside = "".join(f"\0{name}" for name in read if name.startswith(top) and name.rpartition("/")[0] not in on_path)
    folder, levels = study_dir, 0
    while (folder := os.path.dirname(folder)).strip("/"):  # noqa: PTH120
        levels += 1
        if f"\0{folder}/" in outside:
            return Anchor(folder, levels)
    return None


def needs_its_folder(bundle: Bundle, directory: Path) -> bool:
    """Whether one file may find another by the folder's path, so that a copy would go on using the original."""
    # With notes, the folder's path is only that of a generated source.
    if len(bundle) < 2 or any(entry.is_note for entry in bundle.values()):
        return False
    folder, has_library = os.fsencode(directory), any(map(_LIBRARY.search, bundle))
    for name in bundle:
        with content_of(path_in(directory, name)) as content:
            # Debugging information has the bare folder, and so does the path on which a library is looked for.
            is_debugging_only = content[:4] in _OBJECT_CODE and not has_library
            if content.find(folder + b"/" * is_debugging_only) >= 0:
                return True
    return False
