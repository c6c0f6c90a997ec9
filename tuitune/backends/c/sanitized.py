"""A build with AddressSanitizer and UndefinedBehaviorSanitizer, and what a Python process needs to load it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from tuitune.backends import CandidateError
from tuitune.backends.c.compiler import Compiler
from tuitune.model.causes import cause_in
from tuitune.workers.child.tools import run_program

# These follow the study's flags, and so override them. More optimisation would merge lines and drop accesses.
FLAGS = (
    *("-O1", "-g", "-fsanitize=address,undefined", "-U_FORTIFY_SOURCE"),
    *("-fno-omit-frame-pointer", "-fno-optimize-sibling-calls", "-Wno-error"),
)
OPTIONS = {
    # Python itself leaks.
    "ASAN_OPTIONS": "detect_leaks=0:handle_abort=1:handle_sigill=1:allow_addr2line=1:print_legend=0:color=never",
    "UBSAN_OPTIONS": "print_stacktrace=1:color=never",
}
# In the order in which they must be loaded. The sanitizer looks for C++'s `throw` only as it starts.
_RUNTIMES = (rb"\0(lib(?:asan|clang_rt\.asan[\w-]*)\.so[.\d]*)\0", rb"\0(lib(?:stdc\+\+|c\+\+abi)\.so[.\d]*)\0")


def build_sanitized(compiler: Compiler, command: Sequence[str], artifact: Path) -> dict[str, str]:
    """The command lacks only its output. Returns the variables for the process that loads it."""
    flags = [*FLAGS, *["-shared-libsan"] * (not compiler.is_gcc), "-o", str(artifact)]
    built = run_program([*command, *flags], log_stdout=False, log_stderr=False)
    if built.status:
        cause = cause_in(built.stderr, built.stdout)
        if re.search(r"(?:lib|-l)(?:asan|ubsan|clang_rt)", cause):
            package = "libasan and libubsan" if compiler.is_gcc else "compiler-rt (libclang-rt-dev in Debian)"
            cause = f"install the compiler's {package}. {cause}"
        raise CandidateError(cause)
    binary = artifact.read_bytes()
    names = [match[1].decode() for pattern in _RUNTIMES if (match := re.search(pattern, binary))]
    if not any("asan" in name for name in names):
        raise CandidateError("the compiler linked no shared runtime of AddressSanitizer.")
    asked = ([*compiler.words, f"-print-file-name={name}"] for name in names)
    return {"LD_PRELOAD": ":".join(run_program(each, log_stdout=False).stdout.strip() for each in asked), **OPTIONS}
