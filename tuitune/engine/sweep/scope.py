"""Which rows a runner works on. The rows that the user asks for are always included."""

import enum


class Scope(enum.Enum):
    EVERYTHING = enum.auto()
    # The current sweep continues, but rows that an edit made stale are not measured again.
    SWEEP = enum.auto()
    ASKED = enum.auto()
