"""Where native code crashed or was stopped, and that in words. It also travels to and from workers."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from tuitune.model.causes import MAX_SUMMARY_CHARS

# Stands for the candidate's own binary, wherever that lies.
ARTIFACT = ""
MAX_SHOWN_FRAMES = 40


class Frame(NamedTuple):
    # A path from the study's folder if it is inside, or else an absolute one.
    library: str
    # Of the instruction, within that file.
    offset: int
    function: str = ""
    # As "kernel.c:41", with a path like the library's.
    place: str = ""
    # Whether that source is the study's, and not the system's.
    is_own: bool = False


class Stack(NamedTuple):
    # The innermost first, and none of tuitune's or Python's.
    frames: Sequence[Frame]
    # The kernel's own frame is gone, since it ended by jumping to these: a tail call.
    lacks_kernel: bool = False


class Caught(NamedTuple):
    # That of the thread that crashed, or of each thread that was stopped, with the main one first.
    stacks: Sequence[Stack] = ()
    # For the summary, where the address explains the crash.
    fault: str = ""
    # For the trace.
    detail: str = ""


class Located(NamedTuple):
    """The same stacks with their functions and lines, as far as those are known."""

    stacks: Sequence[Stack]
    # Why some are not.
    note: str = ""


class Crash(NamedTuple):
    """A hang too. Equal binaries crash alike, but each has its own source, and so its own `located`."""

    # Such as "Killed by SIGSEGV", "during the first call" and a failed assertion.
    ending: str
    phase: str
    last_words: str
    output: str
    caught: Caught
    is_hang: bool
    located: Optional[Located] = None

    @property
    def needs_locating(self) -> bool:
        return any(
            stack.lacks_kernel or any(not frame.library.startswith("/") for frame in stack.frames)
            for stack in self.caught.stacks
        )

    def summary(self) -> str:
        """A hang is stopped at any line of its loop, so naming that would split its group."""
        place = next((frame.place for stack in self._stacks() for frame in stack.frames if frame.is_own), "")
        at = f"at {place.rpartition('/')[2]}" if place and not self.is_hang else ""
        said = " ".join(filter(None, [self.ending, at, self.phase]))
        return ": ".join(filter(None, [said, self.last_words or self.caught.fault]))[:MAX_SUMMARY_CHARS]

    def trace(self) -> str:
        lines = [self.output, self.summary()]
        for number, stack in enumerate(self._stacks()):
            if self.is_hang:
                lines.append("Another thread was at:" if number else "It was stopped at:")
            lines += itertools.islice(_frame_lines(stack.frames), MAX_SHOWN_FRAMES)
        return "\n".join(filter(None, [*lines, self.caught.detail, self.located.note if self.located else ""]))

    def _stacks(self) -> list[Stack]:
        """The most telling first. The main thread often only waits for the one that hangs."""
        stacks = (self.located or self.caught).stacks
        distinct = {tuple(_frame_lines(each.frames)): each for each in [*stacks[1:], *stacks[:1]] if each.frames}
        in_kernel = [each for each in distinct.values() if any(frame.library[:1] != "/" for frame in each.frames)]
        return sorted(in_kernel or distinct.values(), key=lambda stack: stack.frames[0].library.startswith("/"))


def _frame_lines(frames: Sequence[Frame]) -> Iterator[str]:
    number = 0
    for text, repeats in itertools.groupby(map(_in_words, frames)):
        count = len(list(repeats))
        yield f"  #{number} {text}" + (f" ({count:,} frames)" if count > 1 else "")
        number += count


def _in_words(frame: Frame) -> str:
    library = frame.library.rpartition("/")[2] or "the kernel's binary"
    if frame.place:
        return f"{frame.function} at {frame.place}".lstrip()
    # An offset in the system's library says little, and a run of its nameless frames is then one line.
    offset = "" if frame.library.startswith("/") else f" (+{frame.offset:#x})"
    return f"{frame.function} in {library}{offset}".lstrip()
