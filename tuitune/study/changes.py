"""`--set KEY=VALUE`: changes to a study's keys that are not in its file."""

import contextlib
import re
import tomllib
from collections.abc import Iterable
from typing import Any

from tuitune.model.errors import StudyError
from tuitune.model.tuples import read_tuple

_KEY = re.compile(r"[\w-]+(\.[\w-]+){0,7}")
# A value that looks like a TOML list or table, and not like a command that starts with `{NAME}` or `[ test ]`.
_MEANT_AS_TOML = re.compile(r"\[\S.*|\{\s*\w+\s*[=:].*", re.DOTALL)


def key_of(change: str) -> str:
    return change.partition("=")[0].strip()


def apply_changes(keys: dict[str, Any], changes: Iterable[str]) -> None:
    """Applies the changes in order. A change with no value removes its key."""
    for change in changes:
        if "=" not in change or not _KEY.fullmatch(key := key_of(change)):
            raise StudyError(f"--set takes KEY=VALUE, as in search.budget=50, and not '{key_of(change)[:60]}'")
        *path, last = key.split(".")
        table = keys
        for depth, name in enumerate(path, 1):
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise StudyError(f"--set {key}: '{'.'.join(path[:depth])}' is no table. Set it as a whole.")
        if written := change.partition("=")[2].strip():
            table[last] = _value_of(key, written)
        else:
            table.pop(last, None)


def _value_of(key: str, written: str) -> Any:
    """Parses a value as TOML, except that text needs no quotes, since the shell strips them."""
    with contextlib.suppress(ValueError, RecursionError):
        if "\n" not in written and " #" not in written:
            return tomllib.loads(f"value = {written}")["value"]
    if written.lower() in ("true", "false"):
        return written.lower() == "true"
    if not _MEANT_AS_TOML.fullmatch(written):
        return written
    if (items := read_tuple(written)) is None:
        raise StudyError(f"--set {key}: the value is no TOML list or table. Put the whole change in single quotes.")
    return list(items)
