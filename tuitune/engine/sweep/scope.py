"""How much of a run a runner sees to. The rows that the user asks for are always among it."""

import enum


class Scope(enum.Enum):
    EVERYTHING = enum.auto()
    # The sweep that is under way goes on, and the rows that an edit has made stale are left.
    SWEEP = enum.auto()
    ASKED = enum.auto()
