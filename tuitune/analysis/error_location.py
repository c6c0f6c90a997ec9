"""The place in the user's source that a failure points at."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tuitune.model.candidate import Failure
from tuitune.model.text import MAX_LINE_CHARS

MAX_LINES = 2000
_COMPILER_PLACE = re.compile(r"([^\s:\"'(][^:\"'\n(]{0,300})[:(](\d{1,7})[:)]")
# FILE:LINE inside a sentence, such as "at kernel.c:41" in a summary or a sanitizer's report.
_WORD_PLACE = re.compile(r"(?<![^\s(])([^\s:\"'(]{1,300}):(\d{1,7})\b")
_PYTHON_PLACE = re.compile(r'File "([^"\n]+)", line (\d{1,7})')
# A frame as faulthandler writes it. It lists the innermost frame first, whereas a traceback lists it last.
_STOPPED_PYTHON_PLACE = re.compile(r'File "([^"\n]+)", line (\d{1,7}) in ')
# A frame of a native stack, as we and the sanitizers write it. A path may hold spaces.
_FRAME_PLACE = re.compile(r" *#\d+ .*?(?: at | (?=/))([^:]+):(\d{1,7})\b")
# The notes that lead from an error in a template, macro or inlined function to its use. gcc prints them before the
# error.
_LED_HERE = re.compile(r"required (?:from|by)|expansion of|inlined from|instantiation of|requested here|while subst")
_INLINED_PLACE = re.compile(r" at ([^:]+):(\d{1,7}):\d+[:,]$")
_INCLUDED_PLACE = re.compile(r"(?:In file included| +) from ([^:]+):(\d{1,7})")
_DIAGNOSTIC = re.compile(r": (?:(?:fatal )?error|warning): ")
# As the loader, GNU ld and lld say it.
_MISSING_SYMBOL = re.compile(r"undefined (?:symbol: |reference to [`'‘])(?:\w+::)*(\w+)")
_MANGLED_PART = re.compile(r"[1-9]\d{0,2}")
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)
MAX_SOURCE_BYTES = 1 << 20


def _places(error: Failure) -> Iterator[tuple[str, str]]:
    """Yields each file and line that the failure names, the most relevant first."""
    lines = [line[:MAX_LINE_CHARS] for line in error.trace.split("\n")[:MAX_LINES]]
    yield from ((match[1], match[2]) for match in map(_FRAME_PLACE.match, lines) if match)
    yield from _STOPPED_PYTHON_PLACE.findall(error.trace.partition("Current thread")[2] + error.trace)
    yield from _python_places(error.trace, error.summary)
    yield from _COMPILER_PLACE.findall(error.summary)
    yield from _WORD_PLACE.findall(error.summary)
    for at, line in enumerate(lines):
        if "error" in line and (match := _COMPILER_PLACE.match(line)):
            yield match[1], match[2]
            yield from _way_to_error(lines, at)
    yield from reversed(_PYTHON_PLACE.findall(error.trace))
    yield from ((match[1], match[2]) for match in map(_INCLUDED_PLACE.match, lines) if match)


def _python_places(trace: str, summary: str) -> Iterator[tuple[str, str]]:
    """Returns the traceback's frames that the summary names, because only the traceback has their full paths."""
    named = set(_WORD_PLACE.findall(summary))
    return (place for place in _PYTHON_PLACE.findall(trace) if (Path(place[0]).name, place[1]) in named)


def _way_to_error(lines: list[str], at: int) -> Iterator[tuple[str, str]]:
    """Yields the places that led to the error on line `at`, innermost first, stopping at the adjacent diagnostics."""
    before, after = (
        list(itertools.takewhile(lambda line: not _DIAGNOSTIC.search(line), side))
        for side in (reversed(lines[:at]), lines[at + 1 :])
    )
    notes = [line for line in after if "note: " in line]
    for line in [*(line for line in reversed(before) if "note: " not in line), *notes]:
        if _LED_HERE.search(line) and (match := _INLINED_PLACE.search(line) or _COMPILER_PLACE.match(line)):
            yield match[1], match[2]


def failing_place(error: Failure, folders: list[Path], read: Sequence[Path] = ()) -> tuple[Path, int] | None:
    """The first file that the failure names and that is the user's, with its line.

    A file is the user's if it lies in one of `folders`, or is among the files that the build `read`.
    """
    roots = [folder.resolve() for folder in folders]
    for name, line in _places(error):
        for path in ((root / name).resolve() for root in roots if "\0" not in name):
            if any(map(path.is_relative_to, roots)) and os.path.isfile(path):  # noqa: PTH113
                return path, int(line)
        if found := _among(read, name):
            return found, int(line)
    return None


def _among(files: Sequence[Path], name: str) -> Path | None:
    """The only one of `files` whose path ends as `name` does.

    Make names a file from its own working folder, and CMake by its path in a copy of the project that is now gone.
    """
    parts = [part for part in Path(name).parts if part != ".."]
    is_gone = name.startswith("/") and not os.path.exists(os.path.dirname(name))  # noqa: PTH110, PTH120
    for start in range(len(parts) - 1 if is_gone else 1):
        ending = tuple(parts[start:])
        if matches := {path for path in files if path.parts[-len(ending) :] == ending and path.is_file()}:
            return matches.pop() if len(matches) == 1 else None
    return None


def use_of_missing_symbol(error: Failure, sources: Iterable[Path]) -> tuple[Path, int] | None:
    """Finds an undefined symbol in the sources, since a linker gives no line.

    Returns its first use inside braces, or else its first mention.
    """
    if not (missing := _MISSING_SYMBOL.search(error.summary)):
        return None
    name, mentions = re.compile(rf"\b{_unmangled(missing[1])}\b"), []
    for path in filter(Path.is_file, sources):
        with path.open("rb") as file:
            text = file.read(MAX_SOURCE_BYTES).decode(errors="replace")
        code = _COMMENT_OR_STRING.sub(lambda match: "\n" * match[0].count("\n"), text)
        # The braces of `extern` and `namespace` hold declarations, so they do not count.
        code = re.sub(r"\b(?:extern|namespace[ \w:]*)\s*\{", lambda match: match[0][:-1], code)
        depth = 0
        for number, line in enumerate(code.split("\n"), 1):
            if found := name.search(line):
                if depth or "{" in line[: found.start()]:
                    return path.resolve(), number
                mentions.append((path.resolve(), number))
            depth = max(depth + line.count("{") - line.count("}"), 0)
    return next(iter(mentions), None)


def _unmangled(symbol: str) -> str:
    """Returns the last part of a mangled C++ name, such as `dot` for `_ZN4fast3dotEPf`."""
    name, at = symbol, 3 if (is_nested := symbol.startswith("_ZN")) else 2
    at += symbol[at : at + 1] == "K"
    while symbol.startswith("_Z") and (length := _MANGLED_PART.match(symbol, at)):
        at = length.end() + int(length[0])
        name = symbol[length.end() : at] or name
        if not is_nested:
            break
    return name
