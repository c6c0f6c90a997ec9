"""Kernel Tuner's cache file, of any version: still being written, cut off by a kill, or complete."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import Probe, ReadOptions
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import Direction, Failure, Status, Workload
from tuitune.model.events import Described, Environment
from tuitune.model.imported import Imported, ReaderUpdate
from tuitune.model.objective import ask_for_direction, certain_direction

# What versions up to 0.4.1 store for any failure.
FAILED_TIME_MS = 1e20
FAILURES = {
    "CompilationFailedConfig": (Status.COMPILE_ERROR, Failure("compile", "CompilationFailedConfig")),
    "RuntimeFailedConfig": (Status.RUN_ERROR, Failure("benchmark", "RuntimeFailedConfig")),
    # The configuration broke a restriction or a limit of the device, and was never built.
    "InvalidConfig": (Status.SKIPPED, Failure("compile", "InvalidConfig")),
}
OVERHEADS_MS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")
# Kernel Tuner gives this prefix to a run that tunes a strategy's own settings, and always maximises its score.
_HYPERPARAMETER_RUN = "hyperparamtuning_"


def described(name: str, objectives: object, options: ReadOptions, direction: Direction | None = None) -> Described:
    """Describes a cache or a T4 run. Neither format stores a direction, nor which of several objectives ranks."""
    names = [values.text(one) for one in (objectives if isinstance(objectives, list) else [objectives]) if one]
    objective = "time_s" if names[:1] in ([], ["time"]) else names[0]
    direction = direction or certain_direction(objective)
    doubt = "" if direction else ask_for_direction(objective)
    if len(names) > 1:
        doubt = (
            f"The file has several objectives: {', '.join(names)}. Choose one with --objective NAME:max or NAME:min."
        )
    unranked = "" if options.objective else doubt
    return Described(name=name, objective=objective, direction=direction or "min", unranked=unranked)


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
        self._device = values.text(members.get("device_name") or "") or None
        self._workload = workload_of(members)
        name, objectives = str(members.get("kernel_name") or self.name), members.get("objective") or "time"
        self._objectives = objectives if isinstance(objectives, list) else [objectives]
        is_scored = name.startswith(_HYPERPARAMETER_RUN) and self._objectives == ["score"]
        about = described(name, objectives, self.options, "max" if is_scored else None)
        about.parameters = self._names
        yield about
        yield Environment(values.facts({"device": self._device, "kernel": members.get("kernel_name")}))

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        row = row_of(result, self._names, self._objectives)
        row.workload, row.device, row.record = self._workload, self._device, record
        # A configuration can be in the file twice, and Kernel Tuner takes the later entry.
        row.key = repr([result.get(name) for name in self._names])
        yield row


def workload_of(members: dict[str, Any]) -> Workload:
    size = members.get("problem_size")
    return values.workload({"problem_size": size}) if size and size != "callable" else {}


def row_of(result: dict[str, Any], parameters: list[str], objectives: list[str]) -> Imported:
    """Converts one result. No row is `checked`, since an observer that checks nothing also sets `verification_time`."""
    params = {name: values.parameter(value) for name in parameters if (value := result.get(name)) is not None}
    row = Imported({**params}, Status.OK)
    if ending := _failure_of(result, objectives):
        row.status, row.error = ending
    else:
        row.time_s = values.seconds(result.get("time"), MS_PER_S)
        row.samples_s = values.samples(result.get("times"), MS_PER_S)
        row.metrics = values.numbers(result, but={*parameters, *OVERHEADS_MS, "time"})
    if compile_s := values.seconds(result.get("compile_time"), MS_PER_S):
        row.metrics["compile_time_s"] = compile_s
    return row


def _failure_of(result: dict[str, Any], objectives: list[str]) -> tuple[Status, Failure] | None:
    if named := next((value for value in result.values() if type(value) is str and value in FAILURES), None):
        return FAILURES[named]
    for mark in map(result.get, ("__error__", *objectives, "time")):
        if (amount := values.number(mark)) is not None:
            mark = amount
        # If the results were saved without Kernel Tuner's own encoder, a failure is an empty string.
        if isinstance(mark, str):
            return Status.RUN_ERROR, values.failure("benchmark", mark)
        if isinstance(mark, float | int) and not -FAILED_TIME_MS < mark < FAILED_TIME_MS:
            return Status.RUN_ERROR, Failure("benchmark", f"failed: the file holds {mark} and no reason")
    if "time" in objectives and values.seconds(result.get("time")) is None:
        return Status.RUN_ERROR, Failure("benchmark", "failed: the file holds no time and no reason")
    return None
