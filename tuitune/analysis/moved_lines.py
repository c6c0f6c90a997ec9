"""Where a line of an earlier version of a file is today."""

import difflib


def line_after_edit(before: bytes, after: bytes, line: int) -> int:
    """Returns the line's new number, counting from 1. A changed or removed line maps to the line that replaced it."""
    old, new = before.split(b"\n"), after.split(b"\n")
    for _, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if old_start < line <= old_end:
            return min(new_start + line - old_start, max(new_end, new_start + 1), len(new))
    return line
