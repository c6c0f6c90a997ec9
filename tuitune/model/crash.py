"""Where native code crashed or hung, and how that is described. These types are also sent to and from workers."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Optional

from tuitune.model.causes import MAX_SUMMARY_CHARS

# The `Frame.library` of the candidate's own binary, whatever its path is.
ARTIFACT = ""
MAX_SHOWN_FRAMES = 40


class Frame(NamedTuple):
    # Relative to the study's folder if the library is inside it, and absolute otherwise.
    library: str
    # The instruction's offset within the library.
    offset: int
    function: str = ""
    # The source line, such as "kernel.c:41". Its path is relative or absolute, as the library's is.
    place: str = ""
    # Whether the source file belongs to the study rather than to the system.
    is_own: bool = False


class Stack(NamedTuple):
    # The innermost frame comes first. Frames of tuitune and Python are left out.
    frames: Sequence[Frame]
    # Whether the kernel's own frame is missing, because the kernel reached these frames through a tail call.
    lacks_kernel: bool = False


class Caught(NamedTuple):
    # The stack of the thread that crashed. For a hang, the stack of each thread, with the main thread first.
    stacks: Sequence[Stack] = ()
    # A phrase for the summary, if the faulting address explains the crash.
    fault: str = ""
    # A sentence for the trace.
    detail: str = ""


class Located(NamedTuple):
    """The same stacks with their functions and lines, as far as those are known."""

    stacks: Sequence[Stack]
    # Why some functions or lines are unknown.
    note: str = ""


class Crash(NamedTuple):
    """A crash or a hang. Duplicates share one, but each has its own source, and so its own `located`."""

    # The first three fields are the summary's parts, such as "Killed by SIGSEGV", "during the first call" and the text
    # of a failed assertion.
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
        """Returns one line.

        A hang's omits the source line, which is arbitrary and would split its group of failures.
        """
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
        """Returns the stacks, the most informative first. The main thread often just waits for the one that hangs."""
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
    # Omit the offset in a system library. It says little, and without it repeated nameless frames merge into one line.
    offset = "" if frame.library.startswith("/") else f" (+{frame.offset:#x})"
    return f"{frame.function} in {library}{offset}".lstrip()
