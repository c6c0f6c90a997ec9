"""Between `study.toml` and a Study, with messages that point at the mistake."""

import contextlib
import math
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from tuitune.model import plugins
from tuitune.model.errors import InputError, StudyError, suggest
from tuitune.study.schema import Study

T = TypeVar("T")
STUDY_FILE_NAME = "study.toml"
MAX_STUDY_BYTES = 1 << 22
MAX_NESTING = 16
_NOT_KEYS = ("options", "directory", "file")
_TYPE_WORDS = {"str": "text", "int": "an integer", "float": "a number", "bool": "true or false"}
_TYPE_WORDS |= {"array": "a list", "object": "a table"}


@contextlib.contextmanager
def mistakes_in(file: object) -> Iterator[None]:
    """Puts the file's name before the message of any mistake."""
    try:
        yield
    except InputError as error:
        named = str(error).startswith(f"{file}: ")
        raise StudyError(str(error) if named else f"{file}: {error}") from None


def load_study(path: str | Path) -> Study:
    """Reads a study file, or the `study.toml` in a folder."""
    path = Path(path) / STUDY_FILE_NAME if Path(path).is_dir() else Path(path)
    with mistakes_in(path):
        study = study_from_dict(_read_toml(path), path.absolute().parent)
    study.file = str(path)
    return study


def study_from_dict(document: dict[str, Any], directory: str | Path = ".") -> Study:
    """A study from the keys and tables that `study.toml` would have."""
    document = dict(document)
    _check_values(document, [])
    backend = document.get("backend")
    keys = [name for name in Study.__struct_fields__ if name not in _NOT_KEYS]
    if isinstance(backend, str):
        plugins.load("backends", backend)
    tables = [backend] if isinstance(backend, str) else list(plugins.registered("backends"))
    for key in document:
        if key not in keys and key not in tables:
            raise StudyError(f"unknown key '{key}'. {suggest(key, keys + tables)}")
    if not isinstance(backend, str):
        raise StudyError(f"the key 'backend' must name a back end. Choose from: {', '.join(tables)}.")
    options = convert(document.pop(backend, {}), dict[str, Any], backend)
    study = convert(document, Study, "")
    study.options, study.directory = options, str(Path(directory).absolute())
    return study


def as_document(study: Study) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.to_builtins(study, enc_hook=_as_plain)
    options = document.get("options", {})
    return {key: value for key, value in document.items() if key not in _NOT_KEYS} | {study.backend: options}


def _as_plain(value: Any) -> Any:
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Path):
        return str(value)
    raise StudyError(f"a study cannot hold {value!r}. Name functions by their file.")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_STUDY_BYTES + 1)
        if len(data) > MAX_STUDY_BYTES:
            raise StudyError(f"a study file can have at most {MAX_STUDY_BYTES >> 20} MB")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise StudyError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise StudyError(f"line {line} is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise StudyError(f"nested more than {MAX_NESTING} deep") from None
    except ValueError as error:
        at_end = f"line {len(data.rstrip().splitlines())}, at the end of the file"
        raise StudyError(f"bad TOML: {str(error).replace('end of document', at_end)}") from None


def _check_values(value: object, keys: list[str]) -> None:
    """Refuses what no command line, file name or journal could carry."""
    if len(keys) > MAX_NESTING:
        raise StudyError(f"'{keys[0]}' is nested more than {MAX_NESTING} deep")
    if isinstance(value, dict):
        for key, item in value.items():
            _check_values(item, [*keys, str(key)])
    elif isinstance(value, list):
        for item in value:
            _check_values(item, [*keys, ""])
    elif (
        (isinstance(value, float) and not math.isfinite(value))
        or (isinstance(value, int) and not -(2**63) <= value < 2**63)
        or (isinstance(value, str) and "\0" in value)
    ):
        where = ".".join(filter(None, keys))
        raise StudyError(f"'{where}' holds NaN, infinity, a NUL character or an integer over 64 bits")


def convert(table: object, schema: type[T], where: str) -> T:
    """One table as its type. `where` is the table's own key."""
    _check_keys(table, inspect.type_info(schema), where)
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        raise StudyError(_explain(error, where)) from None


def _explain(error: msgspec.ValidationError, where: str) -> str:
    problem, _, path = str(error).partition(" - at `$")
    key = (where + path.removesuffix("`")).strip(".")

    def in_words(types: re.Match[str]) -> str:
        return " or ".join(_TYPE_WORDS.get(name, name) for name in types[1].split(" | ") if name != "null")

    problem = re.sub(r"`([^`]*)`", in_words, problem[0].lower() + problem[1:])
    return f"'{key}': {problem}" if key else problem


def _check_keys(value: object, info: inspect.Type, where: str) -> None:
    if isinstance(info, inspect.UnionType):
        for member in info.types:
            _check_keys(value, member, where)
    elif isinstance(info, inspect.DictType) and isinstance(value, dict):
        for key, item in value.items():
            _check_keys(item, info.value_type, f"{where}.{key}")
            # msgspec's own message would leave the key out.
            _check_entry(item, info.value_type, f"{where}.{key}")
    elif isinstance(info, inspect.StructType | inspect.DataclassType) and isinstance(value, dict):
        fields = {field.encode_name: field for field in info.fields}
        prefix = f"{where}." if where else ""
        for key, item in value.items():
            if key not in fields:
                raise StudyError(f"unknown key '{prefix}{key}'. {_suggest_key(key, list(fields))}")
            _check_keys(item, fields[key].type, prefix + key)
        for key, field in fields.items():
            if field.required and key not in value:
                raise StudyError(f"the key '{prefix}{key}' is missing")
    elif isinstance(info, inspect.ListType) and isinstance(value, list):
        for item in value:
            _check_keys(item, info.item_type, where)
    elif isinstance(info, inspect.LiteralType) and value not in info.values:
        raise StudyError(f"'{where}' cannot be {value!r}. Choose from: {', '.join(map(str, info.values))}.")


def _suggest_key(key: str, valid: list[str]) -> str:
    if key in Study.__struct_fields__ and key not in _NOT_KEYS:
        return "It belongs at the top of the file, above the first table."
    return suggest(key, valid)


def _check_entry(value: object, info: inspect.Type, where: str) -> None:
    try:
        msgspec.convert(value, _as_type(info))
    except msgspec.ValidationError as error:
        raise StudyError(_explain(error, where)) from None


def _as_type(info: inspect.Type) -> Any:
    if isinstance(info, inspect.UnionType):
        first, *others = map(_as_type, info.types)
        for other in others:
            first |= other
        return first
    if isinstance(info, inspect.ListType):
        return list[_as_type(info.item_type)]  # type: ignore[misc]
    plain = {inspect.BoolType: bool, inspect.IntType: int, inspect.FloatType: float, inspect.StrType: str}
    return plain.get(type(info)) or getattr(info, "cls", Any)
