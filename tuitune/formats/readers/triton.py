"""Triton's autotune cache: one file for each kernel and tuning key."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import Failure, Status, Workload
from tuitune.model.events import Described
from tuitune.model.imported import Imported, ReaderUpdate

FAILURE = Failure("benchmark", "did not compile or ran out of resources; Triton keeps no reason")


class TritonReader(JsonReader):
    source = "triton"
    results_keys = ("configs_timings",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        return probe.path if probe.has_keys("configs_timings") else None

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        key = [values.typed(str(part)) for part in members.get("key") or []]
        self._workload: Workload = {"key": key} if key else {}
        yield Described(name=self.name.removesuffix(".autotune"))

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        config, timing = result
        params = values.flat(config.get("kwargs") or {})
        params |= values.flat({name: value for name, value in config.items() if name != "kwargs"})
        # The median, then the 20th and 80th percentiles, unless the user's own function timed it.
        figures = timing if isinstance(timing, list) else [timing]
        row = Imported(params, Status.OK, self._workload, values.seconds(figures[0], MS_PER_S), record=record)
        if row.time_s is None:
            row.status, row.error = Status.RUN_ERROR, FAILURE
        elif len(figures) == 3:
            low_s, high_s = (values.seconds(figure, MS_PER_S) for figure in figures[1:])
            row.metrics = values.numbers({"time_p20_s": low_s, "time_p80_s": high_s})
        yield row
