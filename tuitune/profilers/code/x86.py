"""What an x86-64 instruction does, going by its name and operands in AT&T syntax."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tuitune.profilers.code.listing import Instruction

_FLOAT_OPERATION = (
    r"v?(?:h?add|h?sub|addsub|mul|div|r?sqrt|min|max|rcp|dp|dpbf|round|rndscale|scalef"
    r"|cmp\w*|f[nc]?m(?:add|sub|ul)\w*)\d*"
)
_PACKED = re.compile(
    rf"{_FLOAT_OPERATION}p[sdh]|v?p(?:h?add|h?sub|mul|madd|min|max|avg|abs|sad|dp|cmp|sign|opcnt|lzcnt|clmul)\w*"
    r"|v?p(?:sll|srl|sra|rol|ror)v?[wdq]|v?p(?:andn?|x?or|ternlog)[dq]?"
)
# Scalar code also uses these, for signs and conversions, so they count as vector code only in ymm or zmm registers.
_PACKED_IF_WIDE = re.compile(r"v(?:andn?|x?or)p[sd]|vcvtt?\w*(?:ps|pd|dq)\w*")
_SCALAR = re.compile(
    rf"{_FLOAT_OPERATION}s[sdh]|(?:add|adc|sub|sbb|i?mul|i?div|inc|dec|neg|not|and|x?or|s[ah][lr]|ro[lr]|popcnt)[bwlqx]?"
)
# With the same register as both operands, these only produce a constant.
_CONSTANT = re.compile(r"v?(?:p?xor|pcmpeq|psub|pternlog)\w* (?:\$\w+,)?(%\w+),\1\b.*")
_LAST_REGISTER = re.compile(r"(%\w+)(?:\{[%\w]+\})*$")
_WIDTHS = (("%zmm", 512), ("%ymm", 256), ("%xmm", 128))
_CONSTANT_TO_STACK = re.compile(r"(add|sub)q? \$0x([0-9a-f]+),%(rsp|r11)")
_BELOW = re.compile(r"-0x([0-9a-f]+)\(%(rsp|rbp)\b")
_PROBED_UP_TO = re.compile(r"leaq? -0x([0-9a-f]+)\(%rsp\),%r11")
WORD_BYTES = 8
PAGE_BYTES = 4096


def vector_bits(instruction: Instruction) -> int:
    """Returns the vector width of an arithmetic instruction, or 0 for a scalar or non-arithmetic one."""
    if "mm" not in instruction.operands or _CONSTANT.fullmatch(str(instruction)):
        return 0
    bits = next((bits for prefix, bits in _WIDTHS if prefix in instruction.operands), 0)
    is_packed = _PACKED.fullmatch(instruction.mnemonic) or (
        bits > 128 and _PACKED_IF_WIDE.fullmatch(instruction.mnemonic)
    )
    return bits if is_packed else 0


def computes(instruction: Instruction) -> bool:
    return bool(
        vector_bits(instruction)
        or (_SCALAR.fullmatch(instruction.mnemonic) and not _CONSTANT.fullmatch(str(instruction)))
    )


def destination(instruction: Instruction) -> str:
    """Returns the register that the instruction writes, or "" if it writes to memory."""
    found = _LAST_REGISTER.search(instruction.operands)
    return found[1] if found else ""


def touches_memory(instruction: Instruction) -> bool:
    return "(" in instruction.operands and not instruction.mnemonic.startswith(("lea", "nop", "prefetch", "j", "call"))


def touches_stack(instruction: Instruction, has_frame_pointer: bool) -> bool:
    bases = ("(%rsp", "(%rbp") if has_frame_pointer else ("(%rsp",)
    return touches_memory(instruction) and any(base in instruction.operands for base in bases)


def has_frame_pointer(instructions: Sequence[Instruction]) -> bool:
    return any(str(each) == "mov %rsp,%rbp" for each in instructions)


def ends_flow(instruction: Instruction) -> bool:
    """Whether control never falls through to the next instruction."""
    return instruction.mnemonic.startswith(("jmp", "ret", "ud2"))


def frame_bytes(instructions: Sequence[Instruction]) -> int:
    """Returns the size of a function's stack frame, not counting variable-length arrays."""
    depth = deepest = 0
    frame_depth: int | None = None
    for before, each in zip([None, *instructions], instructions):
        text = str(each)
        if each.mnemonic.startswith(("push", "pop")) and not each.mnemonic.startswith("popcnt"):
            depth += WORD_BYTES if each.mnemonic.startswith("push") else -WORD_BYTES
        elif text == "mov %rsp,%rbp":
            frame_depth = depth
        elif probed := _PROBED_UP_TO.fullmatch(text):
            # With -fstack-clash-protection, a loop moves the stack pointer to this address one page at a time.
            depth += int(probed[1], 16) - PAGE_BYTES
        elif moved := _CONSTANT_TO_STACK.fullmatch(text):
            size_bytes = (int(moved[2], 16) + 2**63) % 2**64 - 2**63
            if moved[3] == "rsp":
                depth += size_bytes if moved[1] == "sub" else -size_bytes
            elif str(before) == "mov %rsp,%r11":
                depth += size_bytes - PAGE_BYTES
        elif (below := _BELOW.search(text)) and (base := depth if below[2] == "rsp" else frame_depth) is not None:
            # A leaf function may use the red zone below the stack pointer.
            deepest = max(deepest, base + int(below[1], 16) * touches_memory(each))
        depth = max(depth, 0)
        deepest = max(deepest, depth)
    return deepest
