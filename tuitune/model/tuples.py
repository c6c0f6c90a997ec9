"""A tuple in text, and back: [8,8], [] or [-ffast-math,-g]. It has no spaces, so that `NAME=value` stays one word."""

from __future__ import annotations

import contextlib
import json
import math
import re
from collections.abc import Sequence
from typing import Any

_NUMBER = re.compile(r"[+-]?(?:(?P<whole>[0-9]{1,18})|(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))(?:[eE][+-]?[0-9]+)?)")
_BARE = r"[^\s,\"'\[\]()]+"
_ITEM = re.compile(rf"""\s*("(?:[^"\\]|\\.)*"|'[^']*'|{_BARE})\s*(?:,|\Z)""")
_TRUTHS = {"true": True, "false": False}


def spell_tuple(items: Sequence[Any]) -> str:
    """Text has quotes only where it would read as something else without them."""
    words = (
        item
        if isinstance(item, str) and re.fullmatch(_BARE, item) and _read_item(item) == item
        else json.dumps(item, ensure_ascii=False)
        for item in items
    )
    return f"[{','.join(words)}]"


def read_tuple(text: str) -> tuple[Any, ...] | None:
    """Also as JSON, TOML and Python write one. None if the text is no tuple."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "()"):
        return None
    inside, items, position = text[1:-1].strip(), [], 0
    while position < len(inside):
        if not (found := _ITEM.match(inside, position)):
            return None
        items.append(_read_item(found[1]))
        position = found.end()
    return tuple(items)


def _read_item(word: str) -> Any:
    if word[0] in "\"'":
        with contextlib.suppress(ValueError):
            return json.loads(word, strict=False)
        return word[1:-1]
    if (number := _NUMBER.fullmatch(word)) and math.isfinite(float(word)):
        return int(word) if number["whole"] else float(word)
    return _TRUTHS.get(word.lower(), word)
