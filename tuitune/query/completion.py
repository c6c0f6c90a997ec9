"""Completing the last word of a filter."""

import re

from tuitune.model.candidate import Status
from tuitune.model.table import Table
from tuitune.query.fields import field_names, find_field
from tuitune.query.filters import FLAGS, STAGES, quoted

MAX_VALUES = 200
_LAST_WORD = re.compile(r"(?:(?P<name>[\w./]+)(?:[<>!=]=|[<>=:])(?:[^\s,]*,)*)?(?P<start>[\w./+-]*)$")
_KEYWORD_VALUES: dict[str, list[str]] = {
    "status": list(Status),
    "is": list(FLAGS),
    "stage": list(STAGES),
}


def names_in(table: Table) -> list[str]:
    """What a term can begin with."""
    names = [quoted(each) for each in field_names(table) if each != "status"]
    return ["failed", "stale", *(f"{keyword}:" for keyword in _KEYWORD_VALUES), *names]


def completions(table: Table, text: str) -> list[str]:
    """Each is the whole filter, with its last word completed."""
    match = _LAST_WORD.search(text[-200:])
    assert match is not None
    name, start = match["name"], match["start"]
    if name is None:
        words = names_in(table)
    elif name.lower() in _KEYWORD_VALUES:
        words = list(map(str, _KEYWORD_VALUES[name.lower()]))
    elif name in field_names(table) and (field := find_field(table, name)) and field.coded:
        words = [quoted(field.format(code)) for code in range(min(len(field.coded.values), MAX_VALUES))]
    else:
        words = []
    kept = text[: len(text) - len(start)]
    return [kept + word for word in words if word.casefold().startswith(start.casefold()) and word != start]
