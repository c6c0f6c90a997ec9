"""Runnable studies, for `demo` and `init`: each folder with a `study.toml` is one."""

import contextlib
from pathlib import Path

from tuitune.examples.own_project import BUILD_FILES
from tuitune.model.errors import InputError, suggest

_ROOT = Path(__file__).parent
# The note that `init` prints for an example. It is not copied with the study's files.
_NOTE = "NOTE.txt"


def example_names() -> list[str]:
    return sorted(path.parent.name for path in _ROOT.glob("*/study.toml"))


def example_folder(name: str) -> Path:
    if name not in (names := example_names()):
        raise InputError(f"there is no example '{name}'. {suggest(name, names)}")
    return _ROOT / name


def note_of(name: str) -> str:
    path = example_folder(name) / _NOTE
    return path.read_text(encoding="utf-8").strip() if path.exists() else ""


def copy_example(name: str, target: Path) -> list[str]:
    source = example_folder(name)
    paths = {path.relative_to(source): path for path in source.rglob("*") if path.name != _NOTE}
    if name in BUILD_FILES:
        others = {file for system, files in BUILD_FILES.items() if system != name for file in files}
        paths |= {path.relative_to(_ROOT): path for path in _ROOT.glob("project/**/*") if path.name not in others}
    files = {name: path for name, path in sorted(paths.items()) if path.is_file() and "__pycache__" not in name.parts}
    return write_new({name: path.read_bytes() for name, path in files.items()}, target)


def write_new(files: dict[Path, bytes], target: Path) -> list[str]:
    """Writes all the files or none, and returns their names. It refuses to overwrite any."""
    copies = {target / name: content for name, content in files.items()}
    for copy in copies:
        if copy.exists() or copy.is_symlink():
            raise InputError(f"{copy} is already there, and is not overwritten. Choose another folder.")
    try:
        for copy, content in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    except OSError as error:
        for copy in copies:
            with contextlib.suppress(OSError):
                copy.unlink()
        raise InputError(f"cannot write in {target}: {error.strerror}") from None
    return [str(copy.relative_to(target)) for copy in copies]
