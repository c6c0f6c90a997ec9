"""Running the C compiler so that all it reads is known, without tracing each compile.

The compiler lists the files that it included. The first compile with a given list and given flags is traced, which adds
the programs, the libraries and each place where a file was looked for. A later one with those has read the same.
"""

from __future__ import annotations

import functools
import os
import re
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tuitune.backends import Candidate, Finished, headers
from tuitune.backends.c.compiler import Compiler
from tuitune.backends.overrides import PREPROCESSED_BYTES, may_be_flagged, may_override, refuse_overrides
from tuitune.workers.child.capped import Capped
from tuitune.workers.child.channel import board
from tuitune.workers.child.tools import KEPT_BYTES, run_program
from tuitune.workers.child.tracing.watch import BuildWatch

# With these, a source can look for files that the compiler does not list, and others for each candidate.
_LOOKS_FOR_FILES = re.compile(rb"__has_include|__has_embed|incbin|INCBIN|\.include|comment *\( *lib")
_LEFT_UNLISTED = re.compile("fatal error|collect2|linker")
_HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".gch", ".pch")
MAX_FLAG_SETS = 256

# The files that each kind of compile has read.
_Reads = dict[tuple[frozenset[str], bool], list[str]]


class Compiled(NamedTuple):
    finished: Finished
    listed: frozenset[str]

    @property
    def may_lack_a_file(self) -> bool:
        return bool(self.finished.status) and not (self.listed and not _LEFT_UNLISTED.search(self.finished.stderr))

    @property
    def kind(self) -> tuple[frozenset[str], bool]:
        """Compiles of one kind read the same files. A failed one reads fewer, as it never reaches the linker."""
        return self.listed, bool(self.finished.status)


class Compiles:
    """Runs all the compiles of one worker. The worker is replaced when a file that it has read changes."""

    def __init__(self, compiler: Compiler, study_dir: Path) -> None:
        self._compiler = compiler
        self._watch = BuildWatch(study_dir)
        self._read_with: Callable[..., _Reads] = functools.lru_cache(MAX_FLAG_SETS)(lambda *inputs: {})
        self._has_flag_for_parameter = False
        # A wrapper script may read other files for each candidate.
        self._traces_all = compiler.is_script()
        # A named pipe takes the lists: -pipe gives stdout to the assembler, and each source would overwrite a file.
        os.mkfifo(lists := f"{tempfile.mkdtemp()}/lists")
        self._lists_fd = os.open(lists, os.O_RDWR | os.O_NONBLOCK)
        assembler = ["-Xassembler", "--MD", "-Xassembler", lists] if compiler.is_gcc else []
        self._listing_flags = ["-MD", "-MF", lists, *assembler]

    def run(
        self, definitions: Sequence[str], inputs: Sequence[str], candidate: Candidate, tuned: Mapping[str, Any]
    ) -> Compiled:
        """Builds the candidate's artifact, and fills in what that read.

        `inputs` are the sources and the flags, and `tuned` the parameters among the definitions.
        """
        read = self._read_with(*inputs)
        arguments = ["-fPIC", *definitions, *inputs]
        whole = ["-shared", *arguments, "-o", str(candidate.artifact)]
        board.command(f"{self._compiler.shown} {shlex.join(whole)}")
        compiled = None if self._traces_all or not read else self._compile(whole, candidate, logged=True)
        if compiled and compiled.kind in read and not compiled.may_lack_a_file:
            candidate.dependencies = read[compiled.kind]
        else:
            logged = compiled is None
            compiled = self._watch.build(candidate, lambda: self._compile(whole, candidate, logged=logged))
            self._learn(compiled, candidate, read)
            unlisted = [name for name in candidate.dependencies if name not in compiled.listed]
            self._has_flag_for_parameter |= may_be_flagged([*self._compiler.words, *inputs], unlisted, tuned)
        if self._has_flag_for_parameter or may_override(compiled.listed, tuned):
            self._ask_for_overrides(arguments, tuned)
        return compiled

    def _compile(self, arguments: Sequence[str], candidate: Candidate, *, logged: bool) -> Compiled:
        lists = Capped(KEPT_BYTES)
        command = [*self._compiler.words, *arguments, *self._listing_flags]
        finished = run_program(command, log_stdout=False, log_stderr=logged, also=(self._lists_fd, lists))
        own = (f"{tempfile.gettempdir()}/", f"{candidate.directory}/")
        return Compiled(
            finished, frozenset(name for name in headers.parse_make_rules(lists.text()) if not name.startswith(own))
        )

    def _learn(self, compiled: Compiled, candidate: Candidate, read: _Reads) -> None:
        if not candidate.knows_dependencies:
            candidate.dependencies += [self._compiler.program, *filter(os.path.isfile, compiled.listed)]
        if not candidate.knows_dependencies or candidate.written:
            self._traces_all = True
        elif not (self._traces_all or compiled.may_lack_a_file):
            read[compiled.kind] = candidate.dependencies
            self._traces_all = not self._is_told_by_list(compiled.listed, candidate.dependencies)

    def _is_told_by_list(self, listed: frozenset[str], read: list[str]) -> bool:
        files = {os.path.realpath(name) for name in listed if os.path.isfile(name)}  # noqa: PTH113
        included = {os.path.realpath(name) for name in read if name.endswith(_HEADER_SUFFIXES) and os.path.isfile(name)}  # noqa: PTH113
        # Flags such as -MMD shorten the list, or send it elsewhere.
        if not files or not included <= files:
            return False
        own = [file for file in files if not file.startswith(self._compiler.system_folders)]
        return not any(_LOOKS_FOR_FILES.search(Path(file).read_bytes()) for file in own)

    def _ask_for_overrides(self, arguments: Sequence[str], tuned: Mapping[str, Any]) -> None:
        command = [*self._compiler.words, *arguments, "-E", "-dD", "-w"]
        said = run_program(command, log_stdout=False, log_stderr=False, kept_bytes=PREPROCESSED_BYTES)
        refuse_overrides(said.stdout, tuned)
