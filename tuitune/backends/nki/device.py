"""Running a NEFF on a Neuron core, and reading its profile."""

from __future__ import annotations

import contextlib
import importlib
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from tuitune.backends import Arguments, CandidateError, Kernel, UnavailableError, run_tool
from tuitune.backends.nki.options import SDK_ADVICE, NkiOptions
from tuitune.backends.packed import refuse_overlaps, refuse_strides
from tuitune.workers.child.channel import board
from tuitune.workers.child.outcome import finite_numbers
from tuitune.workers.child.user_code import summarise

TRACE_NAME = "profile.ntff"
SUMMARY_NAME = "profile.json"
# One physical core's dense BF16 peak: a 128 x 128 array, two operations a cell, at the family's clock.
PEAK_FLOPS_PER_S = {
    family: 128 * 128 * 2 * clock_hz
    for family, clock_hz in (("trn1", 2.8e9), ("inf2", 2.8e9), ("trn2", 2.4e9), ("trn3", 2.4e9))
}
# One interface under three names: each module, and the prefix of its classes.
_RUNTIMES = (("nrtpy", "Nrtpy"), ("nki.runtime", "Spike"), ("spike", "Spike"))
# Support for the second ended with SDK 2.29, though it may still be installed.
_PROFILERS = ("neuron-explorer", "neuron-profile")
_NUMPY_NAMES = {"float32r": "float32", "tfloat32": "float32"}


class Core:
    """The core that NEURON_RT_VISIBLE_CORES leaves to this worker. The runtime holds it until the worker ends."""

    def __init__(self, name: str, options: NkiOptions) -> None:
        self.peak_flops_per_s = PEAK_FLOPS_PER_S[options.target] * options.lnc
        runtime, self._model_type, self.tensor_type = _find_runtime()
        self.facts = {"neuron runtime": runtime}
        try:
            # The runtime starts, and claims the core, at its first allocation.
            self.tensor_type.from_numpy(np.zeros(1, np.float32), name="probe")
        except Exception as error:
            raise UnavailableError(
                f"the Neuron core '{name}' cannot be used ({summarise(error)}). Use --compile-only to build without it."
            ) from error
        self.profiler = next(filter(shutil.which, _PROFILERS), "")
        if options.profile and not self.profiler:
            raise UnavailableError(
                f"{' or '.join(_PROFILERS)} was not found. Install aws-neuronx-tools, or set 'nki.profile' to false."
            )

    def load(self, neff: Path, description: dict[str, Any], arguments: Arguments) -> Kernel:
        refuse_strides(arguments, "the Neuron runtime")
        # The runtime copies an array once for each name, so one array under two names counts as an overlap.
        apart = {name: value.view() for name, value in arguments.items() if isinstance(value, np.ndarray)}
        refuse_overlaps(apart, "the Neuron runtime")
        board.command(f"run {neff} on a Neuron core")
        return _Model(self, self._model_type.load_from_neff(str(neff)), neff, description, arguments)


def _find_runtime() -> tuple[str, Any, Any]:
    problems = []
    for name, prefix in _RUNTIMES:
        try:
            module = importlib.import_module(name)
            return name, getattr(module, f"{prefix}Model"), getattr(module, f"{prefix}Tensor")
        except Exception as error:
            problems.append(f"{name}: {error}")
    raise UnavailableError(
        f"the 'nki' back end finds no Neuron runtime ({'; '.join(problems)}). "
        f"{SDK_ADVICE} 'benchmark.python', or use --compile-only."
    )


class _Model(Kernel):
    uses_arguments = True

    def __init__(self, core: Core, model: Any, neff: Path, description: dict[str, Any], arguments: Arguments) -> None:
        super().__init__(self._run)
        self._core, self._model, self._neff = core, model, neff
        self._description, self._arguments = description, arguments
        self._outputs: dict[str, Any] | None = None
        self.upload()

    def upload(self) -> None:
        # An input that the kernel also writes has a suffix, after a dot.
        self._inputs = {
            name: self._core.tensor_type.from_numpy(self._arguments[name.partition(".")[0]], name=name)
            for name in self._model.input_tensors_info
        }

    def time(self, calls: int) -> float:
        """Times with the core's own clock, which leaves out the host's part of a call."""
        timed = self._model.benchmark(
            self._inputs, outputs=self._outputs, warmup_iter=0, benchmark_iter=calls, mode="device"
        )
        return float(timed.mean_ms) * calls / 1e3

    def profile(self) -> dict[str, float]:
        trace = self._neff.with_name(TRACE_NAME)
        # The first call of a model is slower.
        self._model(self._inputs)
        self._model(self._inputs, save_trace=True, ntff_name=str(trace))
        command = [self._core.profiler, "view", "-n", str(self._neff), "-s", str(trace)]
        finished = run_tool([*command, "--output-format", "summary-json"], log_stdout=False)
        finished.raise_for_status()
        self._neff.with_name(SUMMARY_NAME).write_text(finished.stdout)
        # The JSON has the figures under the model's name.
        summary = finite_numbers(next(iter(json.loads(finished.stdout).values())))
        # The "_percent" figures are really fractions. A negative figure means that the profiler has no value.
        figures = {
            name: 100 * value if name.endswith("_percent") else value for name, value in summary.items() if value >= 0
        }
        if self._description["flops"] and figures.get("total_time"):
            achieved = self._description["flops"] / figures["total_time"]
            return {"mfu_percent": 100 * achieved / self._core.peak_flops_per_s, **figures}
        return figures

    def close(self) -> None:
        # The runtime frees a model and its tensors with their last reference, and this object is in a cycle.
        self._model, self._inputs, self._outputs = None, {}, None

    def _run(self) -> Any:
        self._outputs = outputs = self._model(self._inputs)
        types = self._description["outputs"]
        # In the order in which the kernel returns them. An input that it wrote has that input's name.
        names = [*(name for name in types if name in outputs), *(name for name in outputs if name not in types)]
        if not names:
            raise CandidateError("The kernel has no output")
        results = []
        for name in names:
            result = outputs[name].numpy()
            if isinstance(written := self._arguments.get(name), np.ndarray):
                written[...] = result = result.view(written.dtype).reshape(written.shape)
            elif name in types:
                result = _as_declared(result, types[name])
            results.append(result)
        return tuple(results) if len(results) > 1 else results[0]


def _as_declared(array: Any, declared: str) -> Any:
    """Casts an output to its declared type. The runtime may return a void type of that size, or int8 for fp8."""
    with contextlib.suppress(ImportError):
        # It teaches NumPy the names of bfloat16 and the fp8 types.
        importlib.import_module("ml_dtypes")
    try:
        return array.view(_NUMPY_NAMES.get(declared, declared))
    except TypeError:
        if array.dtype.kind != "V" and not declared.startswith("float8"):
            return array
        raise UnavailableError(
            f"an output is of the type {declared}, which NumPy does not know. "
            "Install ml_dtypes in the interpreter that 'benchmark.python' names."
        ) from None
