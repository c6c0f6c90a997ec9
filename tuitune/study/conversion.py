"""Converts parsed TOML into typed objects, with error messages that name the keys as the user wrote them."""

import contextlib
import dataclasses
import functools
import math
import re
import reprlib
from collections.abc import Callable, Sized
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from tuitune.model import plugins
from tuitune.model.errors import InputError, StudyError, suggest
from tuitune.study.schema import KEYS, Study

T = TypeVar("T")
MAX_NESTING = 16
MAX_KEY_CHARS = 200

_Table = inspect.StructType | inspect.DataclassType
# For each type: the values that it takes, and what to call it.
_KINDS: dict[type[inspect.Type], tuple[tuple[type, ...], str]] = {
    inspect.NoneType: ((type(None),), ""),
    inspect.BoolType: ((bool,), "true/false"),
    inspect.IntType: ((int,), "an integer"),
    inspect.FloatType: ((int, float), "a number"),
    inspect.StrType: ((str,), "text"),
    inspect.ListType: ((list, tuple), "a list"),
    inspect.VarTupleType: ((list, tuple), "a list"),
    inspect.DictType: ((dict,), "a table"),
    inspect.StructType: ((dict,), "a table"),
    inspect.DataclassType: ((dict,), "a table"),
}
# Top-level keys that, if written under a table such as [space], could be mistaken for one of its entries.
_ALWAYS_AT_THE_TOP = ("constraints", "workloads", "configs", "baseline", "harness")
# Cached, because it takes most of the time of reading a study, and a runner re-reads that between stages.
_type_info: Callable[[Any], inspect.Type] = functools.cache(inspect.type_info)


def convert(table: object, schema: type[T], where: str) -> T:
    """Validates `table` and converts it to `schema`. `where` is the table's key, for messages."""
    _check(table, _type_info(schema), where)
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        # Only a value out of range gets this far, as in "Expected `int` >= 1 - at `$.search.budget`".
        problem, _, path = str(error).partition(" - at `$")
        problem = re.sub(r"^Expected `(int|float)`", "must be", problem)
        raise StudyError(f"'{(where + path.removesuffix('`')).strip('.')}': {problem}") from None


def check_plain(value: object, where: str = "", depth: int = 0) -> None:
    """Rejects values that cannot go into a command line, a file name or the journal."""
    if depth > MAX_NESTING:
        raise StudyError(f"'{where}' is nested more than {MAX_NESTING} deep")
    if isinstance(value, dict):
        for key, item in value.items():
            if len(str(key)) > MAX_KEY_CHARS:
                raise StudyError(f"the key '{_joined(where, key[:40])}…' has over {MAX_KEY_CHARS} characters")
            check_plain(key, where, depth)
            check_plain(item, _joined(where, key), depth + 1)
    elif isinstance(value, list | tuple):
        for item in value:
            check_plain(item, where, depth + 1)
    elif isinstance(value, float) and not math.isfinite(value):
        raise StudyError(f"'{where}' cannot hold {value}. Give a finite number, or leave it out.")
    elif isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise StudyError(f"'{where}' cannot hold an integer over 64 bits")
    elif isinstance(value, str) and "\0" in value:
        raise StudyError(f"'{where or 'a key'}' cannot hold a NUL character")
    elif hasattr(value, "isoformat"):
        raise StudyError(f"'{where}' cannot hold the date or time {value}. Put it in quotes.")


def unknown_key(key: str, valid: list[str], where: str = "") -> StudyError:
    hint = suggest(key, valid)
    if key.casefold() not in valid:
        hint = _home_of(key) or hint
    return StudyError(f"unknown key '{_joined(where, key)}'. {hint}")


