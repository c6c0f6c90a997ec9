"""The exit statuses."""

import enum


class Exit(enum.IntEnum):
    OK = 0
    # No valid candidate, a regression, or the run itself failed.
    FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    INTERRUPTED = 130
