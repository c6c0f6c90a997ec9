"""Google Benchmark's JSON, which `iree-benchmark-module` writes too, and its CSV. Repetitions make one row."""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.formats.tables.folding import FoldingReader, Line
from tuitune.model.candidate import Status, Workload
from tuitune.model.events import Environment
from tuitune.model.imported import Imported, Progressed, ReaderUpdate

Entry = dict[str, Any]
_STATISTICS = ("mean", "median", "stddev", "cv")
# These aggregates are complexity fits over a whole family of benchmarks, and not results.
_COMPLEXITIES = ("BigO", "RMS")
_SETTINGS = re.compile(r"(real|process|manual)_time|(min_time|min_warmup_time|iterations|repeats):.*")
_NAMED_ARGUMENT = re.compile(r"([\w .-]+)(?:=|:(?!:))(.*)", re.DOTALL)
# Early releases abbreviate 8192 as 8k, and a name that a program registers may hold a shape.
_NUMBERS = re.compile(r"-?\d[\d.x_,e+]*([kKMG]i?)?B?")
_NOT_METRICS = frozenset(
    {"family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"}
    | {"iterations", "real_time", "cpu_time", "name", "run_name", "label", "error_message", "error_occurred"}
)


@dataclass(eq=False)
class _Benchmark:
    name: str
    repetitions: list[Entry] = field(default_factory=list)
    aggregates: dict[str, Entry] = field(default_factory=dict)
    records: list[str] = field(default_factory=list)


class _Benchmarks:
    """A report's entries, gathered by benchmark."""

    def __init__(self) -> None:
        # Two benchmarks may share a name, so the key has their indices too.
        self._by_key: dict[tuple[str, str], _Benchmark] = {}
        # The benchmarks whose rows are out of date, and the benchmark that is still being written.
        self._changed: dict[_Benchmark, None] = {}
        self._last: _Benchmark | None = None

    def take(self, entry: Entry, record: str) -> None:
        indices = f"{entry.get('family_index')} {entry.get('per_family_instance_index')}"
        name, aggregate = entry.get("run_name") or entry["name"], entry.get("aggregate_name")
        if "run_type" not in entry:
            name, aggregate = self._split_suffix(name, indices, entry)
        if aggregate in _COMPLEXITIES:
            return
        benchmark = self._by_key.setdefault((name, indices), _Benchmark(name))
        benchmark.records.append(record)
        if aggregate:
            benchmark.aggregates[aggregate] = entry
        else:
            benchmark.repetitions.append(entry)
        self._changed[benchmark], self._last = None, benchmark

    def _split_suffix(self, name: str, indices: str, entry: Entry) -> tuple[str, str | None]:
        """Returns a benchmark's name, and the aggregate that the entry is, if any.

        The CSV and early JSON mark an aggregate only by a suffix, which a benchmark's own name may have too.
        """
        base, _, suffix = name.rpartition("_")
        last, count = self._last, entry.get("iterations")
        if suffix in _COMPLEXITIES or (suffix in _STATISTICS and ("/" in base or (base, indices) in self._by_key)):
            return base, suffix
        if last is None:
            return name, None
        # All of a benchmark's aggregates have the same iteration count, and user-defined statistics come last.
        if name.startswith(f"{last.name}_") and last.aggregates.get("mean", {}).get("iterations", -1) == count:
            return last.name, name[len(last.name) + 1 :]
        counts = [one.get("iterations") for one in last.repetitions]
        if suffix in _STATISTICS and last.name == f"{base}_mean" and counts == [count]:
            # The report has only aggregates, so the previous entry was a mean and not a benchmark.
            self._by_key[base, indices] = self._by_key.pop((last.name, indices))
            last.name, last.aggregates["mean"] = base, last.repetitions.pop()
            return base, suffix
        return name, None

    def changed_rows(self, *, ended: bool) -> Iterator[Imported]:
        for benchmark in [one for one in self._changed if one is not self._last or ended or _is_complete(one)]:
            del self._changed[benchmark]
            yield _row(benchmark)


