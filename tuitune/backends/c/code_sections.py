"""The instructions of a shared library, and where another build of it has the same ones."""

from __future__ import annotations

import functools
import re
import shutil
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tuitune.workers.child.tools import run_program

MAX_LISTING_BYTES = 1 << 27
# From the ELF specification, for 64 bits.
_SECTION = struct.Struct("<IIQQQQ")
_SHF_EXECINSTR = 4
_FUNCTION = re.compile(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n?)+)", re.MULTILINE)
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+((?:[0-9a-f]{2} )+)\s*(.*)", re.MULTILINE)
_DATA_DISTANCE = re.compile(r"(-?0x[0-9a-f]+)\(%rip\)")
_BRANCH = re.compile(r"(?:(?:bnd|notrack) )*(j|call)\w*\s+(?:[0-9a-f]+ <([^+>]*))?")
_PADDING = re.compile(r"(?:data16 |cs )*(?:nop|int3|xchg +%ax,%ax)")
# A shorter function could be the end of another by chance.
MIN_FUNCTION_BYTES = 16
FUNCTION_ALIGNMENT_BYTES = 16


class Section(NamedTuple):
    # Within the file.
    offset: int
    address: int
    content: bytes

    @property
    def offsets(self) -> range:
        return range(self.offset, self.offset + len(self.content))


class _Instruction(NamedTuple):
    address: int
    code: bytes
    text: str


def code_of(binary: Path) -> list[Section]:
    """Empty if it is not a 64-bit ELF file."""
    try:
        data = binary.read_bytes()
        (table_offset,), (entry_bytes, count) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<HH", data, 58)
        sections = [_SECTION.unpack_from(data, table_offset + index * entry_bytes) for index in range(count)]
    except (OSError, struct.error, OverflowError):
        return []
    return [
        Section(offset, address, data[offset : offset + size_bytes])
        for _, _, flags, address, offset, size_bytes in sections
        if flags & _SHF_EXECINSTR and data.startswith(b"\x7fELF\x02\x01")
    ]


def address_at(offset: int, sections: Sequence[Section]) -> int | None:
    return next((each.address + offset - each.offset for each in sections if offset in each.offsets), None)


class Twin:
    """A second build of a binary. Debug information seldom changes code, but clang's does where OpenMP is used."""

    def __init__(self, binary: Path, path: Path) -> None:
        self.path = path
        self._ran, self._own = code_of(binary), code_of(path)
        self.is_same = [each.content for each in self._ran] == [each.content for each in self._own]

    def address_of(self, offset: int) -> int | None:
        """The address here of the first binary's instruction at `offset`, if its function is the same in both."""
        for index, section in enumerate(self._ran):
            if offset in section.offsets:
                within = offset - section.offset
                return self._own[index].address + within if self.is_same else self._in_equal_function(section, within)
        return None

    def jumps_out_of(self, function: str) -> list[int]:
        names = (function, f"{function}.cold")
        return [
            instruction.address
            for name, instructions in (self._functions if self.is_same else ())
            for instruction in (instructions if name in names else ())
            if (branch := _BRANCH.match(instruction.text)) and branch[1] == "j" and branch[2] not in names
        ]

    def _in_equal_function(self, section: Section, within: int) -> int | None:
        found = []
        for name, instructions in self._functions:
            first, size_bytes = instructions[0].address, sum(len(each.code) for each in instructions)
            pattern = re.compile(b"".join(_wherever_it_lies(each, name) for each in instructions), re.DOTALL)
            nearest = within - (section.address + within - first) % FUNCTION_ALIGNMENT_BYTES
            for start in range(nearest, max(within - size_bytes, -1), -FUNCTION_ALIGNMENT_BYTES):
                if size_bytes >= MIN_FUNCTION_BYTES and pattern.match(section.content, start):
                    found.append(first + within - start)
        return found[0] if len(found) == 1 else None

    @functools.cached_property
    def _functions(self) -> list[tuple[str, list[_Instruction]]]:
        """None without objdump."""
        if not shutil.which("objdump"):
            return []
        listed = run_program(["objdump", "-d", "-w", str(self.path)], log_stdout=False, kept_bytes=MAX_LISTING_BYTES)
        functions = []
        for name, body in _FUNCTION.findall(listed.stdout):
            found = [
                _Instruction(int(at, 16), bytes.fromhex(code), text) for at, code, text in _INSTRUCTION.findall(body)
            ]
            while found and _PADDING.match(found[-1].text):
                found.pop()
            functions += [(name, found)] * bool(found)
        return functions


def _wherever_it_lies(instruction: _Instruction, function: str) -> bytes:
    """A pattern for its bytes, with any distance to data or to another function."""
    code, at = instruction.code, -1
    if distance := _DATA_DISTANCE.search(instruction.text):
        at = code.rfind(struct.pack("<I", int(distance[1], 16) % 2**32))
    elif (branch := _BRANCH.match(instruction.text)) and branch[2] not in (None, function):
        at = len(code) - 4
    return re.escape(code) if at < 1 else re.escape(code[:at]) + b"...." + re.escape(code[at + 4 :])
