"""Completing the last word of a filter."""

import re

from tuitune.model.candidate import Status
from tuitune.model.table import Table
from tuitune.query.fields import field_names, with_items
from tuitune.query.filters import FLAGS, STAGES, quoted

MAX_VALUES = 200
_LAST_WORD = re.compile(
    r"(?:(?P<name>[\w./]+(?:\[\d+\])?)(?:[<>!=]=|[<>=:])(?:\[[^\s\]]*\],|[^\s,\[]*,)*)?(?P<start>\[[^\s\]]*|[\w./+-]*)$"
)
_KEYWORD_VALUES: dict[str, list[str]] = {
    "status": list(Status),
    "is": list(FLAGS),
    "stage": list(STAGES),
}


def names_in(table: Table) -> list[str]:
    """Returns the words that a filter's term can begin with."""
    names = [quoted(each) for each in field_names(table) if each != "status"]
    items = [name for name in with_items(table) if re.fullmatch(r"\w+\[\d+\]", name)]
    return ["failed", "stale", *(f"{keyword}:" for keyword in _KEYWORD_VALUES), *names, *items]


def completions(table: Table, text: str) -> list[str]:
    """Returns each way to complete the filter's last word, as the whole filter."""
    match = _LAST_WORD.search(text[-200:])
    assert match is not None
    name, start = match["name"], match["start"]
    if name is None:
        words = names_in(table)
    elif name.lower() in _KEYWORD_VALUES:
        words = list(map(str, _KEYWORD_VALUES[name.lower()]))
    elif (field := with_items(table).get(name)) and field.coded:
        words = [
            field.format(code) if isinstance(value, tuple) else quoted(field.format(code))
            for code, value in enumerate(field.coded.values[:MAX_VALUES])
        ]
    else:
        words = []
    kept = text[: len(text) - len(start)]
    return [kept + word for word in words if word.casefold().startswith(start.casefold()) and word != start]
