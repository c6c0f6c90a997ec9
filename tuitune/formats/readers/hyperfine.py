"""hyperfine's JSON and CSV exports. Times are always in seconds."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.headers import Header
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import FileReader, Probe
from tuitune.formats.tables.csv_reader import CsvReader
from tuitune.formats.tables.roles import Roles
from tuitune.model.candidate import Params, RunState, Status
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
    results_keys = ("results",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        # T4 has results too, and its parameters may have any name.
        return probe.path if probe.has_keys("results", "command", "mean") and not probe.has_keys("invalidity") else None

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        given = result.get("parameters") or {"parameter": result.get("parameter")}
        params: Params = {name: values.typed(str(value)) for name, value in given.items() if value is not None}
        # Several commands can share their parameters' values, so the command is one too.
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
        yield row

    def state(self) -> RunState:
        # The file is whole after each command, so its end says nothing of the run's.
        return FileReader.state(self)


class HyperfineTableReader(CsvReader):
    source = "hyperfine"
    notice = "hyperfine's CSV has no exit codes: a failed command looks like a fast one."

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
