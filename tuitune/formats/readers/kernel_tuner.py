"""Kernel Tuner's cache file, of any version: open, killed or closed."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import Direction, Failure, Status
from tuitune.model.events import Described, Environment, Noticed
from tuitune.model.imported import Imported, ReaderUpdate
from tuitune.model.objective import Objective

# What versions up to 0.4.1 store for any failure.
FAILED_TIME_MS = 1e20
FAILURES = {
    "CompilationFailedConfig": (Status.COMPILE_ERROR, Failure("compile", "CompilationFailedConfig")),
    "RuntimeFailedConfig": (Status.RUN_ERROR, Failure("benchmark", "RuntimeFailedConfig")),
    # The configuration broke a restriction or a limit of the device, and was never built.
    "InvalidConfig": (Status.SKIPPED, Failure("compile", "InvalidConfig")),
}
_OVERHEADS_MS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")
_HIGHER_IS_BETTER = re.compile(r"fitness|score|flop|ops|throughput|bandwidth|/[sjw]$|per_s", re.IGNORECASE)


def direction_of(objective: str) -> Direction:
    """Neither a cache nor T4 stores the direction, so it follows from the name."""
    return "max" if _HIGHER_IS_BETTER.search(objective) else "min"


def direction_notice(objective: str) -> Noticed:
    better = "lower" if Objective(objective, direction_of(objective)).lower_is_better else "higher"
    notice = f"The file does not say which way '{objective}' is better. By its name, {better} ranks first."
    return Noticed("direction", "" if objective == "time_s" else notice)


class KernelTunerReader(JsonReader):
    source = "kernel_tuner"
    results_keys = ("cache",)
    appended = True

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        is_cache = probe.has_keys("tune_params_keys") or probe.has_keys("cache", "compile_time", "timestamp")
        return probe.path if is_cache else None

    def can_convert(self, members: dict[str, Any]) -> bool:
        return "tune_params_keys" in members

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        self._names: list[str] = list(map(str, members["tune_params_keys"]))
        self._not_metrics = {*self._names, *_OVERHEADS_MS, "time"}
        objective = members.get("objective") or "time"
        self._objective = values.text(objective[0] if isinstance(objective, list) else objective)
        self._device = values.text(members.get("device_name") or "") or None
        size = members.get("problem_size")
        self._workload = values.workload({"problem_size": size}) if size and size != "callable" else {}
        ranked_by = "time_s" if self._objective == "time" else self._objective
        yield Described(
            name=members.get("kernel_name") or self.name,
            parameters=self._names,
            objective=ranked_by,
            direction=direction_of(ranked_by),
        )
        yield direction_notice(ranked_by)
        yield Environment(values.facts({"device": self._device, "kernel": members.get("kernel_name")}))

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        params = {name: values.parameter(value) for name in self._names if (value := result.get(name)) is not None}
        row = Imported(params, Status.OK, self._workload, device=self._device, record=record)
        # A configuration can be in the file twice, and Kernel Tuner takes the later entry.
        row.key = repr([result.get(name) for name in self._names])
        if ending := self._failure_of(result):
            row.status, row.error = ending
        else:
            row.time_s = values.seconds(result.get("time"), MS_PER_S)
            row.samples_s = values.samples(result.get("times"), MS_PER_S)
            row.metrics = values.numbers(result, but=self._not_metrics)
            row.checked = bool(values.number(result.get("verification_time")))
        if compile_s := values.seconds(result.get("compile_time"), MS_PER_S):
            row.metrics["compile_time_s"] = compile_s
        yield row

    def _failure_of(self, result: dict[str, Any]) -> tuple[Status, Failure] | None:
        for mark in (result.get("__error__"), result.get(self._objective), result.get("time")):
            if (amount := values.number(mark)) is not None:
                mark = amount
            if isinstance(mark, str) and mark:
                return FAILURES.get(mark) or (Status.RUN_ERROR, values.failure("benchmark", mark))
            if isinstance(mark, float | int) and not -math.inf < mark < FAILED_TIME_MS:
                return Status.RUN_ERROR, Failure("benchmark", f"failed: the cache holds {mark} and no reason")
        if self._objective == "time" and values.seconds(result.get("time")) is None:
            return Status.RUN_ERROR, Failure("benchmark", "failed: the cache holds no time and no reason")
        return None
