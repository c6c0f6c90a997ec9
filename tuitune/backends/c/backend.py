"""C, built into a shared library and called through ctypes."""

from __future__ import annotations

import ctypes
import importlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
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
    headers,
)
from tuitune.backends.c.call import RETURN_TYPES, Signature
from tuitune.backends.flags import check_flag_values, check_flags, definitions_for, fill_flags
from tuitune.backends.inputs import matching_files
from tuitune.model.crash import Located, Stack
from tuitune.model.errors import StudyError, suggest
from tuitune.study.shell import as_word
from tuitune.workers.child.backend import MachineCode, Memory, Timer
from tuitune.workers.child.channel import board
from tuitune.workers.child.reads.libraries import last_library, loaded_libraries

# A folder has two links, and one more for each folder in it.
ONE_THREAD_LINKS = 3
SIGNATURE_NAME = "signature.json"


@dataclass
class COptions:
    # The C or C++ file. The parameters and the workload reach it as -D definitions.
    source: str
    # Called with the harness's arguments, in order.
    function: str
    # Flags, further sources and libraries. ${...} holds an expression.
    flags: list[str] = field(default_factory=lambda: ["-O2"])
    # By default $CC or cc, and for C++ $CXX or c++.
    compiler: str = ""
    # The function's return type, where its definition does not spell it plainly.
    returns: str = ""
    # Globs of further files, such as data that the harness reads. An edit to one outdates the results.
    inputs: list[str] = field(default_factory=list)


