"""T4, the auto-tuning community's results format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.exports.to_t4 import INVALIDITY, NOT_MEASURED
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.formats.readers.kernel_tuner import FAILED_TIME_MS, FAILURES, described
from tuitune.formats.tables.export_notes import SETTLE
from tuitune.model.candidate import UNDER_WAY, Direction, RunState, Status
from tuitune.model.events import Described
from tuitune.model.imported import Imported, ReaderUpdate
from tuitune.model.objective import certain_direction

STATUS_OF = {word: status for status, word in INVALIDITY.items()} | {NOT_MEASURED: Status.SKIPPED}


def stated_direction(exported: dict[str, Any], objective: str) -> Direction | None:
    """Returns the direction that a tuitune export states, or else the one that the objective's name implies.

    Release 0.1.0 wrote "min" even if the user had given no direction. Its exports have no `unranked` key.
    """
    if exported.get("direction") == "max":
        return "max"
    return "min" if exported.get("direction") == "min" and "unranked" in exported else certain_direction(objective)


class T4Reader(JsonReader):
    source = "t4"
    results_keys = ("results",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        is_t4 = probe.has_keys("results", "configuration", "invalidity") or probe.has_keys("results", "timeunit")
        # T4's JSON schema file has the same keys, and is not a run.
        return probe.path if is_t4 and not probe.has_keys("properties", "required") else None

    def start(self) -> None:
        super().start()
        self._objective: str | None = None

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        self._metadata = members.get("metadata") or {}
        self._per_second = values.known_unit(self._metadata.get("timeunit") or "ms")
        # Only tuitune's export has a direction. In that export, a quoted number really is text.
        self._read_value = values.scalar if "direction" in self._metadata else values.parameter
        self._read_parameter = values.exported if "direction" in self._metadata else values.parameter
        yield self._about(None)

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        if self._objective is None:
            objectives = result.get("objectives") or ["time"]
            self._objective = values.text(objectives[0] if isinstance(objectives, list) else objectives)
            yield self._about(objectives)
        measurements = {entry["name"]: entry for entry in result.get("measurements") or []}
        measured = {name: entry.get("value") for name, entry in measurements.items()}
        row = Imported(values.flat(result["configuration"], self._read_parameter), Status.OK, record=record)
        row.workload = values.workload(result.get("workload") or {}, self._read_value)
        row.name, row.stale = result.get("name"), bool(values.flag(result.get("stale")))
        invalidity, mark = result["invalidity"], measured.get(self._objective)
        is_named = isinstance(mark, str) and values.number(mark) is None
        row.status = STATUS_OF.get(invalidity, Status.RUN_ERROR)
        if row.status is not Status.OK:
            reason = result.get("error") or (is_named and mark) or f"invalidity: {invalidity}"
            row.error = values.failure(values.stage_of(row.status), reason)
            if row.status is Status.SKIPPED and result.get("status") in UNDER_WAY | {Status.CANCELLED}:
                row.status, row.error = Status(result["status"]), None
        elif values.flag(result.get("correctness")) is False:
            row.status, row.error = Status.WRONG, values.failure("check", "correctness: 0")
        elif is_named or abs(values.number(mark) or 0) >= FAILED_TIME_MS:
            failure = (Status.RUN_ERROR, values.failure("benchmark", f"{self._objective}: {mark}"))
            row.status, row.error = FAILURES.get(str(mark), failure)
        else:
            self._fill(row, result["times"].get("runtimes"), measurements.get("time"))
            row.metrics = values.numbers(measured, but=["time"])
        yield row

    def state(self) -> RunState:
        return "finished" if self._metadata.get("state", "finished") == "finished" else "interrupted"

    def _about(self, objectives: object) -> Described:
        direction = stated_direction(self._metadata, self._objective or "time")
        about = described(self.name.removesuffix(".t4"), objectives, self.options, direction)
        if reason := self._metadata.get("unranked"):
            about.unranked = SETTLE.format(values.text(reason))
        return about

    def _fill(self, row: Imported, runtimes: object, time: dict[str, Any] | None) -> None:
        row.samples_s = values.samples(runtimes, self._per_second)
        if time is not None:
            row.time_s = values.seconds(
                time.get("value"), values.known_unit(time["unit"]) if time.get("unit") else self._per_second
            )
        elif row.samples_s and self._objective == "time":
            row.time_s = sum(row.samples_s) / len(row.samples_s)
        # In some public files the samples are in a different unit from the time, so they are dropped.
        if row.time_s and row.samples_s and not min(row.samples_s) / 2 <= row.time_s <= max(row.samples_s) * 2:
            row.samples_s = []
