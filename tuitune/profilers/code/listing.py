"""A binary's functions and their instructions, as objdump lists them."""

from __future__ import annotations

import bisect
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tuitune.workers.child.backend import CandidateError
from tuitune.workers.child.tools import run_program

MAX_LISTING_BYTES = 1 << 26
# What the C runtime adds to every binary.
_RUNTIME = re.compile(r"_start|_dl_\w+|(?:de)?register_tm_clones|__do_global_dtors_aux|frame_dummy|call_weak_fn")
_FUNCTION = re.compile(r"([0-9a-f]+) <(.+)>:")
_PLACE = re.compile(r"(/.+):(\d+)(?: \(discriminator \d+\))?")
_TARGET = re.compile(r"\b([0-9a-f]+) <([^>@+]*)(@?)")
_PREFIXES = re.compile(r"^(?:(?:bnd|notrack|lock|rep\w*|data16|cs|ds|\{\w+\}) +)+")
_PADDING = re.compile(r"nop.*|int3 |xchg %ax,%ax")


class Instruction(NamedTuple):
    address: int
    size_bytes: int
    mnemonic: str
    operands: str
    # `target` is the address that it jumps to or refers to, or 0. `bound_symbol` is the symbol at that address, if the
    # dynamic loader resolves it.
    target: int
    bound_symbol: str
    place: str

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.operands}"


@dataclass
class Function:
    address: int
    name: str
    instructions: list[Instruction] = field(default_factory=list)

    @property
    def size_bytes(self) -> int:
        """The function's size, without the padding after it."""
        last = next((each for each in reversed(self.instructions) if not _PADDING.fullmatch(str(each))), None)
        return last.address + last.size_bytes - self.address if last else 0


class Listing:
    def __init__(self, text: str) -> None:
        self.is_x86_64 = bool(re.search(r"file format \S*x86-64$", text, re.MULTILINE))
        self.functions = _functions_in(text)
        self._by_name = {function.name: function for function in self.functions}
        self._addresses = [function.address for function in self.functions]
        self.is_static_program = "__libc_start_main" in self._by_name

    def reached_from(self, entry: str) -> list[Function]:
        """Returns the functions reachable from `entry`.

        That is all of the binary's own functions if there is no such entry, or if a reachable function calls through a
        pointer.
        """
        own = [each for each in self.functions if each.instructions and not _RUNTIME.fullmatch(each.name)]
        if entry not in self._by_name:
            return own
        reached, known = [self._by_name[entry]], {self._by_name[entry].address}
        for function in reached:
            if any(each.mnemonic.startswith("call") and not each.target for each in function.instructions):
                return own
            for other in self.named_by(function):
                if other.address not in known:
                    known.add(other.address)
                    reached.append(other)
        return reached

    def named_by(self, function: Function) -> list[Function]:
        """Returns the functions that this one calls, jumps to or takes the address of."""
        named = {}
        for each in (each for each in function.instructions if each.target):
            other = self._by_name.get(each.bound_symbol) or self._holding(each.target)
            if other and other is not function and other.instructions and not _RUNTIME.fullmatch(other.name):
                named[other.address] = other
        return list(named.values())

    def _holding(self, address: int) -> Function | None:
        function = self.functions[bisect.bisect_right(self._addresses, address) - 1]
        return (
            function
            if function.instructions and function.address <= address <= function.instructions[-1].address
            else None
        )


def disassemble(binary: Path, with_lines: bool) -> Listing:
    command = [
        "objdump",
        "--disassemble",
        "--wide",
        "--insn-width=16",
        "--section=.text",
        *["-l"] * with_lines,
        str(binary),
    ]
    listed = run_program(command, log_stdout=False, kept_bytes=MAX_LISTING_BYTES)
    listed.raise_for_status()
    if len(listed.stdout) >= MAX_LISTING_BYTES:
        raise CandidateError(f"The disassembly is over the limit of {MAX_LISTING_BYTES >> 20} MB")
    return Listing(listed.stdout)


def _functions_in(text: str) -> list[Function]:
    functions: list[Function] = []
    place = ""
    for line in text.splitlines():
        address, _, rest = line.partition(":\t")
        code, _, written = rest.partition("\t")
        if written and functions:
            mnemonic, _, operands = _PREFIXES.sub("", written.replace("\t", " ")).partition(" ")
            named = _TARGET.search(operands)
            target, symbol = (int(named[1], 16), named[2] * len(named[3])) if named else (0, "")
            operands = operands.partition("  #")[0].strip()
            size_bytes = len(code.replace(" ", "")) // 2
            functions[-1].instructions.append(
                Instruction(int(address, 16), size_bytes, mnemonic, operands, target, symbol, place)
            )
        elif start := _FUNCTION.fullmatch(line):
            functions.append(Function(int(start[1], 16), start[2].partition("@@")[0]))
            place = ""
        elif (at := _PLACE.fullmatch(line)) and not at[1].startswith("/usr/"):
            # Lines in system headers, such as an intrinsic's, are skipped, so the last of the user's lines is kept.
            place = f"{os.path.basename(at[1])}:{at[2]}"  # noqa: PTH119
    return functions
