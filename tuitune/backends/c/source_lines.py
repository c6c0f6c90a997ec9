"""The source lines of a crash's addresses, from a second build that has debug information and the same code."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tuitune.backends.c.code_sections import Twin, address_at, code_of
from tuitune.model.causes import cause_in
from tuitune.model.crash import ARTIFACT, Frame, Located, Stack
from tuitune.workers.child.tools import run_program

# Lines and inlined calls, and no variables. Older symbolisers misread the file names of DWARF 5.
DEBUG_FLAGS = ("-gdwarf-4", "-g1")
SYMBOLISERS = (("llvm-symbolizer", "--output-style=GNU"), ("addr2line",))
_DEFEATS_DEBUGGING = re.compile(r"-s|-gsplit-dwarf.*|-gz.*|-fdebug-(?:prefix-map|compilation-dir)=.*")
_STRIPS = re.compile(r"-s|-S|--?strip-(?:all|debug)")
_PLACE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")


def with_debug_flags(flags: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for flag in flags:
        if kept[-1:] == ["-Xlinker"] and _STRIPS.fullmatch(flag):
            kept.pop()
        elif flag.startswith("-Wl,"):
            words = [word for word in flag.split(",") if not _STRIPS.fullmatch(word)]
            kept += [",".join(words)] * (len(words) > 1)
        elif not _DEFEATS_DEBUGGING.fullmatch(flag):
            kept.append(flag.replace("-ffile-prefix-map=", "-fmacro-prefix-map="))
    return [*kept, *DEBUG_FLAGS]


class SourceLines:
    def __init__(self, artifact: Path, function: str, is_own: Callable[[str], bool]) -> None:
        """`is_own` tells the study's sources by their real paths."""
        self._artifact, self._function, self._is_own = artifact, function, is_own
        self._symboliser = next((words for words in SYMBOLISERS if shutil.which(words[0])), None)

    def locate(self, stacks: Sequence[Stack], compile_command: Sequence[str]) -> Located:
        """The command lacks only its output."""
        if not self._symboliser:
            return Located(stacks, "To see source lines here, install addr2line (binutils) or llvm-symbolizer.")
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, self._artifact.name)
            built = run_program([*compile_command, "-o", str(path)], log_stdout=False, log_stderr=False)
            twin = Twin(self._artifact, path)
            located = [self._located(stack, twin) for stack in stacks]
        if any(frame.is_own for stack in located for frame in stack.frames):
            return Located(located)
        if built.status:
            reason = f"the kernel failed to build with -g: {cause_in(built.stderr, built.stdout)}"
        elif twin.is_same and not any(stack.lacks_kernel for stack in stacks):
            reason = "the compiler gives none of yours for this instruction. The sanitizers may find it."
        elif not shutil.which("objdump"):
            reason = "install objdump (binutils) to find it."
        elif twin.is_same:
            reason = f"{self._function} ended in a tail call, which left no frame of its own. The sanitizers find it."
        else:
            reason = "the source has been edited, or its code comes out different with -g. Then add -g to 'c.flags'."
        return Located(located, f"The line is not known: {reason}")

    def _located(self, stack: Stack, twin: Twin) -> Stack:
        wanted: dict[Path, dict[Frame, int]] = {}
        for frame in {frame for frame in stack.frames if not frame.library.startswith("/")}:
            binary, address = twin.path, twin.address_of(frame.offset) if frame.library == ARTIFACT else None
            if address is None:
                # It has names, and perhaps debug information of its own.
                binary = self._artifact if frame.library == ARTIFACT else Path(frame.library).absolute()
                address = address_at(frame.offset, code_of(binary))
            if address is not None:
                wanted.setdefault(binary, {})[frame] = address
        known = {
            frame: [each._replace(library=frame.library, offset=frame.offset) for each in found]
            for binary, addresses in wanted.items()
            for frame, found in zip(addresses, self._symbolised(binary, list(addresses.values())))
        }
        frames = [each for frame in stack.frames for each in known.get(frame) or [frame]]
        return Stack([*frames, *(self._tail_call(twin) if stack.lacks_kernel else ())])

    def _tail_call(self, twin: Twin) -> list[Frame]:
        """The kernel's frame, if only one of its lines jumps out of it."""
        found = self._symbolised(twin.path, exits) if (exits := twin.jumps_out_of(self._function)) else []
        return found[0] if len({tuple(frame.place for frame in frames) for frames in found}) == 1 else []

    def _symbolised(self, binary: Path, addresses: Sequence[int]) -> list[list[Frame]]:
        """For each address, the functions that were inlined there, and then the one that holds them."""
        assert self._symboliser
        command = [*self._symboliser, "-a", "-f", "-i", "-C", "-e", str(binary), *map(hex, addresses)]
        said = run_program(command, log_stdout=False, log_stderr=False).stdout
        answers = [each.strip().split("\n") for each in re.split(r"^0x[0-9a-f]+$", said, flags=re.MULTILINE)[1:]]
        return [
            [self._frame(address, function, place) for function, place in zip(lines[::2], lines[1::2])]
            for address, lines in zip(addresses, answers)
        ]

    def _frame(self, address: int, function: str, written: str) -> Frame:
        frame = Frame(ARTIFACT, address, function.replace("??", "").removesuffix(".cold")[:200])
        if not (place := _PLACE.fullmatch(written)):
            return frame
        path = os.path.realpath(place[1])
        is_own = self._is_own(path)
        shown = os.path.relpath(path) if is_own else path
        return frame._replace(place=f"{shown}:{place[2]}", is_own=is_own)