def _check(value: object, info: inspect.Type, where: str) -> None:
    """Checks keys and types. msgspec's own messages omit the key's name in a table such as [space]."""
    members = [_bare(member) for member in (info.types if isinstance(info, inspect.UnionType) else [info])]
    fitting = (each for each in members if type(each) not in _KINDS or type(value) in _KINDS[type(each)][0])
    match next(fitting, None), value:
        case None, _:
            raise _wrong_type(value, members, where)
        case inspect.StructType() | inspect.DataclassType() as table, dict(entries):
            _check_table(entries, table, where)
        case inspect.DictType(max_length=int(most)) | inspect.ListType(max_length=int(most)), Sized() as sized if (
            len(sized) > most
        ):
            raise StudyError(f"'{where}' has {len(sized):,} entries, and can have at most {most:,}")
        case inspect.DictType(value_type=entry), dict(entries):
            for key, item in entries.items():
                if key in _ALWAYS_AT_THE_TOP and not isinstance(entry, inspect.AnyType):
                    raise unknown_key(key, [], where)
                _check(item, entry, _joined(where, key))
        case inspect.ListType(entry, least) | inspect.VarTupleType(entry, least), list(items) | tuple(items):
            if least and not items:
                raise StudyError(f"'{where}' has no values. Give it one, or remove it.")
            for index, item in enumerate(items):
                _check(item, entry, f"{where}[{index}]")
        case inspect.LiteralType(values=choices), _ if value not in choices:
            listed = ", ".join(map(str, choices))
            raise StudyError(f"'{where}' cannot be {reprlib.repr(value)}. Choose from: {listed}.")


def _check_table(entries: dict[str, object], table: _Table, where: str) -> None:
    fields = {field.encode_name: field for field in table.fields}
    for key, item in entries.items():
        if key not in fields:
            raise unknown_key(key, list(fields), where)
        _check(item, fields[key].type, _joined(where, key))
    for key, field in fields.items():
        if field.required and key not in entries:
            raise StudyError(f"the key '{_joined(where, key)}' is missing")


def _wrong_type(value: object, members: list[inspect.Type], where: str) -> StudyError:
    kinds = {type(member) for member in members}
    if inspect.FloatType in kinds:
        kinds.discard(inspect.IntType)
    expected = " or ".join(word for kind, (_, word) in _KINDS.items() if kind in kinds and word)
    written = "a table" if isinstance(value, dict) else reprlib.repr(value)
    if isinstance(value, list | tuple) and where.endswith("]") and inspect.BoolType in kinds:
        hint = "A list that is a value cannot hold further lists."
    elif where == "configs" and isinstance(value, dict):
        hint = "List them, as [{ TILE = 8 }, { TILE = 16 }]. For every combination of values, use [space]."
    elif where == "c.source" and isinstance(value, list):
        hint = "Name the file that defines the function, and put the other sources in 'c.flags'."
    elif inspect.ListType in kinds:
        hint = "Write a list in [ ], with commas between its items."
    elif isinstance(value, str) and kinds & {inspect.BoolType, inspect.IntType, inspect.FloatType}:
        hint = "Write it without quotes or a unit."
    elif isinstance(value, int | float) and inspect.StrType in kinds:
        hint = "Put it in quotes."
    else:
        hint = ""
    if home := where.startswith("space.") and _home_of(where.removeprefix("space.")):
        hint += f" Or is it no parameter? {home}"
    return StudyError(f"'{where}': expected {expected}, got {written}. {hint}".strip())


def _home_of(key: str) -> str:
    """A hint that says which table a misplaced key belongs in. Empty if no table has it."""
    study = inspect.type_info(Study)
    assert isinstance(study, _Table)
    tables = {field.name: field.type.fields for field in study.fields if isinstance(field.type, _Table)}
    if homes := [f"[{name}]" for name, fields in tables.items() if any(each.name == key for each in fields)]:
        return f"It belongs under {' or '.join(homes)}."
    if key in tables:
        return f"It is a table of its own: [{key}]."
    if key in KEYS:
        return "It belongs at the top of the file, above the first table."
    for name in plugins.registered("backends"):
        with contextlib.suppress(InputError):
            if any(field.name == key for field in dataclasses.fields(plugins.load("backends", name).Options)):
                homes.append(f"[{name}]")
    return f"It is a back end's option, for {' or '.join(homes)}." if homes else ""


def _bare(info: inspect.Type) -> inspect.Type:
    return info.type if isinstance(info, inspect.Metadata) else info


def _joined(where: str, key: str) -> str:
    return f"{where}.{key}" if where else key
