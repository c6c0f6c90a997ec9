"""The few pieces of Markdown that reports use. Each escapes outside text, so that it is never read as markup."""

import re
from collections.abc import Iterable, Sequence

from tuitune.model.text import format_value

# An underscore between letters or digits is no emphasis, so names such as TILE_I stay readable.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Characters that would start a list or a horizontal rule at the beginning of an item.
_BLOCK_MARK = re.compile(r"^(\d*)([-+.)=])")


def literal(value: object) -> str:
    return _MARKUP.sub(r"\\\g<0>", format_value(value)).translate(_ENTITIES)


def table_line(cells: Iterable[str]) -> str:
    """Returns one row of a table. The cells must already be escaped."""
    return f"| {' | '.join(cells)} |\n"


def table_of(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [map(literal, headings), ["---"] * len(headings), *(map(literal, row) for row in rows)]
    return "".join(map(table_line, lines)) + "\n"


def section(heading: str, items: Sequence[str]) -> str:
    """A list under a bold heading, or nothing without items."""
    listed = "".join("- " + _BLOCK_MARK.sub(r"\1\\\2", literal(item).strip()) + "\n" for item in items)
    return f"**{literal(heading)}**\n\n{listed}\n" if items else ""
