"""The place in the user's source that a failure points at."""

import re
from collections.abc import Iterator
from pathlib import Path

from tuitune.model.candidate import Failure

_COMPILER_PLACE = re.compile(r"([^\s:\"'(][^:\"'\n(]{0,300})[:(](\d{1,7})[:)]")
_PYTHON_PLACE = re.compile(r'File "([^"\n]+)", line (\d{1,7})')


def _places(error: Failure) -> Iterator[tuple[str, str]]:
    yield from _COMPILER_PLACE.findall(error.summary)
    yield from reversed(_PYTHON_PLACE.findall(error.trace))
    for line in error.trace.split("\n")[:2000]:
        if "error" in line and (match := _COMPILER_PLACE.match(line)):
            yield match[1], match[2]


def failing_place(error: Failure, folders: list[Path]) -> tuple[Path, int] | None:
    """The first file that the failure names and that lies in one of `folders`, with its line."""
    for name, line in _places(error):
        for folder in folders:
            if (
                "\0" not in name
                and (path := (folder / name).resolve()).is_relative_to(folder.resolve())
                and path.is_file()
            ):
                return path, int(line)
    return None
