"""T4, the auto-tuning community's results format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.exports.to_t4 import INVALIDITY, NOT_MEASURED
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.formats.readers.kernel_tuner import FAILED_TIME_MS, FAILURES, direction_notice, direction_of
from tuitune.model.candidate import UNDER_WAY, Status
from tuitune.model.events import Described
from tuitune.model.imported import Imported, ReaderUpdate

STATUS_OF = {word: status for status, word in INVALIDITY.items()} | {NOT_MEASURED: Status.SKIPPED}


class T4Reader(JsonReader):
    source = "t4"
    results_keys = ("results",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        is_t4 = probe.has_keys("results", "configuration", "invalidity") or probe.has_keys("results", "timeunit")
        # The schema itself has the same keys.
        return probe.path if is_t4 and not probe.has_keys("properties", "required") else None

    def start(self) -> None:
        super().start()
        self._objective: str | None = None

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        self._metadata = members.get("metadata") or {}
        self._per_second = values.known_unit(self._metadata.get("timeunit") or "ms")
        # Only our own export has a direction, and there a number in quotes is text.
        self._read_value = values.scalar if "direction" in self._metadata else values.parameter
        yield Described(name=self.name.removesuffix(".t4"))

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        if self._objective is None:
            self._objective = values.text((result.get("objectives") or ["time"])[0])
            yield from self._rank_by(self._objective)
        measurements = {entry["name"]: entry for entry in result.get("measurements") or []}
        measured = {name: entry.get("value") for name, entry in measurements.items()}
        row = Imported(values.flat(result["configuration"], self._read_value), Status.OK, record=record)
        row.workload = values.workload(result.get("workload") or {}, self._read_value)
        invalidity, mark = result["invalidity"], measured.get(self._objective)
        is_named = isinstance(mark, str) and values.number(mark) is None
        row.status = STATUS_OF.get(invalidity, Status.RUN_ERROR)
        if row.status is not Status.OK:
            reason = result.get("error") or (is_named and mark) or f"invalidity: {invalidity}"
            row.error = values.failure(values.stage_of(row.status), reason)
            if row.status is Status.SKIPPED and result.get("status") in UNDER_WAY | {Status.CANCELLED}:
                row.status, row.error = Status(result["status"]), None
        elif is_named or (values.number(mark) or 0) >= FAILED_TIME_MS:
            failure = (Status.RUN_ERROR, values.failure("benchmark", f"{self._objective}: {mark}"))
            row.status, row.error = FAILURES.get(str(mark), failure)
        else:
            self._fill(row, result["times"].get("runtimes"), measurements.get("time"))
            row.metrics = values.numbers(measured, but=["time"])
        yield row

    def _rank_by(self, objective: str) -> Iterator[ReaderUpdate]:
        objective = "time_s" if objective == "time" else objective
        if (direction := self._metadata.get("direction")) not in ("min", "max"):
            direction = direction_of(objective)
            yield direction_notice(objective)
        yield Described(name=self.name.removesuffix(".t4"), objective=objective, direction=direction)

    def _fill(self, row: Imported, runtimes: object, time: dict[str, Any] | None) -> None:
        row.samples_s = values.samples(runtimes, self._per_second)
        if time is not None:
            row.time_s = values.seconds(
                time.get("value"), values.known_unit(time["unit"]) if time.get("unit") else self._per_second
            )
        elif row.samples_s and self._objective == "time":
            row.time_s = sum(row.samples_s) / len(row.samples_s)
        # Some public files have samples on another scale than their time.
        if row.time_s and row.samples_s and not min(row.samples_s) / 2 <= row.time_s <= max(row.samples_s) * 2:
            row.samples_s = []
