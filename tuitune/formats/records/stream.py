"""Streams the records of JSON in any common shape, while the file is still being written."""

import json
import re
from typing import Any, NamedTuple

from tuitune.formats.files import Tail
from tuitune.formats.json_stream import GAP, Item, JsonStream, may_have_more_digits
from tuitune.formats.limits import MAX_COLUMNS, ContentError, require_at_most
from tuitune.formats.records.keys import UNIT_KEYS, key_named
from tuitune.formats.values import per_second

_LIST_KEYS = re.compile(
    r"(?:\w+_)?(?:results?|records|rows|entries|items|data|trials|runs|candidates|configs|configurations|variants"
    r"|measurements|benchmarks|experiments|history|sweep|failures|failed|errors|ok|passed|successes|completed)",
    re.IGNORECASE,
)
_COPIES = re.compile(r"(?:best|top|fastest|winner|summary|pareto|leader)\w*", re.IGNORECASE)
_SPACE = re.compile(r"\s*")


class Placed(NamedTuple):
    """A JSON object, and its position in the file's structure."""

    members: dict[str, Any]
    # The object's own key, if it is a member of another object.
    name: str
    # The key of the list that holds it, and whether that key names a workload, unlike a generic one such as `results`.
    group: str
    is_problem: bool


class RecordStream(JsonStream):
    """Yields the objects in any list or under any key, or with `is_bare` the top-level objects of the file."""

    def __init__(self, tail: Tail, *, is_bare: bool = False) -> None:
        super().__init__(tail, ())
        self._is_bare = is_bare
        # The key of each list or object that is open.
        self._keys: list[str] = []
        self.found_results = True

    def items_in(self, head: str) -> list[Item]:
        """Returns the complete objects in the start of a file."""
        items: list[Item] = []
        position: int | None = 0
        try:
            while position is not None and len(items) < 100:
                position = self._advance(head, position, items)
        except (ValueError, RecursionError):
            pass
        return items

    def _advance(self, text: str, position: int, items: list[Item]) -> int | None:
        start = GAP.match(text, position).end()  # type: ignore[union-attr]
        if start == len(text):
            return None
        if not self._open_brackets and not self._is_bare:
            if self.closed or text[start] not in "[{":
                raise json.JSONDecodeError("Expecting one list or object", text, start)
            return self._open(text[start], "", start)
        if text[start] in "]}" and self._open_brackets:
            self._open_brackets, self._keys = self._open_brackets[:-1], self._keys[:-1]
            self.closed = not self._open_brackets
            return start + 1
        key = ""
        if is_member := self._open_brackets.endswith("{"):
            key, start = self._read_key(text, start)
            if start == len(text):
                return None
            if (first := _SPACE.match(text, start + 1).end()) == len(text):  # type: ignore[union-attr]
                return None
            holds_records = (
                text[first] == "{" if text[start] == "[" else text[start] == "{" and _LIST_KEYS.fullmatch(key)
            )
            if holds_records and not _COPIES.fullmatch(key) and len(self._keys) < 4:
                return self._open(text[start], key, start)
        value, end = self._decode(text, start)
        if may_have_more_digits(value, text, end):
            return None
        if isinstance(value, dict) and not (is_member and _is_about_the_run(key)):
            group = self._keys[-1] if self._keys else ""
            items.append((Placed(value, key, group, bool(group and not _LIST_KEYS.fullmatch(group))), text[start:end]))
        elif is_member and not isinstance(value, list | dict):
            if key in UNIT_KEYS:
                _require_same_unit(self.members.get(key), value)
            self.members[key] = value if len(text[start:end]) < 200 else None
            require_at_most(MAX_COLUMNS, len(self.members), "keys besides the results")
        return end

    def _open(self, bracket: str, key: str, start: int) -> int:
        self._open_brackets += bracket
        self._keys.append(key)
        return start + 1


def _require_same_unit(earlier: object, later: object) -> None:
    """A unit beside a list applies to every record in the file, so there cannot be two."""
    if len({per_second(str(earlier)), per_second(str(later))} - {None}) > 1:
        raise ContentError(f"states two units of time, '{earlier}' and '{later}'. Put the unit in each record.")


def _is_about_the_run(key: str) -> bool:
    is_numbered = any(map(str.isdigit, key))
    return not is_numbered and bool(key_named(key).group or key_named(key).is_aside or _COPIES.fullmatch(key))
