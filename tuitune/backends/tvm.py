"""TVM: the user's function makes a schedule or a module, from TE or from TVMScript."""

from __future__ import annotations

import functools
import os
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuitune.backends import (
    Arguments,
    Backend,
    Built,
    Candidate,
    CandidateError,
    Kernel,
    Skip,
    UnavailableError,
)
from tuitune.backends.inputs import matching_files
from tuitune.backends.sdk import DEVICE_VARIABLES, first_visible, require
from tuitune.model.causes import last_line
from tuitune.workers.child.channel import board
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.user_code import import_file, locate, summarise, trace_of

# The code that TVM generates assumes this alignment.
ALIGNMENT_BYTES = 64


@dataclass
class TvmOptions:
    # The Python file.
    source: str
    # Called with the parameters and the workload, to make the module.
    function: str
    # As `tvm.target.Target` takes it. Empty means this machine's CPU.
    target: dict[str, Any] = field(default_factory=dict)
    # The function to call, in a module that has several.
    entry: str = "main"
    # Globs of further files that the function reads. The modules that it imports are known.
    inputs: list[str] = field(default_factory=list)


class TvmBackend(Backend):
    Options = TvmOptions
    options: TvmOptions
    build_options = ("source", "function", "inputs")
    artifact_name = "kernel.so"

    def __init__(self, options: TvmOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        self._kind = str(options.target.get("kind", "llvm"))
        self.forks = self._kind in ("llvm", "c")
        if not self.forks:
            self.device_env = DEVICE_VARIABLES.get(self._kind)
            self.default_devices = first_visible(self.device_env)

    def files(self) -> list[str]:
        return [self.options.source, *matching_files(self.options.inputs, self.study_dir, "tvm.inputs")]

    def toolchain(self) -> dict[str, str]:
        self._tvm = tvm = require("tvm", "tvm")
        host = {"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()}
        try:
            self._target = tvm.target.Target(self.options.target or host)
        except Exception as error:
            raise UnavailableError(f"'tvm.target': {summarise(error)}") from error
        module = import_file(self.study_dir / self.options.source)
        if not callable(function := getattr(module, self.options.function, None)):
            raise UnavailableError(f"{self.options.source} has no function '{self.options.function}'")
        self._function = function
        return {**_versions(tvm), "target": str(self._target), "built on": cpu_identity()}

    def build(self, candidate: Candidate) -> Built:
        options = self.options
        board.command(f"{options.function}({candidate.params}, {candidate.workload}) in {options.source}")
        try:
            # Make it the current target, since some schedules look that up.
            with self._target:
                made = self._function(dict(candidate.params), dict(candidate.workload))
            if not hasattr(made, "export_library"):
                made = self._tvm.compile(self._as_module(made), target=self._target)
        except (Skip, CandidateError, MemoryError, OSError):
            raise
        except Exception as error:
            raise CandidateError(_cause(error), trace=trace_of(error)) from None
        made.export_library(str(candidate.artifact))
        return Built()

    def open(self, device: str) -> dict[str, str]:
        if sys.platform == "linux":
            # TVM's pool would size itself by the machine, and pin its threads to the first cores.
            os.environ.setdefault("TVM_NUM_THREADS", str(len(os.sched_getaffinity(0))))
            os.environ.setdefault("TVM_BIND_THREADS", "0")
        self._tvm = tvm = require("tvm", "tvm")
        self._device = tvm.cpu() if self.forks else tvm.device(self._kind)
        if not self._device.exist:
            raise UnavailableError(f"TVM finds no {self._kind} device. Use --compile-only to build without it.")
        return _versions(tvm)

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        entry = self.options.entry
        module = self._tvm.runtime.load_module(str(candidate.artifact))
        if not module.implements_function(entry):
            raise CandidateError(f"The module has no function '{entry}'. Name one in 'tvm.entry'.")
        board.command(f"{entry}({', '.join(arguments)}) in {candidate.artifact}")
        return _Function(self._tvm, self._device, module[entry], arguments, on_host=self.forks)

    def _as_module(self, made: Any) -> Any:
        tvm = self._tvm
        if isinstance(made, (list, tuple)):
            made = tvm.te.create_prim_func(list(made))
        if isinstance(made, tvm.s_tir.Schedule):
            made = made.mod
        if isinstance(made, tvm.IRModule):
            if len(made.functions) != 1:
                return made
            (made,) = made.functions.values()
        if not isinstance(made, tvm.tirx.PrimFunc):
            raise CandidateError(
                f"{self.options.function}() returned a {type(made).__name__}, "
                "and not a Schedule, an IRModule, a PrimFunc or a list of TE tensors"
            )
        return tvm.IRModule({self.options.entry: made.with_attr("global_symbol", self.options.entry)})


def _versions(tvm: Any) -> dict[str, str]:
    return {"tvm": tvm.__version__, "tvm-ffi": require("tvm_ffi", "tvm").__version__}


def _cause(error: Exception) -> str:
    """A schedule's error prints the IR first, and its reason last."""
    text = str(error)
    if reason := re.search(r"^Error message: *(.*)", text, re.MULTILINE):
        step = re.search(r"schedule primitive '(\w+)'", text)
        return f"{step[1] if step else 'ScheduleError'}: {reason[1]}"
    if "ScheduleError" in text or "ScheduleError" in type(error).__name__:
        return last_line(text)
    return locate(error)


class _Function(Kernel):
    uses_arguments = True

    def __init__(self, tvm: Any, device: Any, function: Any, arguments: Arguments, *, on_host: bool) -> None:
        import numpy as np

        from tuitune.backends.packed import refuse_overlaps, refuse_strides

        refuse_strides(arguments, "TVM")
        self._device, self._on_host = device, on_host
        # Keyed by id(), so that one array under two names gets one tensor.
        self._copies: dict[int, tuple[Any, Any]] = {}
        values = []
        for name, value in arguments.items():
            if not isinstance(value, np.ndarray):
                values.append(value.item() if isinstance(value, np.generic) else value)
            elif on_host and value.size and value.ctypes.data % ALIGNMENT_BYTES:
                raise UnavailableError(
                    f"the argument '{name}' is a view that is not aligned to {ALIGNMENT_BYTES} bytes, as TVM needs. "
                    "Make it with .copy()."
                )
            elif on_host and value.dtype.type.__module__ == "numpy":
                # Pass the harness's own buffer, so that its guard bytes catch an out-of-bounds write.
                values.append(tvm.runtime.from_dlpack(value))
            else:
                refuse_overlaps(arguments, "TVM")
                if id(value) not in self._copies:
                    self._copies[id(value)] = value, tvm.runtime.tensor(value, device)
                values.append(self._copies[id(value)][1])
        super().__init__(functools.partial(function, *values))

    def upload(self) -> None:
        for array, tensor in self._copies.values():
            tensor.copyfrom(array)

    def download(self) -> None:
        for array, tensor in self._copies.values():
            array[...] = tensor.numpy()

    def time(self, calls: int) -> float:
        if self._on_host:
            return super().time(calls)
        self._device.sync()
        started = time.perf_counter()
        super().time(calls)
        self._device.sync()
        return time.perf_counter() - started
