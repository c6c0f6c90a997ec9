"""Printing to the terminal. Control characters in text from outside are made harmless here."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from tuitune.model.errors import RunError
from tuitune.model.text import many_lines


@contextlib.contextmanager
def standard_output() -> Iterator[TextIO]:
    """Yields stdout. If its reader closes the pipe, as `head` does, the command goes on and keeps its exit status."""
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        # Otherwise Python would fail again when it flushes the same bytes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise RunError(f"cannot write to standard output: {error.strerror}") from None


def say(*lines: str) -> None:
    with standard_output() as out:
        print(many_lines("\n".join(lines)), file=out)


def remark(text: str) -> None:
    """Prints on stderr. A closed or full stderr must not end a run."""
    with contextlib.suppress(OSError):
        print(many_lines(text) + "\n", end="", file=sys.stderr, flush=True)


def command_for(path: Path, *words: str) -> str:
    """A command to paste. Without its `./`, a folder named `demo` or `-x` would be read as a command or a flag."""
    mistakable = str(path).startswith("-") or (not words and str(path).isalpha())
    return shlex.join(["tuitune", *words, f"./{path}" if mistakable else str(path)])
