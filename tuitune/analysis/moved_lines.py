"""Where a line of an earlier version of a file is today."""

import difflib


def line_after_edit(before: bytes, after: bytes, line: int) -> int:
    """Lines count from 1. One that was itself changed or removed leads to what took its place."""
    old, new = before.split(b"\n"), after.split(b"\n")
    for _, old_start, old_end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if old_start < line <= old_end:
            return min(new_start + line - old_start, max(new_end, new_start + 1), len(new))
    return line
