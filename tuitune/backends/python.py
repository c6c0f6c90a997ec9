"""A Python function, or whatever the user's `compile` and `load` make."""

from __future__ import annotations

import contextlib
import functools
import inspect
import platform
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from tuitune.backends import Arguments, Backend, Built, Candidate, CandidateError, Kernel, UnavailableError
from tuitune.backends.deferred import deferred_parts, finish
from tuitune.backends.inputs import matching_files
from tuitune.workers.child.channel import board
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.user_code import import_file


@dataclass
class PythonOptions:
    # The Python file.
    source: str
    # Called with the harness's arguments and the parameters, as keywords. Without it, the file defines `load`.
    function: str = ""
    # Globs. Without them, what `compile` reads is unknown, and nothing is cached.
    inputs: list[str] = field(default_factory=list)


class PythonBackend(Backend):
    Options = PythonOptions
    options: PythonOptions

    def __init__(self, options: PythonOptions, study_dir: Path) -> None:
        super().__init__(options, study_dir)
        source = study_dir / options.source
        # Found by a text search, not an import, so that a study with no compile step starts no compile workers.
        self.builds = self.reports_any_metric = source.is_file() and _binds(source.read_bytes(), b"compile")
        self.cacheable = bool(options.inputs)

    def files(self) -> list[str]:
        return [self.options.source, *matching_files(self.options.inputs, self.study_dir, "python.inputs")]

    def measuring_files(self) -> list[str]:
        return self.files()

    def toolchain(self) -> dict[str, str]:
        self._module = import_file(self.study_dir / self.options.source)
        return {"python": platform.python_version(), "built on": cpu_identity()}

    def build(self, candidate: Candidate) -> Built:
        if not callable(step := getattr(self._module, "compile", None)):
            return Built()
        board.command(f"compile({candidate.params}, {candidate.workload}, directory) in {self.options.source}")
        metrics = step(dict(candidate.params), dict(candidate.workload), candidate.directory)
        # `load` gets every parameter, so no two candidates are known to run alike.
        return Built(metrics if isinstance(metrics, dict) else {}, launch=repr(candidate.params))

    def open(self, device: str) -> dict[str, str]:
        import numpy as np

        self._module = import_file(self.study_dir / self.options.source)
        if not callable(getattr(self._module, name := self.options.function or "load", None)):
            hint = "" if self.options.function else ". Define it, or name one in 'python.function'."
            raise UnavailableError(f"{self.options.source} has no function '{name}'{hint}")
        return {"python": platform.python_version(), "numpy": np.__version__}

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        params = candidate.params
        if name := self.options.function:
            keywords = [*arguments, *(f"{key}={value!r}" for key, value in params.items())]
            board.command(f"{name}({', '.join(keywords)}) in {self.options.source}")
            function = getattr(self._module, name)
            return _Function(lambda given: functools.partial(function, **given, **params), arguments, candidate.device)
        board.command(f"load({params}, {candidate.workload}, directory) in {self.options.source}")
        loaded = self._module.load(dict(params), dict(candidate.workload), candidate.directory)
        return _Function(lambda given: _bound(loaded, given, params), arguments, candidate.device)


class _Function(Kernel):
    def __init__(self, bind: Callable[[Arguments], Callable[[], Any]], arguments: Arguments, device: str) -> None:
        self._function = bind(arguments)
        super().__init__(self._call_and_look, self._function)
        self._bind, self._device = bind, device
        # On an accelerator, a function may copy its arguments there on its first call, and keep them.
        self.uses_arguments = device.startswith("cpu")

    def _call_and_look(self) -> Any:
        returned = self._function()
        if inspect.iscoroutine(returned) or inspect.isasyncgen(returned):
            raise CandidateError("It is an async function, so a call does none of its work. Wrap it in asyncio.run()")
        if any(True for _ in deferred_parts(returned)):
            # The check reads the result, which forces that work. The timed call must include it too.
            self._timed = lambda: finish(self._function())
        return returned

    def download(self) -> None:
        if gpu := _gpu_in_use():
            self.uses_arguments = False
            gpu.synchronize()

    def time(self, calls: int) -> float:
        if (gpu := _gpu_in_use()) is None:
            return super().time(calls)
        gpu.synchronize()
        started = perf_counter()
        super().time(calls)
        gpu.synchronize()
        return perf_counter() - started

    def plain_call(self) -> Callable[[], Any] | None:
        return self._function if self._timed is self._function and _gpu_in_use() is None else None

    def bound_to(self, arguments: Arguments) -> Kernel:
        rebound = _Function(self._bind, arguments, self._device)
        rebound.uses_arguments = self.uses_arguments
        return rebound


def _gpu_in_use() -> Any:
    """`torch.cuda` or `torch.xpu`, if PyTorch has started that GPU. Calls there return before their work is done."""
    torch = sys.modules.get("torch")
    kinds = [getattr(torch, name) for name in ("cuda", "xpu") if hasattr(torch, name)]
    return next((kind for kind in kinds if kind.is_initialized()), None)


def _binds(source: bytes, name: bytes) -> bool:
    return bool(re.search(rb"(?:def\s+|import\s[^\n]*\b|^\s*)%b\b|import\s+\*" % name, source, re.MULTILINE))


def _bound(function: Callable[..., Any], arguments: Arguments, params: dict[str, Any]) -> Callable[[], Any]:
    """Binds the callable that `load` returned. It gets the arguments by name if it can, and otherwise in order.

    It has usually closed over the parameters, so it gets only those that it names.
    """
    # Some built-in functions have no signature.
    with contextlib.suppress(TypeError, ValueError):
        signature = inspect.signature(function)
        takes_all = any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values())
        named = {key: value for key, value in params.items() if takes_all or key in signature.parameters}
        for in_order, by_name in (((), arguments), (arguments.values(), {})):
            with contextlib.suppress(TypeError):
                signature.bind(*in_order, **by_name, **named)
                return functools.partial(function, *in_order, **by_name, **named)
    return functools.partial(function, *arguments.values())
