"""The dashboard's saved state for each path. It holds commands, so only its owner may read or change it."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

import msgspec

from tuitune.formats.column_choices import ColumnChoice, choices_in, overruled, with_choices
from tuitune.formats.reader import ReadOptions
from tuitune.model.errors import InputError
from tuitune.store.files import write_whole
from tuitune.xdg import state_folder


class LeftView(msgspec.Struct, frozen=True):
    """The filter and the marks, as the user left them."""

    # The source's `identity`.
    run: str
    filter: str
    failed_only: bool
    workload: int | None
    marks: list[int]
    # A digest of the marked rows' values.
    marked_points: str


class Remembered(msgspec.Struct, frozen=True):
    path: str
    rerun_command: str = ""
    # The folder that the command ran in. In another folder, the same command may start a different script.
    rerun_folder: str = ""
    columns: list[ColumnChoice] = []
    view: LeftView | None = None


def recall(path: Path) -> Remembered:
    """Returns the saved state for a path. Raises InputError if its file cannot be used."""
    return _read(_file_of(path)) or Remembered(os.path.realpath(path))


def with_remembered(path: Path, given: ReadOptions) -> ReadOptions:
    """Adds the column roles that were saved for a path to `given`. The command line's flags take precedence."""
    with contextlib.suppress(InputError):
        if columns := recall(path).columns:
            return with_choices(given, overruled(columns, choices_in(given)))
    return given


def remember(path: Path, **changes: object) -> None:
    file, changed = _file_of(path), msgspec.structs.replace(recall(path), **changes)
    try:
        file.parent.mkdir(0o700, parents=True, exist_ok=True)
        file.parent.chmod(0o700)
        # Unlike msgspec, `json` takes a name that is not UTF-8.
        write_whole(file, json.dumps(msgspec.to_builtins(changed), indent=1).encode())
        file.chmod(0o600)
    except OSError as error:
        raise InputError(
            f"It is not remembered: cannot write {file}: {error.strerror}. Set XDG_STATE_HOME to a folder of yours."
        ) from None


def _folder() -> Path:
    return state_folder() / "paths"


def _file_of(path: Path) -> Path:
    return _folder() / f"{hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:32]}.json"


def _read(file: Path) -> Remembered | None:
    try:
        if file.stat().st_uid != os.geteuid():
            raise ValueError("it belongs to another user")
        return msgspec.convert(json.loads(file.read_bytes()), Remembered)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, RecursionError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"What is remembered in {file} is not used: {cause}. Delete the file.") from None
