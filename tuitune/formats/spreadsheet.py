"""Escapes text so that a spreadsheet does not evaluate it as a formula, and undoes that."""

import json
import re

# Control characters other than tab and newline, which are replaced because an export may go to a terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Depending on its language, a spreadsheet starts a new cell after a semicolon or a tab too.
_CELL_START = r"(?:^|(?<=[;\t]))"
# A spreadsheet evaluates a cell that starts with one of these, unless an apostrophe comes first.
_FORMULA = r"(?='*[^\S\t]*[=+\-@#])"
_BARE, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def to_cell(value: object) -> str:
    text = value.replace("\r\n", "\n") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if isinstance(value, int | float) else _BARE.sub("'", _CONTROLS.sub("\ufffd", text))


def from_cell(cell: str) -> str:
    return _ESCAPED.sub("", cell) if "'" in cell else cell
