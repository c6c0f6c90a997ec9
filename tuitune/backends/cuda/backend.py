"""CUDA C++, built into a cubin by nvcc."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tuitune.backends import Built, Candidate, CandidateError, UnavailableError, headers
from tuitune.backends.cuda.cubin import CubinBackend, check_grid, check_sizes, size_of, sizes_of
from tuitune.backends.cuda.launch import Launch
from tuitune.backends.flags import check_flag_values, check_flags, definitions_for, fill_flags, names_in
from tuitune.backends.overrides import PREPROCESSED_BYTES, may_override, refuse_overrides
from tuitune.model.causes import cause_in, last_line
from tuitune.study.expressions import Expression
from tuitune.study.shell import as_word
from tuitune.workers.child.tools import run_program, run_tool

PRELUDE_NAME = "parameters.h"
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_LINE_MARKER = re.compile(r'^# \d+ "(.*)".*', re.MULTILINE)
_RUNTIME_HEADER = "cuda_runtime.h"


@dataclass
class CudaOptions:
    # The .cu file. The parameters and the workload reach it as -D definitions.
    source: str
    # Its __global__ function.
    function: str
    # Numbers or expressions, for x, y and z.
    grid: list[int | str]
    # The threads of a block, in the same form.
    block: list[int | str]
    # A number or an expression.
    dynamic_shared_bytes: int | str = 0
    # For nvcc. ${...} holds an expression.
    flags: list[str] = field(default_factory=list)
    # Empty means this machine's first GPU.
    arch: str = ""
    # By default nvcc.
    compiler: str = ""
    # Overwrite the L2 cache before each timed launch, outside the timing.
    flush_l2: bool = False


class CudaBackend(CubinBackend):
    Options = CudaOptions
    options: CudaOptions
    build_options = ("source", "flags", "compiler", "arch")
    notes = (PRELUDE_NAME,)
    variables = ()

    def files(self) -> list[str]:
        sources = [self.options.source, *headers.files_in_flags(self.options.flags, self.study_dir)]
        return headers.reached_files(sources, self.options.flags, self.study_dir)

    def validate(self, names: Sequence[str]) -> None:
        self.check_arch()
        check_flags(self.options.flags, names, "cuda.flags")
        check_sizes(self.options.grid, names, "cuda.grid")
        check_sizes(self.options.block, names, "cuda.block")
        check_sizes([self.options.dynamic_shared_bytes], names, "cuda.dynamic_shared_bytes")

    def validate_values(self, names: Sequence[str], parameters: Mapping[str, Sequence[Any]]) -> None:
        check_flag_values(self.options.flags, parameters, "cuda.flags")

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        return self.options.flags

    def needs_to_build(self, name: str, names: Sequence[str]) -> bool:
        options = self.options
        return name in names_in(options.flags) | _names_in_sizes([*options.block, options.dynamic_shared_bytes])

    def loads_with(self, name: str, names: Sequence[str]) -> bool:
        return name in _names_in_sizes(self.options.grid)

    @property
    def _has_late_grid(self) -> bool:
        """Whether the grid depends on a name in `compile.without`, so that it is computed at load time."""
        return not _names_in_sizes(self.options.grid).isdisjoint(self.without)

    def launch_of(self, candidate: Candidate) -> Launch:
        launch = super().launch_of(candidate)
        if self._has_late_grid:
            launch.grid = sizes_of(self.options.grid, {**candidate.workload, **candidate.params}, "cuda.grid")
            check_grid(launch.grid)
        return launch

    def toolchain(self) -> dict[str, str]:
        written = self.options.compiler or "nvcc"
        if not (compiler := shutil.which(written)):
            raise UnavailableError(
                f"the CUDA compiler '{written}' was not found. Put the CUDA toolkit's bin folder on PATH, "
                "set 'cuda.compiler', or install it with: conda install -c conda-forge cuda-nvcc"
            )
        self._compiler, self._arch = compiler, self.find_arch()
        probe = run_tool([compiler, f"-arch={self._arch}", "-E", "-x", "cu", os.devnull], log_stdout=False)
        if probe.status:
            raise UnavailableError(f"'{written}' does not work: {cause_in(probe.stderr)}")
        return {"nvcc": last_line(run_tool([compiler, "--version"]).stdout), "arch": self._arch}

    def build(self, candidate: Candidate) -> Built:
        options, values = self.options, {**candidate.workload, **candidate.params}
        prelude, rules = candidate.directory / PRELUDE_NAME, candidate.directory / "kernel.d"
        files = self.files()
        for path in (self.study_dir / options.source, prelude):
            if special := re.search(r'[$`"\\]', str(path)):
                raise UnavailableError(f"nvcc passes paths through a shell, so {path} must have no {special[0]}")
        definitions = [
            f"#define {name} {as_word(value)}\n" for name, value in definitions_for(options.flags, values).items()
        ]
        tuned = definitions_for(options.flags, candidate.params)
        prelude.write_text("".join(definitions), encoding="utf-8")
        flags = fill_flags(options.flags, values)
        arguments = [f"-arch={self._arch}", *flags]
        # nvcc splits a list of files at commas, unless they are in quotes.
        arguments += ["-include", f'"{prelude}"' if "," in str(prelude) else str(prelude)]
        arguments += ["-x", "cu", os.path.join(".", options.source)]  # noqa: PTH118
        prelude.write_text("".join([*self._library_includes(files, arguments), *definitions]), encoding="utf-8")
        command = [self._compiler, "-cubin", "-Xptxas", "-v", *arguments, "-o", str(candidate.artifact)]
        finished = run_tool([*command, "-MD", "-MF", str(rules)])
        # The rule's target is a path whose spaces nvcc does not escape.
        rule = rules.read_text(errors="replace").partition(" : ")[2] if rules.exists() else ""
        read = [path for path in headers.parse_make_rules(rule) if Path(path).name != PRELUDE_NAME]
        rules.unlink(missing_ok=True)
        # Used where builds cannot be traced.
        candidate.dependencies = [
            self._compiler,
            *(os.path.realpath(path) if "/../" in path else path for path in read),
        ]
        if may_override([*files, *read], tuned):
            asking = [self._compiler, "-E", "-Xcompiler", "-dD,-w", *arguments]
            said = run_program(asking, log_stdout=False, log_stderr=False, kept_bytes=PREPROCESSED_BYTES)
            refuse_overrides(said.stdout, tuned, PRELUDE_NAME)
        try:
            finished.raise_for_status()
        except CandidateError as error:
            # A missing header is as often the machine's fault as the source's, so that failure may not repeat.
            error.repeatable &= bool(read)
            raise
        function, log = self._entry(finished.stderr)
        launch = Launch(
            function,
            self._arch,
            sizes_of([1] if self._has_late_grid else options.grid, values, "cuda.grid"),
            sizes_of(options.block, values, "cuda.block"),
            size_of(options.dynamic_shared_bytes, values, "cuda.dynamic_shared_bytes", least=0),
        )
        return self.finish(candidate, launch, log)

    def _library_includes(self, files: list[str], arguments: list[str]) -> list[str]:
        """The library headers to include before our macros, so that a parameter named T or N cannot alter them."""
        own = {Path(name).name for name in files}
        texts = [(self.study_dir / name).read_text(errors="replace") for name in files]
        named = {name for text in texts for name in _INCLUDE.findall(text) if Path(name).name not in own}
        included = [_RUNTIME_HEADER]
        if named - {_RUNTIME_HEADER}:
            # Only the preprocessor knows which of them an #if or a comment leaves out.
            asking = [self._compiler, "-E", "-Xcompiler", "-dI,-w", *arguments]
            said = run_program(asking, log_stdout=False, log_stderr=False, kept_bytes=PREPROCESSED_BYTES)
            # If it fails, so will the build, and at the source's own line.
            parts = _LINE_MARKER.split("" if said.status else said.stdout)
            lines = "".join(text for file, text in zip(parts[1::2], parts[2::2]) if Path(file).name in own)
            included += [name for name in _INCLUDE.findall(lines) if name in named]
        return [f"#include <{name}>\n" for name in dict.fromkeys(included)]

    def _entry(self, ptxas_log: str) -> tuple[str, str]:
        """The kernel's symbol, which C++ may have mangled, and its part of the log."""
        parts = re.split(r"Compiling entry function '([^']+)'", ptxas_log)
        logs, name = dict(zip(parts[1::2], parts[2::2])), self.options.function
        mangled = [symbol for symbol in logs if symbol.startswith("_Z") and f"{len(name)}{name}" in symbol]
        if name not in logs and len(mangled) != 1:
            raise CandidateError(
                f"'cuda.function' = '{name}' must name one __global__ function. "
                f"The source has: {', '.join(logs) or 'none'}",
                repeatable=True,
            )
        symbol = name if name in logs else mangled[0]
        return symbol, logs[symbol]


def _names_in_sizes(sizes: Sequence[int | str]) -> set[str]:
    return {name for size in sizes for name in Expression(str(size), "a size").names}
