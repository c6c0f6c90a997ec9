"""hyperfine's JSON and CSV exports. Times are always in seconds."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.headers import Header, fold
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import FileReader, Probe
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.problems import split_problems
from tuitune.formats.tables.roles import Roles
from tuitune.model.candidate import Params, RunState, Status
from tuitune.model.events import Described
from tuitune.model.imported import Imported, ReaderUpdate

METRICS = {
    "median": "time_median_s",
    "min": "time_min_s",
    "max": "time_max_s",
    "stddev": "time_std_s",
    "user": "user_s",
    "system": "system_s",
}


class HyperfineReader(JsonReader):
    source = "hyperfine"
    time_names = ("mean",)
    results_keys = ("results",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        # T4 has results too, and its parameters may have any name.
        return probe.path if probe.has_keys("results", "command", "mean") and not probe.has_keys("invalidity") else None

    def read_on(self) -> Iterator[ReaderUpdate]:
        """Holds the rows back until all are read, since only then can a parameter be recognised as a problem size."""
        self._rows: list[Imported] = []
        yield from super().read_on()
        names = list(dict.fromkeys(name for row in self._rows for name in row.params))
        sample = [[str(row.params.get(name, "")) for row in self._rows] for name in names]
        sample.append([str(row.time_s if row.status is Status.OK else "") for row in self._rows])
        roles = Roles(len(names), 1.0, {name: place for place, name in enumerate(names)})
        stated = {*map(fold, self.options.workload_columns)}
        settled = {"command", *stated, *(fold(name) for name, _ in self.options.roles)}
        roles.maybe_problem = [place for name, place in roles.params.items() if fold(name) not in settled]
        roles.workload = {name: roles.params.pop(name) for name in names if fold(name) in stated}
        split_problems(roles, sample)
        yield Described(name=self.name, unranked=" ".join(dict.fromkeys(roles.doubts.values())))
        for row in self._rows:
            row.workload = {name: values.scalar(row.params.pop(name)) for name in roles.workload if name in row.params}
            yield row
        self._rows = []

    def convert(self, result: Any, record: str) -> Iterable[ReaderUpdate]:
        given = result.get("parameters") or {"parameter": result.get("parameter")}
        params: Params = {name: values.typed(str(value)) for name, value in given.items() if value is not None}
        # Several commands can have the same parameter values, so the command is a parameter too.
        row = Imported(params | {"command": values.text(result["command"])}, Status.OK, record=record)
        codes, row.time_s = result.get("exit_codes") or [], values.number(result["mean"])
        if row.time_s is None:
            raise ValueError(f"the mean {result['mean']!r:.40} is not a number")
        if bad := [code for code in codes if values.number(code) != 0]:
            ending = "was killed by a signal" if bad[0] is None else f"exited with status {bad[0]}"
            row.status = Status.RUN_ERROR
            row.error = values.failure("benchmark", f"{ending} in {len(bad)} of {len(codes)} runs")
        else:
            row.samples_s = values.samples(result.get("times"))
            row.metrics = values.numbers({ours: result.get(name) for name, ours in METRICS.items()})
            row.metrics |= values.numbers(
                {"memory_bytes": max(values.samples(result.get("memory_usage_byte")), default=None)}
            )
        self._rows.append(row)
        return ()

    def state(self) -> RunState:
        # hyperfine rewrites the whole file after each command, so a complete file does not mean that the run ended.
        return FileReader.state(self)


class HyperfineTableReader(CsvReader):
    source = "hyperfine"
    notice = "hyperfine's CSV has no exit codes. If it ran with --ignore-failure, read its --export-json instead."

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if probe.has_columns("command", "mean", "stddev", "user", "system") else None

    def roles_of(self, header: Header, sample: list[list[str]]) -> Roles:
        places = {name: place for place, name in enumerate(header.folded)}
        roles = Roles(places["mean"], 1.0)
        for name, place in places.items():
            if name.startswith("parameter_"):
                roles.params[header.names[place][len("parameter_") :]] = place
        roles.maybe_problem = list(roles.params.values())
        roles.params["command"] = places["command"]
        roles.metrics = {ours: (places[name], 1.0) for name, ours in METRICS.items() if name in places}
        return roles
