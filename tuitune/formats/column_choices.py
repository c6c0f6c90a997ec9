"""The column flags as a list of (column, role) choices, so that one choice can be changed at a time."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from tuitune.formats.headers import fold
from tuitune.formats.reader import ReadOptions
from tuitune.formats.values import per_second

# The role that cancels an earlier choice.
AUTOMATIC = "automatic"
# At most one column has each of these.
_SINGLE = ("time", "objective", "name")


class ColumnChoice(NamedTuple):
    column: str
    # A `Role`, or "workload", "time" or "objective".
    role: str
    # The time's unit, or the objective's "max" or "min".
    detail: str = ""

    @property
    def _value(self) -> str:
        return f"{self.column}:{self.detail}" if self.detail else self.column

    @property
    def flag(self) -> tuple[str, str]:
        own = {"time": "--time-column", "objective": "--objective", "workload": "--workload-column"}.get(self.role)
        return (own, self._value) if own else ("--column", f"{self.column}={self.role}")

    def is_about(self, column: str) -> bool:
        return fold(self.column) == fold(column)

    def replaces(self, earlier: "ColumnChoice") -> bool:
        if self.is_about(earlier.column):
            # The time column can also be the objective, and must then keep its unit.
            return (self.role, earlier.role) != ("objective", "time")
        return self.role == earlier.role and self.role in _SINGLE


def choices_in(options: ReadOptions) -> list[ColumnChoice]:
    choices = [ColumnChoice(name, "workload") for name in options.workload_columns]
    choices += [ColumnChoice(name, role) for name, role in options.roles]
    if written := options.time_column:
        name, _, unit = written.rpartition(":")
        choices.append(ColumnChoice(name, "time", unit) if name and per_second(unit) else ColumnChoice(written, "time"))
    if written := options.objective:
        name, _, way = written.rpartition(":")
        has_way = name and way.lower() in ("max", "min")
        choices.append(ColumnChoice(name, "objective", way.lower()) if has_way else ColumnChoice(written, "objective"))
    return choices


def overruled(earlier: Iterable[ColumnChoice], later: Iterable[ColumnChoice]) -> list[ColumnChoice]:
    later = list(later)
    kept = [choice for choice in earlier if not any(each.replaces(choice) for each in later)]
    return kept + [choice for choice in later if choice.role != AUTOMATIC]


def with_choices(options: ReadOptions, choices: list[ColumnChoice]) -> ReadOptions:
    """Returns `options` with its column choices replaced by `choices`."""
    values = {choice.role: choice.flag[1] for choice in choices}
    roles: list[Any] = [choice[:2] for choice in choices if choice.flag[0] == "--column"]
    return replace(
        options,
        time_column=values.get("time"),
        objective=values.get("objective"),
        workload_columns=tuple(choice.column for choice in choices if choice.role == "workload"),
        roles=tuple(roles),
    )
