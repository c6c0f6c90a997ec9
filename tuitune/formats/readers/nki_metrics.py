"""nki-autotune's cache: a `perf_metrics.json` for each kernel and shapes, all of them one run."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.files import Stamp, Tail, describe_problem, end_of, stamps_of
from tuitune.formats.json_stream import JsonStream
from tuitune.formats.reader import READ_ERRORS, Probe, Reader, ReadOptions, state_without_end
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import UNDER_WAY, Failure, Params, RunState, Status
from tuitune.model.errors import InputError
from tuitune.model.events import Noticed
from tuitune.model.imported import Imported, Progressed, ReaderUpdate, Restarted
from tuitune.model.notices import NoticeKind

COMPILER_LOG = "log-neuron-cc.txt"
LOG_EXCERPT_BYTES = 4096
TIMES = {
    "mean_ms": "time_mean_s",
    "max_ms": "time_max_s",
    "std_dev_ms": "time_std_s",
    "p50_ms": "time_median_s",
    "p99_ms": "time_p99_s",
}
STATUS_OF_STAGE = {"compile": Status.COMPILE_ERROR, "check": Status.WRONG}
_NOT_METRICS = {*TIMES, "min_ms", "total_time_s", "iterations", "warmup_iterations"}
_SHAPES = re.compile(r"\d+(x\d+)*(_\d+(x\d+)*)*")


def metrics_of(result: dict[str, Any]) -> dict[str, float]:
    times = {ours: values.seconds(result.get(name), MS_PER_S) for name, ours in TIMES.items()}
    return values.numbers(times) | values.numbers(result, but=_NOT_METRICS)


def ending_of(stage: str, message: object, logs: list[Path]) -> tuple[Status, Failure]:
    error = values.failure(stage, message)
    status = (
        Status.TIMEOUT if error.summary.startswith("TimeoutError") else STATUS_OF_STAGE.get(stage, Status.RUN_ERROR)
    )
    if log := next(filter(None, (end_of(log, LOG_EXCERPT_BYTES).strip() for log in logs)), None):
        error = Failure(stage, error.summary, f"{error.trace or error.summary}\n\nThe end of {COMPILER_LOG}:\n{log}")
    return status, error


class NkiMetricsReader(Reader):
    source = "nki-autotune"
    time_names = ("min_ms",)

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        has_rows = probe.has_keys("results", "input_tensor_shapes", "compiler_flags")
        if not (has_rows or probe.has_keys("metadata", "error_types") or probe.has_keys("num_error_results")):
            return None
        # <root>/<kernel>/<shapes>/perf_metrics.json
        in_cache = _SHAPES.fullmatch(probe.path.parent.name) and probe.path.name.startswith("perf_metrics.json")
        return probe.path.parent.parent.parent if in_cache else probe.path

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        self._stamps: dict[Path, Stamp] = {}
        self._rows: dict[Path, list[Imported]] = {}
        self._problems: dict[Path, str] = {}
        self._unfinished = False

    def read(self) -> Iterator[ReaderUpdate]:
        # If every file is gone, `Stamp.of` raises the error that says so.
        stamps = stamps_of(list(self.files)) or {self.files[0]: Stamp.of(self.files[0])}
        if stamps != self._stamps:
            self._rows = {file: rows for file, rows in self._rows.items() if file in stamps}
            self._problems = {file: text for file, text in self._problems.items() if file in stamps}
            for count, file in enumerate(stamps):
                self.progress = count / len(stamps)
                if stamps[file] != self._stamps.get(file):
                    yield from self._read_file(file)
            self._stamps = stamps
            if self._rows:
                yield from self._all_rows()
        if not self._rows:
            raise InputError("\n".join(self._problems.values()))

    def state(self) -> RunState:
        return state_without_end(self._stamps.values()) if self._unfinished else "finished"

    def _read_file(self, file: Path) -> Iterator[ReaderUpdate]:
        """Reads one file's rows. If it cannot be read, its earlier rows are kept."""
        stream, rows = JsonStream(Tail(file), ["results"]), []
        try:
            for items in stream.batches():
                rows += [_row(file, result, record) for result, record in items]
                yield Progressed()
            stream.require_closed()
        except OSError as error:
            self._problems[file] = describe_problem(file, error)
        except READ_ERRORS as error:
            self._problems[file] = self.explain(error, file)
        else:
            # The file is sorted by measured time, so its order changes on each rewrite. The index is stable.
            self._rows[file] = sorted(rows, key=lambda row: row.metrics.get("index", 0))
            self._problems.pop(file, None)

    def _all_rows(self) -> Iterator[ReaderUpdate]:
        yield Restarted()
        for file, problem in self._problems.items():
            yield Noticed(values.text(file), values.text(problem), NoticeKind.DAMAGE)
        rows = [row for file in self._stamps for row in self._rows.get(file, ())]
        self._unfinished = any(row.status in UNDER_WAY for row in rows)
        yield from rows


def _row(file: Path, result: dict[str, Any], record: str) -> Imported:
    row = Imported(_params_of(result), Status.OK, record=record)
    shapes = result["input_tensor_shapes"]
    shapes = shapes.values() if isinstance(shapes, dict) else shapes
    kernel = result.get("kernel")
    row.workload = {
        "kernel": values.text(kernel[-1] if isinstance(kernel, list) else kernel or file.absolute().parent.parent.name),
        "shapes": values.text("_".join("x".join(map(str, shape)) for shape in shapes)),
    }
    if data_type := result.get("data_type"):
        row.workload["data_type"] = values.text(re.sub(r"<class '(?:\w+\.)*(\w+)'>", r"\1", str(data_type)))
    # `cache_dir` is a path on the host that ran it.
    row.name = Path(result.get("cache_dir") or "").name or f"id{result.get('index')}"
    row.folder = file.parent / row.name
    row.files = [row.folder]
    row.time_s = values.seconds(result.get("min_ms"), MS_PER_S)
    checks = [values.flag(result[key]) for key in ("postprocessing_result", "correctness_result") if key in result]
    row.metrics = values.numbers({"index": result.get("index")})
    if "error" in result or False in checks:
        # Each stage adds its fields to the record, so the first missing fields show which stage failed.
        reached = {"profile": any(checks), "check": "min_ms" in result, "benchmark": result.get("neff")}
        stage = next((stage for stage, was_reached in reached.items() if was_reached), "compile")
        logs = [row.files[0] / COMPILER_LOG] if stage == "compile" else []
        row.status, row.error = ending_of(stage, result.get("error", "the output is not correct"), logs)
    elif row.time_s is None:
        row.status = Status.COMPILED if result.get("neff") else Status.QUEUED
    else:
        row.metrics |= metrics_of(result)
    return row


def _params_of(result: dict[str, Any]) -> Params:
    given = result.get("kernel_kwargs") or result.get("scalar_kwargs") or {}
    # Values that JSON could not encode were stored as their Python text, and stay text here.
    params = values.flat(given if isinstance(given, dict) else {"kwargs": given})
    short = {name.removeprefix("config."): value for name, value in params.items()}
    params = short if len(short) == len(params) else params
    return params | values.flat({"compiler_flags": result.get("compiler_flags") or None})
