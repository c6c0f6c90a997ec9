"""Running a program's kernels during a capture, so that later ones get real inputs, with or without a GPU."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from tuitune.backends.triton.capture.site import RefusedError, defaults_of, tensors_in, torch, triton
from tuitune.workers.child.user_code import summarise

# The processor time that one launch may take in the interpreter, unless the user asked for the interpreter. Once a
# kernel has run out of it, its later launches get less.
INTERPRETER_LIMIT_S, LATER_LIMIT_S = 20.0, 1.0
_interpreter: Any = importlib.import_module("triton.runtime.interpreter")


class _UnfinishedError(BaseException):
    """A BaseException, because the interpreter would report an Exception as the kernel's own error."""


class _Doing(threading.local):
    asks_hooks = False
    launches = False


class Runner:
    def __init__(self, has_gpu: bool, limits_time: bool, tell_unfinished: Callable[[str, str], None]) -> None:
        self._has_gpu, self._limits_time, self._tell_unfinished = has_gpu, limits_time, tell_unfinished
        self._deadline_s = math.inf
        self._unfinished: set[str] = set()
        self._doing = _Doing()
        self._generator = torch.Generator()
        # The kernels that did not write their indices or counts, on which the work of later ones may depend.
        self.with_unknown_indices: list[str] = []

    def install(self) -> None:
        for kind in (triton.JITFunction, _interpreter.InterpretedFunction):
            kind.run = self._wrapped(kind.run)
        self._watch_interpreter(_interpreter.interpreter_builder)
        interpreted = _interpreter.InterpretedFunction
        interpreted.rewrite = functools.partialmethod(_rewrite_with_names, interpreted.rewrite)
        if not self._has_gpu:
            triton.testing.do_bench = triton.testing.do_bench_cudagraph = _call_once

    @contextlib.contextmanager
    def without_launches(self) -> Iterator[None]:
        self._doing.asks_hooks = True
        try:
            yield
        finally:
            self._doing.asks_hooks = False

    def refuse_in_a_hook(self, function: Any) -> None:
        if self._doing.asks_hooks:
            raise RefusedError(f"has a hook that launches the kernel {function.__name__}")

    def run(self, kernel: Any, keywords: Mapping[str, Any], launch: Callable[[], Any]) -> Any:
        """Calls `launch`, which may try several configurations. If it cannot finish, its outputs are made up."""
        tensors, name = list(tensors_in(keywords).values()), kernel.fn.__name__
        is_interpreted = isinstance(kernel, _interpreter.InterpretedFunction)
        limit_s = LATER_LIMIT_S if name in self._unfinished else INTERPRETER_LIMIT_S
        self._deadline_s = time.thread_time() + limit_s if self._limits_time else math.inf
        was_launching, self._doing.launches = self._doing.launches, True
        try:
            if not is_interpreted and self._has_gpu and not (tensors and all(each.is_cpu for each in tensors)):
                return launch()
            blank = [tensor for tensor in tensors if tensor.numel() and bool(_is_unwritten(tensor).all())]
            try:
                if not is_interpreted:
                    raise _UnfinishedError("its tensors are on no GPU, and it is not in Triton's interpreter")
                return launch()
            except _UnfinishedError as why:
                self._make_up(name, blank, str(why))
            except Exception as error:
                self._make_up(name, blank, f"Triton's interpreter fails on it ({summarise(_innermost(error))})")
        finally:
            self._doing.launches = was_launching
        return None

    def _wrapped(self, usual: Callable[..., Any]) -> Callable[..., Any]:
        def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
            self.refuse_in_a_hook(kernel.fn)
            keywords = {**dict(zip(kernel.arg_names, args)), **kwargs}

            def launch() -> Any:
                sizes = grid
                if not warmup and isinstance(kernel, _interpreter.InterpretedFunction):
                    # The interpreter would pass its own number type to a grid function, and does not accept a list.
                    sizes = tuple(grid({**defaults_of(kernel.fn), **keywords}) if callable(grid) else grid)
                return usual(kernel, *args, grid=sizes, warmup=warmup, **kwargs)

            return launch() if warmup or self._doing.launches else self.run(kernel, keywords, launch)

        return run

    def _watch_interpreter(self, builder: Any) -> None:
        start_program, dot, binary_op = builder.set_grid_idx, builder.create_dot, builder.binary_op

        def start_in_time(*place: int) -> None:
            if time.thread_time() > self._deadline_s:
                raise _UnfinishedError("it takes too long in Triton's interpreter, unless you set TRITON_INTERPRET=1")
            start_program(*place)

        # The interpreter holds a bfloat16 as an integer, and would compute with that.
        def checked_binary_op(left: Any, right: Any, operation: Any) -> Any:
            if left.dtype.scalar.is_bf16():
                raise _UnfinishedError("Triton's interpreter cannot compute in bfloat16")
            return binary_op(left, right, operation)

        builder.set_grid_idx, builder.binary_op = start_in_time, checked_binary_op
        builder.create_dot = lambda left, right, *rest: dot(_widened(left), _widened(right), *rest)

    def _make_up(self, name: str, blank: list[Any], why: str) -> None:
        """Gives unwritten outputs plausible values for later kernels. On NaNs, all configurations would agree."""
        for tensor in (each.detach() for each in blank):
            if tensor.dtype in (torch.int32, torch.int64):
                self.with_unknown_indices.append(name)
                values = torch.zeros(tensor.shape, device="cpu")
            else:
                values = torch.rand(tensor.shape, generator=self._generator, device="cpu")
                values = values if tensor.is_floating_point() else values * 100
            tensor.data.copy_(torch.where(_is_unwritten(tensor), values.to(tensor.device).double(), tensor.double()))
        if name not in self._unfinished:
            self._unfinished.add(name)
            self._tell_unfinished(name, why)


def _rewrite_with_names(kernel: Any, usual: Callable[[Any], Any]) -> Any:
    """Restores the names that the interpreter loses: a kernel's closure, and aliases such as `exp = tl.exp`."""
    rewritten, own, language = usual(kernel), kernel.fn, triton.language
    names = dict(zip(own.__code__.co_freevars, (cell.cell_contents for cell in own.__closure__ or ())))
    for name in own.__code__.co_names:
        if language.core.is_builtin(value := own.__globals__.get(name)) and hasattr(language, value.__name__):
            names[name] = functools.partial(_call_in_language, value.__name__)
    if not names:
        return rewritten
    function = FunctionType(rewritten.__code__, rewritten.__globals__ | names, None, rewritten.__defaults__)
    function.__annotations__, function.__kwdefaults__ = rewritten.__annotations__, rewritten.__kwdefaults__
    return function


def _call_in_language(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(triton.language, name)(*args, **kwargs)


def _is_unwritten(tensor: Any) -> Any:
    """Which elements still hold the value that PyTorch's deterministic mode fills new memory with."""
    if tensor.is_floating_point() or tensor.is_complex():
        return tensor != tensor
    return tensor if tensor.dtype == torch.bool else tensor == torch.iinfo(tensor.dtype).max


def _widened(operand: Any) -> Any:
    if not operand.dtype.scalar.is_bf16():
        return operand
    return _interpreter.TensorHandle((operand.data.astype(np.uint32) << 16).view(np.float32), triton.language.float32)


def _innermost(error: BaseException) -> BaseException:
    while error.__cause__:
        error = error.__cause__
    return error


def _call_once(function: Callable[[], Any], *_: Any, quantiles: Any = None, **__: Any) -> Any:
    """In place of Triton's timers, which need a GPU."""
    function()
    return [math.nan] * len(quantiles) if quantiles and len(quantiles) > 1 else math.nan
