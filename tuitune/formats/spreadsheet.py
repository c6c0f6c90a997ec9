"""Text that stays text in a spreadsheet, and the way back."""

import json
import re

# All but tabs and newlines: an export may be printed to a terminal.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# A spreadsheet evaluates a cell that starts so, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def to_cell(value: object) -> str:
    if isinstance(value, str):
        text = _CONTROLS.sub("\ufffd", value.replace("\r\n", "\n"))
        return f"'{text}" if _FORMULA.match(text) else text
    return json.dumps(value)


def from_cell(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
