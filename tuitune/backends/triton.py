"""Triton, compiled ahead of time to a cubin. The benchmark lane needs neither Triton nor PyTorch."""

from __future__ import annotations

import contextlib
import io
import math
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tuitune.backends import Built, Candidate, CandidateError, Skip, UnavailableError
from tuitune.backends.cuda.cubin import CubinBackend, capability_of, check_sizes, sizes_of
from tuitune.backends.cuda.launch import Launch
from tuitune.backends.inputs import matching_files
from tuitune.backends.sdk import require
from tuitune.model.causes import first_error, last_line
from tuitune.model.errors import StudyError
from tuitune.workers.child.channel import board
from tuitune.workers.child.user_code import import_file, trace_of

# Parameters that go to the compiler, and not to the kernel.
COMPILER_OPTIONS = ("num_warps", "num_stages", "maxnreg", "enable_fp_fusion")
WARP_THREADS = 32
PTX_NAME = "kernel.ptx"
_TYPES = {
    "bool": "u1",
    **{f"{sign}int{bits}": f"{sign or 'i'}{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"fp{bits}" for bits in (16, 32, 64)},
    "bfloat16": "bf16",
    "float8_e4m3fn": "fp8e4nv",
    "float8_e5m2": "fp8e5",
}
_DIVISIBLE = [["tt.divisibility", 16]]


@dataclass
class TritonOptions:
    # The Python file.
    source: str
    # Its kernel.
    function: str
    # Numbers or expressions, for x, y and z.
    grid: list[int | str]
    # Empty means this machine's first GPU.
    arch: str = ""
    # Overwrite the L2 cache before each timed launch, outside the timing.
    flush_l2: bool = False
    # Globs of further files that the kernel reads. The modules that it imports are known.
    inputs: list[str] = field(default_factory=list)


class TritonBackend(CubinBackend):
    Options = TritonOptions
    options: TritonOptions
    build_options = ("source", "arch", "inputs")
    notes = (PTX_NAME,)
    extra = "triton"

    def files(self) -> list[str]:
        return [self.options.source, *matching_files(self.options.inputs, self.study_dir, "triton.inputs")]

    def validate(self, names: Sequence[str]) -> None:
        self.check_arch()
        check_sizes(self.options.grid, names, "triton.grid")
        if "num_ctas" in names:
            raise StudyError("the 'triton' back end cannot launch clusters, so 'num_ctas' would do nothing. Remove it.")

    def toolchain(self) -> dict[str, str]:
        # The only source of the registers and the spills, without a GPU.
        os.environ["TRITON_DUMP_PTXAS_LOG"] = "1"
        self._triton = triton = require("triton", "triton")
        kernel = getattr(import_file(self.study_dir / self.options.source), self.options.function, None)
        # From under `triton.autotune`, whose work this is.
        while not isinstance(kernel, triton.JITFunction) and hasattr(kernel, "fn"):
            kernel = kernel.fn  # type: ignore[union-attr]
        if not isinstance(kernel, triton.JITFunction):
            raise UnavailableError(f"{self.options.source} has no @triton.jit function '{self.options.function}'")
        self._kernel: Any = kernel
        self._arch = self.find_arch()
        return {"triton": triton.__version__, "arch": self._arch}

    def build(self, candidate: Candidate) -> Built:
        values = {**candidate.workload, **candidate.params}
        source, arguments = self._specialise({**values, **self.blank_arguments(candidate.workload)})
        options = {name: values[name] for name in COMPILER_OPTIONS if name in values}
        # Without it, `tl.device_assert` does nothing.
        options["debug"] = bool(self._kernel.debug or self._triton.knobs.runtime.debug)
        board.command(f"triton.compile({self.options.function}, {candidate.params}) for {self._arch}")
        compiled, log = self._compile(source, options)
        candidate.artifact.write_bytes(compiled.asm["cubin"])
        (candidate.directory / PTX_NAME).write_text(compiled.asm["ptx"])
        facts, grid = compiled.metadata, sizes_of(self.options.grid, values, "triton.grid")
        # Every kernel takes these two after its own.
        for size in (facts.global_scratch_size, facts.profile_scratch_size):
            arguments.append({"scratch_bytes": size * math.prod(grid)})
        block = [facts.num_warps * WARP_THREADS, 1, 1]
        return self.finish(candidate, Launch(facts.name, self._arch, grid, block, facts.shared, arguments), log)

    def _specialise(self, given: dict[str, Any]) -> tuple[Any, list[dict[str, Any]]]:
        """As a launch from Python would: on alignment, on multiples of 16, and on the integer 1."""
        import numpy as np

        signature, constants, attributes = {}, {}, {}
        arguments: list[dict[str, Any]] = []
        for index, parameter in enumerate(self._kernel.params):
            if (name := parameter.name) not in given and not parameter.has_default:
                raise UnavailableError(
                    f"{self.options.function}() takes '{name}', "
                    "which is not among the harness's arguments, the parameters or the workload's keys"
                )
            value = given.get(name, parameter.default)
            is_array = isinstance(value, np.ndarray)
            specialised = not parameter.do_not_specialize
            is_integer = isinstance(value, (int, np.integer)) and not isinstance(value, bool)
            is_one = is_integer and value == 1 and specialised and not parameter.annotation_type
            if parameter.is_constexpr or value is None or is_one:
                signature[name] = "constexpr"
                constants[name] = value.item() if isinstance(value, np.generic) else value
                continue
            typed = value if is_array else _typed_scalar(value, parameter.annotation_type)
            if typed.dtype.name not in _TYPES:
                raise UnavailableError(f"the argument '{name}' is of {typed.dtype}, which Triton does not have")
            signature[name] = "*" * is_array + _TYPES[typed.dtype.name]
            arguments.append({"array": name} if is_array else {"bytes": typed.tobytes().hex()})
            aligned = value.ctypes.data % 16 == 0 if is_array else is_integer and value % 16 == 0
            if aligned and specialised and not parameter.do_not_specialize_on_alignment:
                attributes[(index,)] = _DIVISIBLE
        return self._triton.compiler.ASTSource(self._kernel, signature, constants, attributes), arguments

    def _compile(self, source: Any, options: dict[str, Any]) -> tuple[Any, str]:
        target = require("triton.backends.compiler", "triton").GPUTarget(
            "cuda", capability_of(self._arch), WARP_THREADS
        )
        log = io.StringIO()
        # A hit in Triton's own cache would print no log.
        with tempfile.TemporaryDirectory() as cache, contextlib.redirect_stdout(log):
            os.environ["TRITON_CACHE_DIR"] = cache
            try:
                compiled = self._triton.compile(source, target=target, options=options)
            except (Skip, MemoryError, OSError):
                raise
            except Exception as error:
                cause = _cause(error)
                if skip := re.search(r"\bskip: *(.*)", cause):
                    raise Skip(skip[1]) from None
                raise CandidateError(cause, trace=trace_of(error)) from None
        print(log.getvalue())
        return compiled, log.getvalue()


def _typed_scalar(value: Any, annotation: str) -> Any:
    import numpy as np

    if annotated := [dtype for dtype, name in _TYPES.items() if name == annotation]:
        return np.array(value, annotated[0])
    if type(value) is int:
        return np.array(value, np.int32 if -(2**31) <= value < 2**31 else np.int64)
    return np.array(value, np.float32 if type(value) is float else None)


def _cause(error: BaseException) -> str:
    """Triton quotes the kernel's source first, and says what is wrong last, in the innermost error."""
    while error.__cause__:
        error = error.__cause__
    if "ptxas" in (text := str(error)):
        return first_error(text.partition("stderr:")[2]) or last_line(text)
    return last_line(getattr(error, "error_message", None) or text) or type(error).__name__
