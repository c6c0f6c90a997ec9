"""The entry point of the `code` profiler."""

from __future__ import annotations

import shutil
from pathlib import Path

from tuitune.model.profile import Profile
from tuitune.profilers.code import listing, loops, x86
from tuitune.workers.child.backend import Backend, UnavailableError
from tuitune.workers.child.profiling.profiler import Profiler, Subject


class Code(Profiler):
    calls_kernel = False

    def why_not(self, backend: Backend, artifact: Path) -> str:
        return "" if backend.has_machine_code(artifact) else "the build leaves no machine code for a CPU"

    def profile(self, subject: Subject) -> Profile:
        if not shutil.which("objdump"):
            raise UnavailableError("The profiler 'code' needs objdump. Install binutils.")
        code = subject.backend.machine_code(subject.candidate, subject.scratch, subject.in_depth)
        whole = listing.disassemble(code.binary, with_lines=subject.in_depth)
        if whole.is_static_program:
            return Profile(note="The program is linked statically, so its code cannot be told from the C library's.")
        if not (functions := whole.reached_from(code.entry)):
            return Profile(note="The binary has no machine code of its own.")
        metrics = {"code_bytes": sum(function.size_bytes for function in functions)}
        if not whole.is_x86_64:
            lacking = "The profiler 'code' gives vector_bits, stack_bytes and loops only for x86-64."
            return Profile(metrics, code.remarks, note=code.note, lacking=lacking)
        metrics["vector_bits"] = max(x86.vector_bits(each) for function in functions for each in function.instructions)
        metrics["stack_bytes"] = _stack_bytes(whole, functions)
        found = loops.innermost(functions) if subject.in_depth else []
        return Profile(metrics, code.remarks, found, note=code.note)


def _stack_bytes(whole: listing.Listing, functions: list[listing.Function]) -> int:
    """Returns the stack size of the deepest chain of calls. A recursive function counts once."""
    deepest: dict[int, int] = {}
    pending = [(function, False) for function in reversed(functions)]
    while pending:
        function, has_callees = pending.pop()
        if has_callees:
            below = (deepest[callee.address] for callee in whole.named_by(function))
            deepest[function.address] = x86.frame_bytes(function.instructions) + max(below, default=0)
        elif function.address not in deepest:
            deepest[function.address] = 0
            pending += [(function, True), *((callee, False) for callee in whole.named_by(function))]
    return max(deepest.values())
