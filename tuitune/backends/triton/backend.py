"""Triton, compiled by its own JIT to a cubin. The benchmark lane needs neither Triton nor PyTorch."""

from __future__ import annotations

import contextlib
import io
import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tuitune.backends import Arguments, Built, Candidate, CandidateError, Kernel, Skip, UnavailableError
from tuitune.backends.cuda.cubin import CubinBackend, capability_of, check_sizes, sizes_of
from tuitune.backends.inputs import matching_files
from tuitune.backends.sdk import require
from tuitune.backends.triton.call import ALIGNMENT_BYTES, Call, Pointer, launch_of, map_items
from tuitune.backends.triton.configs import as_value
from tuitune.backends.triton.offline import OfflineDriver
from tuitune.model.causes import first_error, last_line
from tuitune.model.errors import StudyError
from tuitune.workers.child.channel import board
from tuitune.workers.child.user_code import import_file, trace_of

if TYPE_CHECKING:
    from tuitune.backends.triton.recorded import Recorded

# Parameters that go to the compiler, whether or not the kernel takes them.
COMPILER_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion")
PTX_NAME = "kernel.ptx"
_NAMING_KEYS = ("source", "function", "grid")


@dataclass
class TritonOptions:
    # The Python file.
    source: str = ""
    # Its kernel.
    function: str = ""
    # Numbers or expressions, for x, y and z.
    grid: list[int | str] = field(default_factory=list)
    # In place of those three: the folder of calls that `tuitune capture` wrote.
    captured: str = ""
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
        options = self.options
        for key in _NAMING_KEYS:
            if options.captured and getattr(options, key):
                raise StudyError(f"'triton.captured' already says what 'triton.{key}' would. Remove one of them.")
            if not options.captured and not getattr(options, key):
                raise StudyError(f"the key 'triton.{key}' is missing")
        own = self._recorded().files(options.captured) if options.captured else [options.source]
        return [*own, *matching_files(options.inputs, self.study_dir, "triton.inputs")]

    def validate(self, names: Sequence[str]) -> None:
        self.check_arch()
        if not self.options.captured:
            check_sizes(self.options.grid, names, "triton.grid")

    def needs_to_build(self, name: str, names: Sequence[str]) -> bool:
        """The arguments' shapes and scalars are part of the build, and any name may decide them."""
        return True

    def toolchain(self) -> dict[str, str]:
        # Without a GPU, the ptxas log is the only source of register and spill counts.
        os.environ["TRITON_DUMP_PTXAS_LOG"] = "1"
        # It may be left over from a capture, and an interpreted kernel has no binary.
        os.environ.pop("TRITON_INTERPRET", None)
        self._triton = triton = require("triton", "triton")
        self._arch = self.find_arch()
        OfflineDriver(lambda: self._arch).activate()
        if self.options.captured:
            from tuitune.backends.triton.captured import CapturedKernel

            self._call_for = CapturedKernel(self._recorded()).call_for
        else:
            self._kernel, self._call_for = self._named_kernel(), self._named_call
        return {"triton": triton.__version__, "arch": self._arch}

    def build(self, candidate: Candidate) -> Built:
        kernel, call = self._call_for(candidate)
        board.command(f"compile {kernel.__name__} with {candidate.params} for {self._arch}")
        compiled, log = self._compile(kernel, call)
        _refuse_too_much_tensor_memory(compiled.metadata, self._arch)
        candidate.artifact.write_bytes(compiled.asm["cubin"])
        (candidate.directory / PTX_NAME).write_text(compiled.asm["ptx"])
        defaults = {parameter.name: parameter.default for parameter in kernel.params}
        return self.finish(candidate, launch_of(compiled, call, defaults, self._arch), log)

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        if self.options.captured:
            self._recorded().refuse_other_layouts(candidate.workload, arguments)
        return super().load(candidate, arguments)

    def _recorded(self) -> Recorded:
        from tuitune.backends.triton.recorded import Recorded

        return Recorded(self.study_dir / self.options.captured)

    def _named_kernel(self) -> Any:
        kernel: Any = getattr(import_file(self.study_dir / self.options.source), self.options.function, None)
        # Unwrap `triton.autotune`, since tuitune does the tuning.
        while not isinstance(kernel, self._triton.JITFunction) and hasattr(kernel, "fn"):
            kernel = kernel.fn
        if not isinstance(kernel, self._triton.JITFunction):
            raise UnavailableError(f"{self.options.source} has no @triton.jit function '{self.options.function}'")
        return kernel

    def _named_call(self, candidate: Candidate) -> tuple[Any, Call]:
        import numpy as np

        kernel, values = self._kernel, {**candidate.workload, **candidate.params}
        given = {
            **{name: as_value(value) for name, value in values.items()},
            **self.blank_arguments(candidate.workload),
        }
        keywords = {name: given[name] for name in COMPILER_OPTIONS if name in values}
        for parameter in kernel.params:
            if (name := parameter.name) not in given and not parameter.has_default:
                raise UnavailableError(
                    f"{self.options.function}() takes '{name}', "
                    "which is not among the harness's arguments, the parameters or the workload's keys"
                )
            value = given.get(name, parameter.default)
            # Forget the cached type, since the previous workload's argument may have had another.
            vars(parameter).pop("annotation_type", None)
            if isinstance(value, np.generic) and not (parameter.is_constexpr or parameter.annotation_type):
                # A NumPy scalar fixes the type, as an annotation would.
                parameter.annotation_type = _triton_type(name, value.dtype.name)
            keywords[name] = map_items(_for_triton, name, value)
        return kernel, Call(keywords, sizes_of(self.options.grid, values, "triton.grid"))

    def _compile(self, kernel: Any, call: Call) -> tuple[Any, str]:
        log = io.StringIO()
        # A hit in one of Triton's own caches would print no log.
        kernel.device_caches.clear()
        with tempfile.TemporaryDirectory() as cache, contextlib.redirect_stdout(log):
            os.environ["TRITON_CACHE_DIR"] = cache
            try:
                compiled = kernel.run(grid=call.grid, warmup=True, **call.keywords)
            except (Skip, MemoryError, OSError):
                raise
            except Exception as error:
                cause = _cause(error)
                if skip := re.search(r"\bskip: *(.*)", cause):
                    raise Skip(skip[1]) from None
                raise CandidateError(cause, trace=trace_of(error)) from None
        print(log.getvalue())
        return compiled, log.getvalue()


