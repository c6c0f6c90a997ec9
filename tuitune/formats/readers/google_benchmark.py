"""Google Benchmark's JSON, which `iree-benchmark-module` writes too. Repetitions make one row."""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.model.candidate import Params, Status
from tuitune.model.events import Environment
from tuitune.model.imported import Imported, Progressed, ReaderUpdate

_OLD_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)", re.DOTALL)
_SETTINGS = re.compile(r"(real|process|manual)_time|(min_time|min_warmup_time|iterations|repeats):.*")
_NOT_METRICS = frozenset(
    {"family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"}
    | {"iterations", "real_time", "cpu_time", "name", "run_name", "label"}
)


@dataclass(eq=False)
class _Benchmark:
    name: str
    repetitions: list[dict[str, Any]] = field(default_factory=list)
    aggregates: dict[str, dict[str, Any]] = field(default_factory=dict)
    records: list[str] = field(default_factory=list)


class GoogleBenchmarkReader(JsonReader):
    source = "google_benchmark"
    results_keys = ("benchmarks",)
    appended = True

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        is_report = probe.has_keys("context", "num_cpus") or probe.has_keys("benchmarks", "real_time", "cpu_time")
        return probe.path if is_report else None

    def start(self) -> None:
        super().start()
        self._benchmarks: dict[str, _Benchmark] = {}
        # Those with entries that their rows do not have yet, and the one that is still being written.
        self._changed: dict[_Benchmark, None] = {}
        self._last: _Benchmark | None = None

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        context = members.get("context") or {}
        yield Environment(values.facts({name: value for name, value in context.items() if name != "caches"}))

    def convert(self, result: Any, record: str) -> Iterable[ReaderUpdate]:
        name, aggregate = result.get("run_name") or result["name"], result.get("aggregate_name")
        if "run_type" not in result and (old := _OLD_AGGREGATE.fullmatch(name)):
            name, aggregate = old.groups()
        if aggregate in ("BigO", "RMS"):
            return ()
        # Two benchmarks may share a name.
        key = f"{name} {result.get('family_index')} {result.get('per_family_instance_index')}"
        benchmark = self._benchmarks.setdefault(key, _Benchmark(name))
        benchmark.records.append(record)
        if aggregate:
            benchmark.aggregates[aggregate] = result
        else:
            benchmark.repetitions.append(result)
        self._changed[benchmark], self._last = None, benchmark
        return ()

    def read_on(self) -> Iterator[ReaderUpdate]:
        for update in super().read_on():
            if isinstance(update, Progressed):
                ready = [
                    one for one in self._changed if one is not self._last or self.stream.closed or _is_complete(one)
                ]
                for benchmark in ready:
                    del self._changed[benchmark]
                    yield _row(benchmark)
            yield update


def _row(benchmark: _Benchmark) -> Imported:
    entries = [*benchmark.repetitions, *benchmark.aggregates.values()]
    row = Imported(_params_of(benchmark.name), Status.OK, key=str(id(benchmark)))
    row.record = ",\n".join(benchmark.records)
    if failed := next((entry for entry in entries if entry.get("error_occurred")), None):
        row.status, row.error = Status.RUN_ERROR, values.failure("benchmark", failed.get("error_message", ""))
    elif skipped := next((entry for entry in entries if entry.get("skipped")), None):
        row.status, row.error = Status.SKIPPED, values.failure("benchmark", skipped.get("skip_message", ""))
    else:
        row.samples_s = [time_s for entry in benchmark.repetitions if (time_s := _seconds(entry, "real_time"))]
        summary = benchmark.aggregates.get("mean") or benchmark.aggregates.get("median")
        figures = [_figures(entry) for entry in ([summary] if summary else benchmark.repetitions)]
        for name in figures[0] if figures else ():
            row.metrics[name] = statistics.fmean(one[name] for one in figures if name in one)
        row.time_s = row.metrics.pop("time_s", None) or (statistics.fmean(row.samples_s) if row.samples_s else None)
    return row


def _figures(entry: dict[str, Any]) -> dict[str, float]:
    times = {"time_s": _seconds(entry, "real_time"), "cpu_time_s": _seconds(entry, "cpu_time")}
    return values.numbers(entry, but=_NOT_METRICS) | values.numbers(times)


def _seconds(entry: dict[str, Any], name: str) -> float | None:
    return values.seconds(entry.get(name), values.known_unit(entry.get("time_unit", "ns")))


def _is_complete(benchmark: _Benchmark) -> bool:
    """The mean of some of the repetitions would be a wrong number. Their aggregates come last."""
    if "mean" in benchmark.aggregates:
        return True
    return bool(benchmark.repetitions) and benchmark.repetitions[0].get("repetitions") in (0, 1)


def _params_of(name: str) -> Params:
    """BM_copy/8/stride:2/real_time is the benchmark BM_copy with arg1=8 and stride=2."""
    family, *parts = values.text(name).split("/")
    params: Params = {"benchmark": family}
    for place, part in enumerate(parts, 1):
        label, colon, value = part.partition(":")
        if not _SETTINGS.fullmatch(part):
            is_named = bool(colon) and label.isidentifier() and label not in params and not value.startswith(":")
            params[label if is_named else f"arg{place}"] = values.typed(value if is_named else part)
    return params
