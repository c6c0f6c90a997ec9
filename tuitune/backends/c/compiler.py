"""Finding the C compiler, and asking it what it is."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from tuitune.backends import UnavailableError
from tuitune.backends.programs import describe_program
from tuitune.model.causes import cause_in
from tuitune.workers.child.cpu import cpu_identity
from tuitune.workers.child.tools import run_tool

_CXX_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".C")


class Compiler:
    def __init__(self, chosen: str, source: str, flags: Sequence[str]) -> None:
        variable, usual = ("CXX", "c++") if source.endswith(_CXX_SUFFIXES) else ("CC", "cc")
        written = chosen or os.environ.get(variable) or usual
        self.words = [written]
        with contextlib.suppress(ValueError):
            self.words = [written] if shutil.which(written) else shlex.split(written) or [written]
        # Flags in an environment variable may be private, so they are not recorded.
        self.shown = f"${variable}" if len(self.words) > 1 and not chosen else shlex.join(self.words)
        name = chosen or self.words[0]
        if not (program := shutil.which(self.words[0])):
            raise UnavailableError(
                f"the C compiler '{name}' was not found. Install it, or set 'c.compiler' or ${variable}."
            )
        self.program = program
        version = run_tool([*self.words, "--version"]).stdout.partition("\n")[0]
        # The predefined macros say what `-march=native` means here.
        fixed = [flag for flag in flags if "${" not in flag]
        target_flags = [
            flag for flag in fixed if flag.startswith(("-m", "--target=", "--sysroot=")) and flag != "-mllvm"
        ]
        probe = run_tool([*self.words, *target_flags, "-E", "-dM", "-v", "-x", "c", os.devnull], log_stdout=False)
        if probe.status:
            raise UnavailableError(f"'{name}' does not work: {cause_in(probe.stderr)}")
        self.is_gcc = "\ngcc version " in probe.stderr
        added = {folder for each, value in os.environ.items() if each.endswith("PATH") for folder in value.split(":")}
        listed = re.findall(r"^ (/\S+)$", probe.stderr, re.MULTILINE)
        self.system_folders = tuple(f"{os.path.realpath(folder)}/" for folder in listed if folder not in added)
        tuning = re.findall(r"-m(?:arch|tune|cpu)=\S+|--param\W+l[12]-\S+", probe.stderr)
        target = [sorted(re.findall(r"^#define __.*", probe.stdout, re.MULTILINE)), tuning]
        self.facts = {
            "compiler": version or name,
            "compiler build": describe_program(program),
            "target": hashlib.sha256(repr(target).encode()).hexdigest()[:16],
        }
        # These can ask for this CPU's instructions where the probe does not see it.
        if fixed != flags or any(flag.startswith(("@", "-specs", "--config", "-xHost")) for flag in flags):
            self.facts["built on"] = cpu_identity()

    def is_script(self) -> bool:
        with contextlib.suppress(OSError), Path(self.program).open("rb") as program:
            return program.read(2) == b"#!" or any(map(os.path.isfile, self.words[1:]))
        return True