def _refuse_too_much_tensor_memory(facts: Any, arch: str) -> None:
    """The driver does not check this limit, and Triton checks it only when it loads the kernel."""
    columns, limit = getattr(facts, "tmem_size", 0) or 0, 576 if capability_of(arch) == 107 else 512
    if columns > limit:
        raise CandidateError(f"Too much tensor memory: {columns:,} columns, and {arch} has {limit}", repeatable=True)


def _for_triton(name: str, value: Any) -> Any:
    import numpy as np

    if isinstance(value, list) and any(isinstance(item, np.ndarray) for item in value):
        raise UnavailableError(f"the argument '{name}' is a list of arrays, and Triton takes only a tuple of them")
    if isinstance(value, np.ndarray):
        _triton_type(name, value.dtype.name)
        return Pointer(name, 0, value.dtype.name, value.ctypes.data % ALIGNMENT_BYTES)
    return value.item() if isinstance(value, np.generic) else value


def _triton_type(argument: str, type_name: str) -> str:
    try:
        return str(require("triton._utils", "triton").canonicalize_dtype(type_name))
    except KeyError:
        raise UnavailableError(f"the argument '{argument}' is of {type_name}, which Triton does not have") from None


def _cause(error: BaseException) -> str:
    """Triton quotes the kernel's source first, and says what is wrong last, in the innermost error."""
    while error.__cause__:
        error = error.__cause__
    if "ptxas" in (text := str(error)):
        return first_error(text.partition("stderr:")[2]) or last_line(text)
    return last_line(getattr(error, "error_message", None) or text) or type(error).__name__
