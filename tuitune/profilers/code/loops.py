"""The innermost loops of some functions."""

from __future__ import annotations

import collections
import re
from collections.abc import Sequence

from tuitune.model.profile import Loop
from tuitune.profilers.code import x86
from tuitune.profilers.code.listing import Function, Instruction

MAX_LOOPS = 8
MAX_KEPT_INSTRUCTIONS = 60
# For guessing which loop is hot: the assumed iterations of each loop, and the bits of one scalar operation.
ROUNDS = 4
SCALAR_BITS = 32


def innermost(functions: Sequence[Function]) -> list[Loop]:
    """Returns the innermost loops. The most deeply nested, with the most arithmetic, come first."""
    found = []
    for function in functions:
        spans, code = _loops_of(function.instructions), function.instructions
        has_frame_pointer = x86.has_frame_pointer(code)
        for first, last in spans:
            if not any(first <= start and end <= last for start, end in spans - {(first, last)}):
                body = code[first : last + 1]
                depth = len({start for start, end in spans if start <= first and last <= end})
                work = sum(x86.vector_bits(each) or SCALAR_BITS for each in body if x86.computes(each))
                found.append((ROUNDS**depth * work, _described(body, function.name, has_frame_pointer)))
    return [loop for _, loop in sorted(found, reverse=True)[:MAX_LOOPS]]


def _loops_of(code: Sequence[Instruction]) -> set[tuple[int, int]]:
    """Returns each loop's first and last index. A backward jump is a loop only if its target can reach it again."""
    index_of = {each.address: index for index, each in enumerate(code)}
    jumps = {index: index_of.get(each.target) for index, each in enumerate(code) if each.mnemonic.startswith("j")}
    spans = set()
    for last, first in jumps.items():
        if first is not None and first <= last:
            reached: set[int | None] = {first}
            for index in range(first, last):
                if index in reached:
                    reached.update([jumps.get(index), None if x86.ends_flow(code[index]) else index + 1])
            if last in reached:
                spans.add((first, last))
    return spans


def _described(body: Sequence[Instruction], function: str, has_frame_pointer: bool) -> Loop:
    computing = [each for each in body if x86.computes(each)]
    on_floats = [each for each in computing if "%xmm" in each.operands]
    working = [each for each in computing if x86.vector_bits(each)] or on_floats or computing
    places = collections.Counter(each.place for each in working or body if each.place).most_common(1)
    return Loop(
        address=body[0].address,
        size_bytes=body[-1].address + body[-1].size_bytes - body[0].address,
        place=places[0][0] if places else function[:80],
        instruction_count=len(body),
        arithmetic_count=len(working),
        result_count=len({x86.destination(each) for each in working} - {""}),
        memory_count=sum(map(x86.touches_memory, body)),
        stack_count=sum(x86.touches_stack(each, has_frame_pointer) for each in body),
        vector_bits=max(map(x86.vector_bits, body)),
        instructions=[_shown(each, body[0].address) for each in body[:MAX_KEPT_INSTRUCTIONS]],
    )


def _shown(instruction: Instruction, top: int) -> str:
    if instruction.mnemonic.startswith("j") and instruction.target:
        return f"{instruction.mnemonic} top{f'{instruction.target - top:+#x}' * (instruction.target != top)}"
    return re.sub(r"[0-9a-f]+ <(.*)>", r"\1", str(instruction))[:80]
