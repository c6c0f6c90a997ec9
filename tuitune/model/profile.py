"""What a profiler finds out about one candidate. Workers make these too, so they keep to Python 3.9."""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class RemarkKind(str, enum.Enum):
    VECTORISED = "vectorised"
    NOT_VECTORISED = "not vectorised"
    UNROLLED = "unrolled"


class Remark(NamedTuple):
    """What the compiler says that it did to one line of the source."""

    file: str
    line: int
    kind: RemarkKind
    # In the compiler's words: how, or why not.
    text: str
    source: str = ""


class Loop(NamedTuple):
    """A loop of the machine code with no other inside it."""

    # In the binary.
    address: int
    size_bytes: int
    # Its commonest line of the source, as "kernel.c:21", or else its function.
    place: str
    instruction_count: int
    # Those that compute, and the registers that they write.
    # Only the widest kind counts: vectors, floats or integers.
    arithmetic_count: int
    result_count: int
    # Those that read or write memory, or just the stack. They may compute too.
    memory_count: int
    stack_count: int
    vector_bits: int
    # The first of them.
    instructions: Sequence[str]


class Profile(NamedTuple):
    metrics: Mapping[str, float] = {}
    remarks: Sequence[Remark] = ()
    # The likeliest to be hot first.
    loops: Sequence[Loop] = ()
    # Addresses in the binary, each with how often a clock's tick found the kernel there. 0 stands for all other code.
    ticks: Sequence[tuple[int, int]] = ()
    # What this candidate's profile lacks, and why.
    note: str = ""
    # What this machine cannot give for any candidate, and what would mend that.
    lacking: str = ""
