"""Reads `study.toml` into a Study, and turns a Study back into plain data."""

import contextlib
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from tuitune.model import plugins
from tuitune.model.errors import InputError, StudyError
from tuitune.study.changes import apply_changes
from tuitune.study.conversion import MAX_NESTING, check_plain, convert, unknown_key
from tuitune.study.lists import spelled_out
from tuitune.study.schema import KEYS, MAX_LISTED_VALUES, Study
from tuitune.study.text_files import read_text

STUDY_FILE_NAME = "study.toml"
_QUOTED_CHARS = 100
# tomllib's time and memory grow with the square of a dotted key's length.
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_NESTING}}}"


@contextlib.contextmanager
def mistakes_in(file: object) -> Iterator[None]:
    """Puts the file's name before the message of any mistake."""
    try:
        yield
    except InputError as error:
        named = str(error).startswith(f"{file}: ")
        raise StudyError(str(error) if named else f"{file}: {error}") from None


def load_study(path: str | Path, changes: Sequence[str] = ()) -> Study:
    """Reads a study file, or the `study.toml` in a folder. Each change is "KEY=VALUE", as for `--set`."""
    path = Path(path) / STUDY_FILE_NAME if Path(path).is_dir() else Path(path)
    with mistakes_in(path):
        text = read_text(path, "no such file. `tuitune init BACKEND DIR` writes a study.")
        keys = _parse_toml(text)
    with mistakes_in(f"{path}, with --set" if changes else path):
        apply_changes(keys, changes)
        study = study_from_dict(keys, path.absolute().parent)
    study.file = str(path)
    return study


def study_from_dict(keys: dict[str, Any], directory: str | Path = ".") -> Study:
    """A study from the keys and tables that `study.toml` would have."""
    check_plain(keys)
    backends = list(plugins.registered("backends"))
    for key in keys:
        if key not in KEYS and key not in backends and key != keys.get("backend"):
            raise unknown_key(key, [*KEYS, *backends])
    if not isinstance(backend := keys.get("backend"), str):
        raise StudyError(
            f'it needs a line such as backend = "c" above its first table, with one of: {", ".join(backends)}'
        )
    plugins.load("backends", backend)
    for key in keys:
        if key in backends and key != backend:
            raise StudyError(f"[{key}] is for another back end than '{backend}'. Remove it, or change 'backend'.")
    study = convert({key: value for key, value in keys.items() if key != backend}, Study, "")
    study.options = convert(keys.get(backend, {}), dict[str, Any], backend)
    study.directory = str(Path(directory).absolute())
    return spelled_out(study)


def as_document(study: Study) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.to_builtins(study, enc_hook=as_plain)
    return {key: document[key] for key in KEYS if key in document} | {study.backend: document.get("options", {})}


def as_text(study: Study) -> bytes:
    """A form for comparing studies. It tells 1 from 1.0 and true, and keeps the order of the parameters."""
    return msgspec.json.encode(as_document(study))


def as_plain(value: Any) -> Any:
    if isinstance(value, range):
        if value[MAX_LISTED_VALUES:] and value.step > 0:
            return {"min": value.start, "max": value[-1], "step": value.step}
        return list(value[: MAX_LISTED_VALUES + 1])
    if hasattr(value, "tolist") and not isinstance(value, type):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise StudyError(f"a study cannot hold {value!r}, but only numbers, text and lists. Name functions by their file.")


def _parse_toml(text: str) -> dict[str, Any]:
    if deep := re.search(_DEEP_KEY, text):
        line = text.count("\n", 0, deep.end()) + 1
        raise StudyError(f"the key in line {line} is nested more than {MAX_NESTING} deep")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise StudyError(f"nested more than {MAX_NESTING} deep") from None
    except ValueError as error:
        raise StudyError(_with_its_line(str(error), text)) from None


def _with_its_line(message: str, text: str) -> str:
    if not (place := re.search(r" \(at (?:line (\d+), column (\d+)|end of document)\)$", message)):
        return f"bad TOML: {message}"
    lines = text.rstrip().split("\n")
    number = min(int(place[1] or len(lines)), len(lines))
    start = max(int(place[2] or 0) - _QUOTED_CHARS, 0)
    line, problem = lines[number - 1][start : start + 2 * _QUOTED_CHARS].strip(), message[: place.start()]
    column = f"column {place[2]}" if place[2] else "at the end of the file"
    return f"bad TOML in line {number}, {column}: {problem}.\n    {line}"
