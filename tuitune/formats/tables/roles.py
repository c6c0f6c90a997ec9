"""What each column of a table is."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from tuitune.formats.headers import Header
from tuitune.model.candidate import Direction

# For each column: its cells in the first rows, and in every later row that has a new value or kind of cell.
Sample: TypeAlias = list[list[str]]
# Whether a true cell marks a row that passed or one that failed.
Flag: TypeAlias = Literal["passed", "failed"]


@dataclass
class Roles:
    """The index of the column or columns for each role. A column that has no role is ignored."""

    time: int | None
    # None if the unit is in each cell, or in the `time_unit` column.
    time_per_second: float | None
    params: dict[str, int] = field(default_factory=dict)
    workload: dict[str, int] = field(default_factory=dict)
    # Each metric's column and a divisor, which converts a time to seconds.
    metrics: dict[str, tuple[int, float]] = field(default_factory=dict)
    # These hold words such as ok and timeout, unless they are among the `flags`.
    statuses: list[int] = field(default_factory=list)
    flags: dict[int, Flag] = field(default_factory=dict)
    # Flags in which an empty cell counts as false.
    must_pass: list[int] = field(default_factory=list)
    error: int | None = None
    # Free text. It marks a row as failed only if it states a failure.
    remarks: list[int] = field(default_factory=list)
    time_unit: int | None = None
    device: int | None = None
    stale: int | None = None
    name: int | None = None
    # A row replaces an earlier one with the same cells in these columns, unless its cell in the first is empty.
    key: list[int] = field(default_factory=list)
    # These only count the repeats of a configuration.
    counters: list[int] = field(default_factory=list)
    # These name a candidate's files or folders.
    files: list[int] = field(default_factory=list)
    # "time_s" or a metric's name. If the objective or its direction is None, the user is asked for it.
    objective: str | None = "time_s"
    direction: Direction | None = "min"
    # The parameters that may turn out to be the workload, in a format that does not state its workload.
    maybe_problem: list[int] = field(default_factory=list)
    # Ambiguous columns, each with advice for the user. No row is ranked while there are any.
    doubts: dict[int, str] = field(default_factory=dict)
    # Any other reason why no row can rank.
    unranked: str = ""

    def release(self, place: int) -> None:
        """Removes all of a column's roles."""
        for single in ("time", "error", "time_unit", "device", "stale", "name"):
            if getattr(self, single) == place:
                setattr(self, single, None)
        for several in (self.statuses, self.must_pass, self.remarks, self.files, self.counters, self.maybe_problem):
            several[:] = [other for other in several if other != place]
        self.params = {name: other for name, other in self.params.items() if other != place}
        self.workload = {name: other for name, other in self.workload.items() if other != place}
        self.metrics = {name: metric for name, metric in self.metrics.items() if metric[0] != place}
        self.key = [] if self.key[:1] == [place] else self.key
        self.flags.pop(place, None)
        self.doubts.pop(place, None)

    def add_flag(self, place: int, flag: Flag) -> None:
        self.statuses.append(place)
        self.flags[place] = flag

    def named_places(self) -> dict[str, int]:
        """Maps the displayed name of each parameter, workload key and metric to its column."""
        return {name: place for name, (place, _) in self.metrics.items()} | self.workload | self.params

    def unused(self, name: str) -> str:
        while name in self.params or name in self.metrics or name in self.workload or name == "time_s":
            name += "_"
        return name

    def listed(self, header: Header) -> dict[str, str]:
        """Each column's role in a word, for the user."""
        places: dict[str, list[int | None]] = {
            "ignore": list(range(len(header.names))),
            "file": [*self.files],
            "name": [self.name],
            "device": [self.device],
            "error": [self.error, *self.remarks],
            "status": [*self.statuses],
            **{word: [place for place, flag in self.flags.items() if flag == word] for word in ("passed", "failed")},
            "metric": [place for place, _ in self.metrics.values()],
            "time": [self.time, self.time_unit],
            "objective": [place for name, (place, _) in self.metrics.items() if name == self.objective],
            "parameter": [*self.params.values()],
            "workload": [*self.workload.values()],
            "unclear": [*self.doubts],
        }
        words = {place: word for word, some in places.items() for place in some}
        return {name: words[place] for place, name in enumerate(header.names) if name}
