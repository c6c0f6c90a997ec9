"""C, built into a shared library and called through ctypes."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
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
    UnavailableError,
    headers,
)
from tuitune.backends.c.call import RETURN_TYPES, Signature
from tuitune.backends.inputs import matching_files
from tuitune.model.errors import StudyError, suggest
from tuitune.study.shell import as_word
from tuitune.workers.child.channel import board
from tuitune.workers.child.tools import first_error, last_line, run_tool

# A folder has two links, and one more for each folder in it.
ONE_THREAD_LINKS = 3
_CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C")
# gcc and clang read these besides their flags.
_COMPILER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "COMPILER_PATH")


@dataclass
class COptions:
    # The C or C++ file. The parameters and the workload reach it as -D definitions.
    source: str
    # Called with the harness's arguments, in order.
    function: str
    # Flags, further sources and libraries.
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
        if (returns := self.options.returns) and returns not in RETURN_TYPES:
            raise StudyError(f"'c.returns' cannot be '{returns}'. {suggest(returns, RETURN_TYPES)}")

    def toolchain(self) -> dict[str, str]:
        variable, usual = ("CXX", "c++") if self.options.source.endswith(_CXX_SUFFIXES) else ("CC", "cc")
        written = self.options.compiler or os.environ.get(variable) or usual
        self._compiler = [written]
        with contextlib.suppress(ValueError):
            self._compiler = [written] if shutil.which(written) else shlex.split(written) or [written]
        if not (program := shutil.which(self._compiler[0])):
            raise UnavailableError(
                f"the C compiler '{written}' was not found. Install it, or set 'c.compiler' or ${variable}."
            )
        version = run_tool([*self._compiler, "--version"]).stdout.partition("\n")[0]
        # The predefined macros say what `-march=native` means here, and the search list whose a header is.
        target_flags = [flag for flag in self.options.flags if flag.startswith(("-m", "--target=", "--sysroot="))]
        probe = run_tool([*self._compiler, *target_flags, "-E", "-dM", "-v", "-x", "c", os.devnull], log_stdout=False)
        if probe.status:
            raise UnavailableError(f"'{written}' does not work: {first_error(probe.stderr) or last_line(probe.stderr)}")
        variables = [os.environ.get(name, "") for name in _COMPILER_VARIABLES]
        self._variable_folders = [folder for value in variables[:3] for folder in value.split(":") if folder]
        listed = re.findall(r"^ (/\S+)$", probe.stderr, re.MULTILINE)
        self._system_folders = tuple(
            f"{os.path.normpath(folder)}/" for folder in listed if folder not in self._variable_folders
        )
        # Linking it adds a tenth to a short compile, so only a source that speaks of it gets it.
        uses_libm = any(
            re.search(rb"math|complex|__builtin_", (self.study_dir / name).read_bytes())
            for name in self._compiled_files()
        )
        self._libraries = ["-lm"] if uses_libm else []
        stat = Path(program).stat()
        tuning = re.findall(r"-m(?:arch|tune|cpu)=\S+|--param\W+l[12]-\S+", probe.stderr)
        identity = [Path(program).resolve(), stat.st_size, stat.st_mtime_ns, probe.stdout, tuning, variables]
        return {
            "compiler": version or written,
            "compiler build and target": hashlib.sha256(repr(identity).encode()).hexdigest()[:16],
        }

    def build(self, candidate: Candidate) -> Built:
        source, flags = self.options.source, self.options.flags
        values = {**candidate.workload, **candidate.params}
        definitions = [f"-D{name}={as_word(value)}" for name, value in values.items()]
        # The source comes before the flags, since a library must follow what needs it.
        inputs = [f"./{source}" if source.startswith(("-", "@")) else source, *flags, *self._libraries]
        command = [*self._compiler, "-shared", "-fPIC", *definitions, *inputs, "-o", str(candidate.artifact)]
        finished = run_tool([*command, "-MD", "-MF", "-"], log_stdout=False)
        read = headers.parse_make_rules(finished.stdout)
        folders = [str(Path(source).parent), *headers.include_folders(flags), *self._variable_folders]
        candidate.dependencies = [
            *read,
            *headers.possible_shadows(read, folders),
            *headers.libraries_in_flags(flags),
        ]
        candidate.user_files = [path for path in read if not os.path.normpath(path).startswith(self._system_folders)]
        try:
            finished.raise_for_status()
        except CandidateError as error:
            # A missing header or library may turn up anywhere, and is in no list of dependencies.
            error.repeatable &= bool(read) and not re.search("fatal error|collect2|linker", finished.stderr)
            raise
        return Built()

    def open(self, device: str) -> dict[str, str]:
        text = (self.study_dir / self.options.source).read_text(errors="replace")
        self._signature = Signature(text, self.options.function, self.options.returns)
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
        return self._signature.bind(function, arguments)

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
        return not loader.dlopen(os.fsencode(library._name), os.RTLD_NOLOAD | os.RTLD_LAZY)
