"""Text that stays text in a spreadsheet, and the way back."""

import json
import re

# All but tabs and newlines: an export may be printed to a terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# Depending on its language, a spreadsheet starts a new cell after a semicolon or a tab too.
_CELL_START = r"(?:^|(?<=[;\t]))"
# It evaluates a cell that starts so, unless an apostrophe comes first.
_FORMULA = r"(?='*[^\S\t]*[=+\-@#])"
_BARE, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def to_cell(value: object) -> str:
    text = value.replace("\r\n", "\n") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if isinstance(value, int | float) else _BARE.sub("'", _CONTROLS.sub("\ufffd", text))


def from_cell(cell: str) -> str:
    return _ESCAPED.sub("", cell) if "'" in cell else cell
