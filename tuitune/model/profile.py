"""A profiler's findings for one candidate. Workers import this module, so it must run on Python 3.9."""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class RemarkKind(str, enum.Enum):
    VECTORISED = "vectorised"
    NOT_VECTORISED = "not vectorised"
    UNROLLED = "unrolled"


class Remark(NamedTuple):
    """A compiler's optimisation remark about one line of the source."""

    file: str
    line: int
    kind: RemarkKind
    # In the compiler's words: how, or why not.
    text: str
    source: str = ""


class Loop(NamedTuple):
    """An innermost loop of the machine code."""

    # Its address in the binary.
    address: int
    size_bytes: int
    # The source line that most of its instructions come from, such as "kernel.c:21", or else its function's name.
    place: str
    instruction_count: int
    # The number of arithmetic instructions, and of distinct registers that they write. Only the widest kind that the
    # loop has is counted: vector, else floating-point, else integer.
    arithmetic_count: int
    result_count: int
    # The number of instructions that access memory, and of those that access the stack. They may also be arithmetic.
    memory_count: int
    stack_count: int
    vector_bits: int
    # The text of the first instructions.
    instructions: Sequence[str]


class Profile(NamedTuple):
    metrics: Mapping[str, float] = {}
    remarks: Sequence[Remark] = ()
    # The loop that is most likely to be hot comes first.
    loops: Sequence[Loop] = ()
    # Sampled addresses in the binary, each with its number of samples. Address 0 stands for all other code.
    ticks: Sequence[tuple[int, int]] = ()
    # What this candidate's profile lacks, and why.
    note: str = ""
    # What this machine cannot measure for any candidate, and how to fix that.
    lacking: str = ""
