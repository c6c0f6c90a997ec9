"""What GCC and Clang say of the loops that they optimise."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from tuitune.backends.c.code_sections import Twin
from tuitune.model.causes import cause_in
from tuitune.model.profile import Remark, RemarkKind
from tuitune.workers.child.backend import MachineCode
from tuitune.workers.child.tools import run_program

GCC_FLAGS = ("-fopt-info-vec-loop-optimized-missed",)
CLANG_FLAGS = ("-Rpass=vectorize|loop-unroll", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize")
MAX_REMARKS = 80
MAX_TEXT_CHARS = 160
_SAID = re.compile(r"^(.+?):(\d+):\d+: (optimized|missed|remark): +(.*?)(?: \[-Rpass.*\])?$", re.MULTILINE)
_COLOURS = re.compile(r"\x1b\[[0-9;]*[mK]")
_GAVE_UP = ("couldn't vectorize loop", "loop not vectorized")
# These name the compiler's temporaries, or count its own iterations, and so differ where nothing else does.
_INCIDENTAL = re.compile(r": \S*_\d+\b.*| \(header execution count -?\d+\)|; allow .*|\.$")


def with_remarks(
    code: MachineCode, debug_command: Sequence[str], is_gcc: bool, scratch: Path, is_own: Callable[[str], bool]
) -> MachineCode:
    """From a second build, which counts only if its instructions are those that were timed."""
    twin = scratch / code.binary.name
    command = [*debug_command, *(GCC_FLAGS if is_gcc else CLANG_FLAGS), "-o", str(twin)]
    if (built := run_program(command, log_stdout=False, log_stderr=False)).status:
        return code._replace(note=f"It has no remarks, since its second build failed: {cause_in(built.stderr)}")
    if not Twin(code.binary, twin).is_same:
        return code._replace(
            note="It has no remarks, since a second build with -g has other code than the one that was timed."
        )
    return code._replace(binary=twin, remarks=remarks_in(built.stderr, is_own))


def remarks_in(output: str, is_own: Callable[[str], bool]) -> list[Remark]:
    """`is_own` tells the study's sources by their real paths."""
    found: list[Remark] = []
    # GCC gives its reason after it has said that it gave up, and Clang before.
    reason, awaits_reason = "", False
    for file, line, level, said in _SAID.findall(_COLOURS.sub("", output)):
        text = _INCIDENTAL.sub("", said)[:MAX_TEXT_CHARS]
        if text in _GAVE_UP:
            found.append(Remark(file, int(line), RemarkKind.NOT_VECTORISED, reason))
        elif level == "missed" and awaits_reason:
            found[-1] = found[-1]._replace(text=text.removeprefix("not vectorized: "))
        elif text.startswith(("loop not vectorized: ", "the cost-model indicates that vectorization")):
            reason = reason or text.removeprefix("loop not vectorized: ")
            continue
        elif level != "missed" and re.search(r"vectorized (?:using|loop|with)", text):
            found.append(Remark(file, int(line), RemarkKind.VECTORISED, text))
        elif level != "missed" and "unrolled" in text:
            found.append(Remark(file, int(line), RemarkKind.UNROLLED, text))
        elif level == "remark":
            continue
        reason, awaits_reason = "", text == _GAVE_UP[0]
    own = [each for each in dict.fromkeys(found) if is_own(os.path.realpath(each.file))]
    linecache.checkcache()
    return [
        each._replace(
            file=os.path.relpath(each.file), source=linecache.getline(each.file, each.line).strip()[:MAX_TEXT_CHARS]
        )
        for each in sorted(own, key=lambda each: each[:2])[:MAX_REMARKS]
    ]
