"""A run as numpy columns. The runner and every viewer hold one."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tuitune.model import events
from tuitune.model.candidate import (
    STATUS_CODE,
    STATUSES,
    Candidate,
    Failure,
    Params,
    Status,
    Value,
    Workload,
)
from tuitune.model.columns import MISSING, Coded, Floats, Mask, Rows, grown
from tuitune.model.facts import Facts, ProfileTaken
from tuitune.model.objective import Objective

# Each plain column's type, and its value in a new row.
PLAIN_COLUMNS: dict[str, tuple[type, float]] = {
    "status": (np.int8, STATUS_CODE[Status.QUEUED]),
    "workload": (np.int32, 0),
    "attempt": (np.int32, 1),
    "duplicate_of": (np.int32, MISSING),
    "time_s": (np.float64, np.nan),
    "spread": (np.float32, np.nan),
    "stale": (np.bool_, False),
    "cached": (np.bool_, False),
    "checked": (np.bool_, False),
    "reported_time": (np.bool_, False),
    "baseline": (np.bool_, False),
    "forced": (np.bool_, False),
    "manual": (np.bool_, False),
    # How the row's earlier results ended: see `tally.Before`.
    "before": (np.int8, 0),
    "key": (np.uint64, 0),
    "measurement": (np.int32, 0),
    # Where the journal holds the row's latest result.
    "offset": (np.int64, MISSING),
}
FIRST_CAPACITY = 256


class Table:
    """Row `n` is candidate `n`. Arrays are longer than the table: `column` trims them."""

    status: NDArray[np.int8]
    workload: NDArray[np.int32]
    attempt: NDArray[np.int32]
    duplicate_of: NDArray[np.int32]
    time_s: Floats
    spread: NDArray[np.float32]
    stale: Mask
    cached: Mask
    checked: Mask
    reported_time: Mask
    baseline: Mask
    forced: Mask
    manual: Mask
    before: NDArray[np.int8]
    key: NDArray[np.uint64]
    measurement: NDArray[np.int32]
    offset: NDArray[np.int64]

    def __init__(self) -> None:
        self.size = 0
        self.capacity = FIRST_CAPACITY
        # Rises with every change, so that a viewer knows when to look again.
        self.version = 0
        self.facts = Facts()
        # The current time, on the clock that the run's events use.
        self.now: Callable[[], float] = time.time
        for name, (dtype, fill) in PLAIN_COLUMNS.items():
            setattr(self, name, np.full(self.capacity, fill, dtype))
        self.params: dict[str, Coded[Value]] = {}
        self.metrics: dict[str, Floats] = {}
        self.errors: Coded[Failure] = Coded(self.capacity)
        self.devices: Coded[str] = Coded(self.capacity)
        # Only other tools' rows have these.
        self.names: Coded[str] = Coded(self.capacity)
        self.made_from: Coded[events.MadeFrom] = Coded(self.capacity)
        self.outputs: Coded[events.Outputs] = Coded(self.capacity)
        # Journal offsets of the results that later ones replaced, by row.
        self.earlier_offsets: dict[int, list[int]] = {}
        # For another tool's rows that repeat a configuration. By objective: their median, or NaN if a repeat failed.
        self.medians: dict[str, Floats] = {}

    # Reading

    def __len__(self) -> int:
        return self.size

    @property
    def workloads(self) -> list[Workload]:
        return self.facts.about.workloads

    @property
    def ranked_by(self) -> Objective:
        return Objective(self.facts.about.objective, self.facts.about.direction)

    @property
    def heading_of_names(self) -> str:
        """What the rows' names are called in filters and exports. A run that has a `name` of its own keeps it."""
        taken = {name.casefold() for name in chain(self.params, self.metrics, *self.workloads)}
        return "row.name" if "name" in taken else "name"

    def column(self, name: str) -> NDArray[Any]:
        column: NDArray[Any] = getattr(self, name)
        return column[: self.size]

    def status_of(self, row: int) -> Status:
        return STATUSES[int(self.status[row])]

    def having(self, statuses: Iterable[Status]) -> Mask:
        mask = np.zeros(self.size, np.bool_)
        for status in statuses:
            mask |= self.status[: self.size] == STATUS_CODE[status]
        return mask

    def counts(self) -> dict[Status, int]:
        column = self.status[: self.size]
        return {status: int(np.count_nonzero(column == code)) for status, code in STATUS_CODE.items()}

    def numbers(self, name: str) -> Floats:
        """The time or a metric for every row; NaN where a row has none."""
        if name == "time_s":
            return self.time_s[: self.size]
        return self.metrics[name][: self.size] if name in self.metrics else np.full(self.size, np.nan)

    def objective(self) -> Floats:
        """Every row's value of the objective: that of its configuration, if several rows measured it."""
        values = self.numbers(self.facts.about.objective)
        if (medians := self.medians.get(self.facts.about.objective)) is None:
            return values
        return medians if len(medians) == len(values) else np.concatenate([medians, values[len(medians) :]])

    def rows_of(self, workload: int) -> Rows:
        return np.flatnonzero(self.workload[: self.size] == workload)

    def ranked_among(self, rows: Rows) -> Rows:
        """Those of `rows` that are `ranked`, found without a pass over the whole table."""
        if self.facts.about.unranked:
            return rows[:0]
        sound = (self.status[rows] == STATUS_CODE[Status.OK]) & ~self.stale[rows]
        ranked: Rows = rows[sound & np.isfinite(self.objective()[rows])]
        return ranked

    def is_ranked(self, row: int) -> bool:
        return bool(len(self.ranked_among(np.array([row]))))

    def ranked(self) -> Mask:
        """The rows that can be compared: sound, current, and with the objective's value."""
        if self.facts.about.unranked:
            return np.zeros(self.size, np.bool_)
        return self.having([Status.OK]) & ~self.stale[: self.size] & np.isfinite(self.objective())

    def loss(self) -> Floats:
        """The objective, turned so that lower is better. NaN for a row that does not rank."""
        return np.where(self.ranked(), self.ranked_by.loss(self.objective()), np.nan)

    def params_of(self, row: int) -> Params:
        return {name: value for name, column in self.params.items() if (value := column[row]) is not None}

    def metrics_of(self, row: int) -> dict[str, float]:
        values = ((name, float(column[row])) for name, column in self.metrics.items())
        return {name: value for name, value in values if math.isfinite(value)}

    def profiles_of(self, row: int) -> dict[str, ProfileTaken]:
        """The profiles of the row's latest result, by profiler."""
        taken = self.facts.profiles.get(row, {}) if self.status[row] == STATUS_CODE[Status.OK] else {}
        return {name: each for name, each in taken.items() if each.measurement == self.measurement[row]}

    def is_profiled_in_depth(self, row: int) -> bool:
        return any(taken.in_depth for taken in self.profiles_of(row).values())

    def original_of(self, row: int) -> int:
        """The row that was measured for this one: itself, unless it is a duplicate."""
        return row if self.duplicate_of[row] == MISSING else int(self.duplicate_of[row])

    def offsets_of(self, row: int) -> list[int]:
        """Where the journal holds each of the row's results, the oldest first."""
        return [] if self.offset[row] == MISSING else [*self.earlier_offsets.get(row, ()), int(self.offset[row])]

    def baseline_of(self, workload: int) -> int | None:
        found = self.baseline[: self.size] & (self.workload[: self.size] == workload)
        return int(found.argmax()) if found.any() else None

    def candidate(self, row: int) -> Candidate:
        error, time_s = self.errors[row], float(self.time_s[row])
        return Candidate(
            id=row,
            name=self.names[row],
            workload=self.workloads[int(self.workload[row])],
            params=self.params_of(row),
            status=self.status_of(row),
            attempt=int(self.attempt[row]),
            duplicate_of=None if self.duplicate_of[row] == MISSING else int(self.duplicate_of[row]),
            cached=bool(self.cached[row]),
            stale=bool(self.stale[row]),
            checked=bool(self.checked[row]),
            baseline=bool(self.baseline[row]),
            device=self.devices[row],
            time_s=time_s if math.isfinite(time_s) else None,
            metrics=self.metrics_of(row),
            error=msgspec.structs.asdict(error) if error else None,
        )

    # Writing

    def add_rows(self, count: int) -> int:
        """Appends queued rows, and returns the first."""
        first, self.size = self.size, self.size + count
        if self.size > self.capacity:
            for _ in self.grow(max(self.size, self.capacity * 3 // 2)):
                pass
        return first

    def grow(self, capacity: int) -> Iterator[None]:
        """Yields after each column: with a million rows, all at once would hold up a key press."""
        for name, (_, fill) in PLAIN_COLUMNS.items():
            setattr(self, name, grown(getattr(self, name), capacity, fill))
            yield
        for name, numbers in self.metrics.items():
            self.metrics[name] = grown(numbers, capacity, np.nan)
            yield
        for column in self.coded_columns():
            column.codes = grown(column.codes, capacity, MISSING)
            yield
        self.capacity = capacity

    def coded_columns(self) -> list[Coded[Any]]:
        return [*self.params.values(), self.errors, self.devices, self.names, self.made_from, self.outputs]

    def param_column(self, name: str) -> Coded[Value]:
        if name not in self.params:
            self.params[name] = Coded(self.capacity)
        return self.params[name]

    def metric_column(self, name: str) -> Floats:
        if name not in self.metrics:
            self.metrics[name] = np.full(self.capacity, np.nan)
        return self.metrics[name]

    def show_profiles(self, row: int, keep: Collection[str] = ()) -> None:
        """Copies the row's profile metrics into their columns. Of two profilers with one metric, the first counts."""
        for taken in reversed(self.profiles_of(row).values()):
            for name, value in taken.metrics.items():
                if name not in keep:
                    self.metric_column(name)[row] = value

    def clear_metrics(self, rows: int | list[int]) -> None:
        for column in self.metrics.values():
            column[rows] = np.nan