class GoogleBenchmarkReader(JsonReader):
    source = "google_benchmark"
    time_names = ("real_time",)
    results_keys = ("benchmarks",)
    appended = True

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        is_report = probe.has_keys("context", "num_cpus") or probe.has_keys("benchmarks", "real_time", "cpu_time")
        return probe.path if is_report else None

    def start(self) -> None:
        super().start()
        self._benchmarks = _Benchmarks()

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        context = members.get("context") or {}
        yield Environment(values.facts({name: value for name, value in context.items() if name != "caches"}))

    def convert(self, result: Any, record: str) -> Iterable[ReaderUpdate]:
        self._benchmarks.take(result, record)
        return ()

    def read_on(self) -> Iterator[ReaderUpdate]:
        for update in super().read_on():
            if isinstance(update, Progressed):
                yield from self._benchmarks.changed_rows(ended=self.stream.closed)
            yield update


class GoogleBenchmarkTableReader(FoldingReader):
    source = "google_benchmark"
    time_names = ("real_time",)
    columns = ("iterations", "real_time", "cpu_time")
    text_columns = ("name", "time_unit", "label", "error_occurred", "error_message")

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        has_own_unit = probe.has_columns("time_unit") or probe.has_columns("bytes_per_second", "items_per_second")
        return probe.path if has_own_unit and probe.has_columns("name", *cls.columns) else None

    def start(self) -> None:
        super().start()
        self._benchmarks = _Benchmarks()

    def candidates_of(self, lines: list[Line]) -> Iterator[Imported]:
        for cells, record in lines:
            entry: Entry = {name: cell for name, cell in cells.items() if cell}
            if values.flag(entry.get("error_occurred")) is False and "error_message" in entry:
                entry |= {"skipped": True, "skip_message": entry["error_message"]}
            # The program's own output can appear between the rows, and is skipped.
            if "name" in entry and ("error_occurred" in entry or values.number(entry.get("real_time")) is not None):
                self._benchmarks.take(entry, record)
        return self._benchmarks.changed_rows(ended=True)


def _row(benchmark: _Benchmark) -> Imported:
    entries = [*benchmark.repetitions, *benchmark.aggregates.values()]
    family, arguments = _parts_of(name := values.text(benchmark.name))
    row = Imported({"benchmark": family}, Status.OK, arguments, key=str(id(benchmark)), name=name)
    row.record = "\n".join(benchmark.records)
    if failed := next((entry for entry in entries if values.flag(entry.get("error_occurred"))), None):
        row.status, row.error = Status.RUN_ERROR, values.failure("benchmark", failed.get("error_message", ""))
    elif skipped := next((entry for entry in entries if values.flag(entry.get("skipped"))), None):
        row.status, row.error = Status.SKIPPED, values.failure("benchmark", skipped.get("skip_message", ""))
    else:
        row.samples_s = [time_s for entry in benchmark.repetitions if (time_s := _seconds(entry, "real_time"))]
        summary = benchmark.aggregates.get("mean") or benchmark.aggregates.get("median")
        figures = [_figures(entry) for entry in ([summary] if summary else benchmark.repetitions)]
        for metric in figures[0] if figures else ():
            row.metrics[metric] = statistics.fmean(one[metric] for one in figures if metric in one)
        row.time_s = row.metrics.pop("time_s", None) or (statistics.fmean(row.samples_s) if row.samples_s else None)
    return row


def _figures(entry: Entry) -> dict[str, float]:
    times = {"time_s": _seconds(entry, "real_time"), "cpu_time_s": _seconds(entry, "cpu_time")}
    return values.numbers(entry, but=_NOT_METRICS) | values.numbers(times)


def _seconds(entry: Entry, name: str) -> float | None:
    return values.seconds(entry.get(name), values.known_unit(entry.get("time_unit", "ns")))


def _is_complete(benchmark: _Benchmark) -> bool:
    """Whether all the repetitions have been read, since a mean of only some would be wrong. Aggregates come last."""
    if "mean" in benchmark.aggregates:
        return True
    return bool(benchmark.repetitions) and benchmark.repetitions[0].get("repetitions") in (0, 1)


def _parts_of(name: str) -> tuple[str, Workload]:
    """BM_copy/avx/8/stride:2/real_time is the benchmark BM_copy/avx on the problem arg1=8 stride=2."""
    family, *parts = name.split("/")
    arguments: Workload = {}
    for part in parts:
        if _SETTINGS.fullmatch(part):
            continue
        if (named := _NAMED_ARGUMENT.fullmatch(part)) and named[1] not in (*arguments, "benchmark"):
            arguments[named[1]] = values.typed(named[2])
        elif named or _NUMBERS.fullmatch(part):
            arguments[f"arg{len(arguments) + 1}"] = values.typed(part)
        else:
            family += f"/{part}"
    return family, arguments
