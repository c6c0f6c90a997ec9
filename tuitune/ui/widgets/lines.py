"""Lines of styled text. All that the dashboard draws is made of these, so nothing is ever read as markup."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style

from tuitune.model.text import one_line

Line = list[Segment]
_EIGHTHS_UP = " ▁▂▃▄▅▆▇█"


def piece(text: str, style: Style | None = None) -> Segment:
    return Segment(text if text.isprintable() else one_line(text), style)


def width_of(line: Line) -> int:
    return cell_len("".join([segment.text for segment in line]))


def clipped(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…" * (width > 0)


def left_aligned(text: str, width: int) -> str:
    return set_cell_size(clipped(text, width), width)


def right_aligned(text: str, width: int) -> str:
    if text.isascii() and len(text) <= width:
        return text.rjust(width)
    text = clipped(text, width)
    return " " * (width - cell_len(text)) + text


def centred(text: str, width: int, fill: str = " ") -> str:
    text = clipped(text, width)
    return text.center(width - cell_len(text) + len(text), fill)


def fitted(line: Line, width: int) -> Line:
    """Pads or cuts a line to exactly `width` cells, with an ellipsis if it was cut."""
    if (spare := width - width_of(line)) >= 0:
        return [*line, Segment(" " * spare)] if spare else line
    kept = Segment.adjust_line_length(line, max(width - 1, 0))
    return [*kept, Segment("…" * (width > 0), kept[-1].style if kept else None)]


def apart(left: Line, right: Line, width: int, filler: Segment | None = None) -> Line:
    """Returns a line with `left` and `right` at its two edges. If both do not fit, `left` is cut first."""
    filler = filler or Segment(" ")
    if (gap := width - width_of(left) - width_of(right)) >= 1:
        return [*left, Segment(filler.text * gap, filler.style), *right]
    room = max(width - width_of(right) - 1, min(width // 3, width_of(left)))
    return fitted([*fitted(left, room), Segment(" "), *right], width)


def in_two_columns(left: list[Line], right: list[Line], left_width: int) -> list[Line]:
    return [[*fitted(one or [], left_width), *(other or [])] for one, other in itertools.zip_longest(left, right)]


def wrapped(text: str, width: int, style: Style | None = None, indent: int = 1) -> list[Line]:
    """Wraps prose between words."""
    room, rows = max(width - indent - 1, 10), [""]
    # Not textwrap, which counts characters and not cells.
    for word in re.findall(" *[^ ]+", one_line(text)):
        if cell_len(rows[-1] + word) <= room:
            rows[-1] += word
        elif cell_len(word.lstrip()) <= room:
            rows.append(word.lstrip())
        else:
            rows[-1:] = chop_cells(rows[-1] + word, room)
    return [[Segment(" " * indent + row, style)] for row in rows]


def chopped(text: str, width: int) -> list[str]:
    """Splits one line of a trace to fit `width`, keeping its spacing. It breaks at a space if one is near the edge."""
    text, width, parts = one_line(text.removesuffix("\r")), max(width, 10), []
    while len(text) * 2 > width and cell_len(text[: width + 1]) > width:
        part = set_cell_size(text[:width], width)
        end = part.rfind(" ", width * 2 // 3) + 1 or len(part)
        parts.append(part[:end])
        text = text[end - (not text.startswith(part[:end])) :]
    return [*parts, text]


def bar(share: float, width: int) -> str:
    halves = round(min(max(share, 0.0), 1.0) * width * 2) if np.isfinite(share) else 0
    return "━" * (halves // 2) + "╸" * (halves % 2)


def scroll_marks(top: int, shown: int, total: int, style: Style) -> list[Segment]:
    """A scroll bar, one cell for each line that is shown."""
    length = max(shown * shown // total, 1) if total > shown else 0
    start = round(top / (total - shown) * (shown - length)) if length else 0
    return [Segment("▐" if start <= y < start + length else " ", style) for y in range(shown)]


def columns_of(shares: Sequence[float], height: int = 1) -> list[str]:
    """Returns a bar chart's rows, from the top. Any share above 0 is visible."""
    eighths = [max(round(share * height * 8), int(share > 0)) for share in shares]
    return ["".join(_EIGHTHS_UP[min(max(each - 8 * row, 0), 8)] for each in eighths) for row in reversed(range(height))]
