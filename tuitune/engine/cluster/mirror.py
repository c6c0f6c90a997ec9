"""A host's copy of a run's files.

Each file is stored at its absolute path on the runner, below one root folder. So `..` resolves as it does on the
runner, and removing the root from any text turns the host's paths into the runner's.
"""

import contextlib
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from tuitune.engine.cluster.messages import CHUNK_BYTES, Delivery, File, Files
from tuitune.model.candidate import LOG_NAMES
from tuitune.model.vote import OUTPUTS_NAME
from tuitune.store.bundle import MAX_PLAIN_DEPTH, RECEIPT_NAME
from tuitune.store.cache import seal, unseal
from tuitune.store.files import replacing
from tuitune.store.hashing import hash_file, hash_source
from tuitune.trees import remove_tree
from tuitune.workers.jobs import Recipe, Result

# The total size of the files that are sent along with a result. The runner fetches the rest in chunks.
INLINE_BYTES = 1 << 22
# A build from the host's cache still contains the root path of the run that first made it.
_ANY_ROOT = re.compile(r"""/[^\s'"=:,]*?/mirror-[0-9a-f]{16}(?=/)""")
_FLAG_AND_PATH = re.compile(r"(-I|-iquote|-isystem|-idirafter|-include|@)?(/.+)")

T = TypeVar("T")


class Mirror:
    def __init__(self, parent: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="run-", dir=parent)).resolve()
        self._root = self._folder / f"mirror-{uuid.uuid4().hex[:16]}"
        self._blobs = self._folder / "blobs"
        self._blobs.mkdir()
        self._study_files: Files = {}
        self._recipes: tuple[Recipe, Recipe] | None = None

    def path_of(self, runner_path: str) -> Path:
        return self._root / os.path.normpath(runner_path).lstrip("/")

    def remove(self) -> None:
        remove_tree(self._folder)

    def put(self, digest: str, offset: int, data: bytes, is_last: bool) -> None:
        partial = self._blobs / f"{digest}.part"
        with partial.open("ab" if offset else "wb") as file:
            file.write(data)
        if is_last:
            partial.replace(self._blobs / digest)

    def get(self, digest: str, offset: int) -> bytes:
        with (self._blobs / digest).open("rb") as file:
            file.seek(offset)
            return file.read(CHUNK_BYTES)

    def place_study(self, recipe: Recipe, files: Files) -> Recipe:
        """Brings the study up to date, and returns the recipe with this host's paths."""
        if files != self._study_files:
            for path in self._study_files.keys() - files.keys():
                self.path_of(path).unlink(missing_ok=True)
            for path, file in files.items():
                if self._study_files.get(path) != file:
                    self._place(file, self.path_of(path))
            self._study_files = files
        if self._recipes is None or self._recipes[0] != recipe:
            self.path_of(recipe.study_dir).mkdir(parents=True, exist_ok=True)
            self._recipes = recipe, self._moved(recipe)
        return self._recipes[1]

    def place_build(self, directory: Path, files: Files) -> None:
        for name, file in files.items():
            # An existing file is not replaced, since another device may be running it.
            if not (directory / name).exists():
                self._place(file, directory / name)

    def collect(self, result: Result, directory: Path, given: Files | None) -> Delivery:
        """Gathers the result and the logs.

        Unless `given` is None, it adds each file in the folder that is not in `given`.
        """
        delivery, room_bytes = Delivery(result=self.as_on_runner(result)), INLINE_BYTES
        for path in sorted(_files_in(directory)):
            name = str(path.relative_to(directory))
            if name in LOG_NAMES:
                delivery.logs[name] = os.fsencode(self.text_on_runner(os.fsdecode(path.read_bytes())))
            elif name == OUTPUTS_NAME:
                delivery.logs[name] = path.read_bytes()
                path.unlink()
            elif name == RECEIPT_NAME:
                delivery.logs[name] = seal(self.as_on_runner(unseal(path.read_bytes())))
            elif given is not None and name not in given:
                delivery.made[name] = file = File(hash_file(path), path.stat().st_mode & 0o777)
                if not (blob := self._blobs / file.digest).exists():
                    _copy(path, blob)
                    if (size_bytes := blob.stat().st_size) <= room_bytes:
                        room_bytes -= size_bytes
                        delivery.contents[file.digest] = blob.read_bytes()
        return delivery

    def text_on_runner(self, text: str) -> str:
        text = text.replace(str(self._root), "")
        return _ANY_ROOT.sub("", text) if "/mirror-" in text else text

    def as_on_runner(self, value: T) -> T:
        return msgspec.convert(_with_texts(msgspec.to_builtins(value), self.text_on_runner), type(value))

    def _place(self, file: File, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        _copy(self._blobs / file.digest, target)
        target.chmod(file.mode)

    def _moved(self, recipe: Recipe) -> Recipe:
        """Rewrites the recipe's paths for this host. An absolute path stays if the host has an identical file there."""
        absent = [name for name, digest in recipe.files.items() if name.startswith("/") and hash_source(name) != digest]
        places = {*absent, *(str(folder) for name in absent for folder in Path(name).parents)}
        within_text = "|".join(map(re.escape, sorted(absent, key=len, reverse=True)))

        def move(text: str) -> str:
            if (match := _FLAG_AND_PATH.fullmatch(text)) and os.path.normpath(match[2]) in places:
                return f"{match[1] or ''}{self.path_of(match[2])}"
            return re.sub(rf"(?<![\w./}}-])(?:{within_text})", lambda name: f"{self._root}{name[0]}", text)

        named = {name: getattr(recipe, name) for name in ("options", "build_files", "measure_files", "harness")}
        moved = _with_texts(named, move) if absent else {}
        return replace(recipe, study_dir=str(self.path_of(recipe.study_dir)), **moved)


def _files_in(folder: Path, depth: int = 0) -> Iterator[Path]:
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink() and depth < MAX_PLAIN_DEPTH:
                yield from _files_in(path, depth + 1)


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, replacing(target, "wb") as copy:
        shutil.copyfileobj(original, copy)


def _with_texts(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {change(key): _with_texts(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value
