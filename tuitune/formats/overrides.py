"""Applies `--objective`, `--workload-column` and `--column` to formats whose readers do not apply them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import msgspec

from tuitune.formats import values
from tuitune.formats.headers import fold
from tuitune.formats.reader import Reader
from tuitune.model.candidate import Failure, Scalar, Status, Value
from tuitune.model.errors import suggest
from tuitune.model.events import Described, Noticed
from tuitune.model.imported import Imported, Progressed, ReaderUpdate, Restarted
from tuitune.model.objective import ask_for_direction, certain_direction, split_objective


class Overrides:
    """Rewrites one reader's updates. The run is unranked while no row has a column that the user named."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        options = reader.options
        self._roles: dict[str, tuple[str, str]] = {fold(name): (name, "workload") for name in options.workload_columns}
        self._roles |= {fold(name): (name, role) for name, role in options.roles}
        self._checks = {folded: name for folded, (name, role) in self._roles.items() if role == "passed"}
        self._start()

    def _start(self) -> None:
        self._stated = Described(name=self._reader.name)
        self._sent: Described | None = None
        # The names seen so far, in order: every field of the file, and the metrics after the user's roles are applied.
        self._names: dict[str, None] = {}
        self._metrics: dict[str, None] = {}

    def apply(self, updates: Iterable[ReaderUpdate]) -> Iterator[ReaderUpdate]:
        for update in updates:
            if isinstance(update, Imported):
                known, row = len(self._metrics), self._row(update)
                # A new metric may be the objective, and the repeats' medians need its name before they get its rows.
                if len(self._metrics) > known and self._reader.options.objective:
                    yield from self._describe()
                yield row
                continue
            if isinstance(update, Described):
                self._stated = update
            else:
                yield update
            if isinstance(update, Restarted):
                self._start()
            elif isinstance(update, Described | Progressed):
                yield from self._describe()
        yield from self._describe()

    def _row(self, row: Imported) -> Imported:
        fields: dict[str, Value | list[Scalar]] = {**row.metrics, **row.workload, **row.params}
        self._names |= dict.fromkeys(fields)
        if named := [name for name in fields if fold(name) in self._roles]:
            # Copy the row, because a reader may keep its rows to send them again.
            row = replace(row, params={**row.params}, workload={**row.workload}, metrics={**row.metrics})
            for name in named:
                _move(row, name, fields[name], self._roles[fold(name)][1])
        if row.status is Status.OK and (lacking := self._checks.keys() - map(fold, fields)):
            # As in a table, where an empty cell is no pass.
            failure = Failure("benchmark", f"{self._checks[min(lacking)]}: not given")
            row = replace(row, status=Status.RUN_ERROR, error=failure)
        self._metrics |= dict.fromkeys(["time_s", *row.metrics] if row.time_s else row.metrics)
        return row

    def _describe(self) -> Iterator[ReaderUpdate]:
        parameters = [name for name in self._stated.parameters if fold(name) not in self._roles]
        about = msgspec.structs.replace(self._stated, parameters=parameters)
        doubts = [about.unranked, *self._unusable_columns()]
        if written := self._reader.options.objective:
            doubts.append(self._rank_by(written, about))
        about.unranked = " ".join(filter(None, doubts))
        if about != self._sent:
            self._sent = about
            yield about
            yield Noticed("time column", self._unused_time_column())

    def _unusable_columns(self) -> Iterator[str]:
        known = set(map(fold, self._names))
        for folded, (name, role) in self._roles.items():
            if role in ("file", "error"):
                yield f"--column {name}={role} cannot apply to {self._reader.source}'s results. Leave it out."
            elif known and folded not in known:
                flag = "--workload-column" if role == "workload" else "--column"
                yield f"No row has the '{name}' that {flag} names. {suggest(name, self._names)}"

    def _rank_by(self, written: str, about: Described) -> str:
        """Sets the objective of `about`. Returns the reason why it cannot rank the rows, or ""."""
        asked, direction = split_objective(written)
        name = self._metric_named(asked)
        about.objective, about.direction = name or asked, direction or certain_direction(name or asked) or "min"
        if name is None and self._metrics:
            return f"No row has the metric '{asked}' that --objective names. {suggest(asked, self._metrics)}"
        return "" if direction or certain_direction(about.objective) else ask_for_direction(asked)

    def _metric_named(self, asked: str) -> str | None:
        """Finds a metric by tuitune's name for it or by the file's: hyperfine's `median` is `time_median_s`."""
        if asked in self._metrics:
            return asked
        by_folded = {fold(name): name for name in self._metrics}
        spellings = [fold(asked), f"{fold(asked)}_s", f"time_{fold(asked)}_s"]
        spellings += ["time_s"] if fold(asked) in self._reader.time_names else []
        return next((by_folded[name] for name in spellings if name in by_folded), None)

    def _unused_time_column(self) -> str:
        asked = self._reader.options.time_column
        if not asked or self._metric_named(asked.partition(":")[0]) == "time_s":
            return ""
        return (
            f"--time-column does not apply here, since {self._reader.source}'s format says which the time is. "
            "To rank by another figure, give --objective."
        )


def _move(row: Imported, name: str, value: Value | list[Scalar], role: str) -> None:
    was_metric = name not in row.params and name not in row.workload
    for place in (row.params, row.workload, row.metrics):
        place.pop(name, None)
    if was_metric and isinstance(value, float) and value.is_integer():
        value = int(value)
    if role == "workload":
        row.workload[name] = list(value) if isinstance(value, tuple) else value
    elif role == "parameter":
        row.params[name] = value if isinstance(value, tuple) else values.scalar(value)
    elif role == "metric":
        row.metrics |= values.numbers({name: value})
    elif role == "name":
        row.name = values.text(value)
    elif role in ("passed", "failed") and row.status is Status.OK and values.flag(value) != (role == "passed"):
        row.status, row.error = Status.RUN_ERROR, Failure("benchmark", f"{name}: {value}")