class CBackend(Backend):
    Options = COptions
    options: COptions
    build_options = ("source", "flags", "compiler")
    artifact_name = "kernel.so"
    forks = True
    sanitizes = True
    # `Compiles` traces only the compiles that need it.
    tracing = "none"
    variables = ("CC", "CXX")
    _library: Any = None

    def files(self) -> list[str]:
        return [*self._compiled_files(), *self._inputs()]

    def _inputs(self) -> list[str]:
        return matching_files(self.options.inputs, self.study_dir, "c.inputs")

    def _compiled_files(self) -> list[str]:
        sources = [self.options.source, *headers.files_in_flags(self.options.flags, self.study_dir)]
        libraries = [
            name for name in headers.libraries_in_flags(self.options.flags) if (self.study_dir / name).is_file()
        ]
        return [*headers.reached_files(sources, self.options.flags, self.study_dir), *libraries]

    def measuring_files(self) -> list[str]:
        """A shared library is loaded with the kernel, and is no part of its binary."""
        return [*(name for name in self._compiled_files() if re.search(r"\.(so[.\d]*|dylib)$", name)), *self._inputs()]

    def validate(self, names: Sequence[str]) -> None:
        check_flags(self.options.flags, names, "c.flags")
        if (returns := self.options.returns) and returns not in RETURN_TYPES:
            raise StudyError(f"'c.returns' cannot be '{returns}'. {suggest(returns, RETURN_TYPES)}")

    def validate_values(self, names: Sequence[str], parameters: Mapping[str, Sequence[Any]]) -> None:
        check_flag_values(self.options.flags, parameters, "c.flags")

    def flags(self, names: Sequence[str]) -> Sequence[str]:
        return self.options.flags

    def loads_with(self, name: str, names: Sequence[str]) -> bool:
        return False

    def toolchain(self) -> dict[str, str]:
        # Imported late, so that the runner and the benchmark lane start without them.
        from tuitune.backends.c.compiler import Compiler
        from tuitune.backends.c.compiles import Compiles

        self._compiler = compiler = Compiler(self.options.compiler, self.options.source, self.options.flags)
        self._compiles = Compiles(compiler, self.study_dir)
        # Linking libm adds 10% to a short compile, so it is linked only for a source that may use it.
        uses_libm = any(
            re.search(rb"math|complex|__builtin_", (self.study_dir / name).read_bytes())
            for name in self._compiled_files()
        )
        self._libraries = ["-lm"] if uses_libm else []
        text = (self.study_dir / self.options.source).read_text(errors="replace")
        self._signature = Signature.in_source(text, self.options.function, self.options.returns)
        return compiler.facts

    def build(self, candidate: Candidate) -> Built:
        compiled = self._compiles.run(
            *self._arguments(candidate), candidate, definitions_for(self.options.flags, candidate.params)
        )
        try:
            compiled.finished.raise_for_status()
        except CandidateError as error:
            # A missing header or library may be installed later, so that failure is not cached.
            error.repeatable &= not compiled.may_lack_a_file
            raise
        # Stored with the binary, so that an edit to the source cannot change how this binary is called.
        (candidate.directory / SIGNATURE_NAME).write_text(json.dumps(self._signature))
        return Built()

    def _arguments(self, candidate: Candidate) -> tuple[list[str], list[str]]:
        """The definitions, and then the source with the flags, since a library must follow what needs it."""
        source, values = self.options.source, {**candidate.workload, **candidate.params}
        flags, defined = fill_flags(self.options.flags, values), definitions_for(self.options.flags, values)
        inputs = [f"./{source}" if source.startswith(("-", "@")) else source, *flags, *self._libraries]
        return [f"-D{name}={as_word(value)}" for name, value in defined.items()], inputs

    def build_sanitized(self, candidate: Candidate) -> dict[str, str]:
        from tuitune.backends.c.sanitized import build_sanitized

        (candidate.directory / SIGNATURE_NAME).write_text(json.dumps(self._signature))
        return build_sanitized(self._compiler, self._debug_command(candidate), candidate.artifact)

    def locate(self, candidate: Candidate, stacks: Sequence[Stack]) -> Located:
        from tuitune.backends.c.source_lines import SourceLines

        lines = SourceLines(candidate.artifact, self.options.function, self._own_sources())
        return lines.locate(stacks, self._debug_command(candidate))

    def machine_code(self, candidate: Candidate, scratch: Path, in_depth: bool) -> MachineCode:
        from tuitune.backends.c.remarks import with_remarks

        code = MachineCode(candidate.artifact, self.options.function)
        if not in_depth:
            return code
        return with_remarks(code, self._debug_command(candidate), self._compiler.is_gcc, scratch, self._own_sources())

    def _debug_command(self, candidate: Candidate) -> list[str]:
        """The command for a second build with debug information, without its `-o`."""
        from tuitune.backends.c.source_lines import with_debug_flags

        definitions, inputs = self._arguments(candidate)
        return with_debug_flags([*self._compiler.words, "-shared", "-fPIC", *definitions, *inputs])

    def _own_sources(self) -> Callable[[str], bool]:
        """Returns a test of whether a real path is one of the study's sources."""
        files = (str((self.study_dir / name).resolve()) for name in self._compiled_files())
        own, system = (f"{self.study_dir.resolve()}/", *files), self._compiler.system_folders
        return lambda path: path.startswith(own) and not path.startswith(system) and Path(path).is_file()

    def open(self, device: str) -> dict[str, str]:
        # Once, and not in each fork.
        importlib.import_module("tuitune.backends.c.loop")
        # The harness may have loaded one of the study's.
        own = [path for path in loaded_libraries() if not path.startswith("/") or path.startswith(f"{self.study_dir}/")]
        self._own_libraries, self._last_library = own, last_library()
        return {}

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        name = self.options.function
        try:
            self._library = ctypes.CDLL(str(candidate.artifact))
            function = self._library[name]
        except OSError as error:
            raise CandidateError(str(error).replace(f"{candidate.directory}/", "")) from None
        except AttributeError:
            raise CandidateError(
                f"No function '{name}' in the library: is it static, or C++ without extern \"C\"?"
            ) from None
        board.command(f"{name}({', '.join(arguments)}) in {candidate.artifact}")
        self._note_libraries(candidate)
        signature = Signature(*json.loads((candidate.directory / SIGNATURE_NAME).read_text()))
        # Libraries are noted again on closing, since the kernel may load more itself.
        return _Function(function, signature, arguments, lambda: self._note_libraries(candidate))

    def _note_libraries(self, candidate: Candidate) -> None:
        """Adds the loaded shared libraries to the dependencies, since the artifact does not contain them."""
        passing = (f"{candidate.directory.parent}/", f"{tempfile.gettempdir()}/")
        for path in (*self._own_libraries, *loaded_libraries(self._last_library)):
            if not (_is_installed(path) or path.startswith(passing)):
                candidate.dependencies.append(os.path.realpath(path) if "/../" in path else path)

    def has_unloaded(self) -> bool:
        # A thread that the kernel left may still be running its code.
        if (
            self._library is None
            or sys.platform != "linux"
            or Path("/proc/self/task").stat().st_nlink != ONE_THREAD_LINKS
        ):
            return False
        library, self._library, loader = self._library, None, ctypes.CDLL(None)
        loader.dlclose(ctypes.c_void_p(library._handle))
        # C++ can pin a library, whose symbols would then stand in for the next candidate's.
        return all(map(_is_installed, loaded_libraries(self._last_library)))


class _Function(Kernel):
    uses_arguments = True

    def __init__(self, function: Any, signature: Signature, arguments: Arguments, on_close: Callable[[], None]) -> None:
        call, self._bound = signature.bind(function, arguments)
        super().__init__(call, self._bound)
        self._function, self._signature, self._on_close = function, signature, on_close

    def plain_call(self) -> Callable[[], Any]:
        return self.call

    def native_timer(self, memory: Sequence[Memory], cold: bool) -> Timer | None:
        # Imported late, since a compile worker starts sooner without numpy.
        from tuitune.backends.c.loop import native_loop

        return native_loop(self._function, self._bound.args, memory, cold)

    def bound_to(self, arguments: Arguments) -> Kernel:
        return _Function(self._function, self._signature, arguments, self._on_close)

    def close(self) -> None:
        self._on_close()


def _is_installed(path: str) -> bool:
    """Whether a library belongs to Python, or to one of its packages."""
    return "/lib/python" in path or "/site-packages/" in path
