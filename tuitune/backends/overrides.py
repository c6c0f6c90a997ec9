"""Rejects a source that defines a tuned parameter itself, since every value would then build the same kernel."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from tuitune.backends import UnavailableError
from tuitune.study.shell import as_word

# Enough for the preprocessor's whole output.
PREPROCESSED_BYTES = 1 << 28

_GAP = rb"(?:\s|/\*(?:[^*]|\*(?!/))*\*/|//[^\n]*\n)"
_GUARD = rb"(?:^|\n)[ \t]*#[ \t]*(?:ifndef\s+%b|if\s*!\s*defined[\s(]+%b[ \t]*\)?)" + _GAP + rb"+#[ \t]*\Z"
_GUARD_BYTES = 400
_MAX_FLAG_FILE_BYTES = 1 << 16
_PLACE = re.compile(r'\n# (\d+) "(.*)"')
# The redefinition warnings of gcc and clang, of nvcc's front end, and of MSVC.
_REDEFINED = re.compile(
    r"""["'‘](\w+)["'’]:? (?:(?:macro )?redefined|macro redefinition)|redefinition of macro ["'‘](\w+)["'’]"""
)


def may_override(files: Iterable[str], names: Collection[str]) -> bool:
    """A quick scan for whether to run the preprocessor. Most sources define no parameter, or only give it a default."""
    return any(_may_override(file, frozenset(names)) for file in files) if names else False


@functools.cache
def _may_override(file: str, names: frozenset[str]) -> bool:
    try:
        text = re.sub(rb"\\\r?\n", b"", Path(file).read_bytes())
    except OSError:
        return False
    if not any(name.encode() in text for name in names):
        return False
    wanted = b"|".join(re.escape(name.encode()) for name in names)
    found = [
        match for word in (b"undef", b"define") for match in re.finditer(rb"%b%b+(%b)\b" % (word, _GAP, wanted), text)
    ]
    return any(
        match[0].startswith(b"undef")
        or not re.search(_GUARD % (match[1], match[1]), text[max(match.start() - _GUARD_BYTES, 0) : match.start()])
        for match in found
    )


def may_be_flagged(flags: Iterable[str], files: Iterable[str], names: Collection[str]) -> bool:
    """Like `may_override`, but looks for -D or -U in the flags, and in small files such as wrappers or flag files."""
    texts = [" ".join(flags).encode(errors="replace"), *map(_short_text_of, files)]
    flag = re.compile(rb"(?:-[DU]|-macro)[\s=,'\"]*(?:%b)\b" % b"|".join(re.escape(name.encode()) for name in names))
    return bool(names) and any(map(flag.search, texts))


@functools.cache
def _short_text_of(file: str) -> bytes:
    path = Path(file)
    with contextlib.suppress(OSError):
        if path.suffix not in (".h", ".o") and path.is_file() and path.stat().st_size < _MAX_FLAG_FILE_BYTES:
            return path.read_bytes()
    return b""


def refuse_overrides(preprocessed: str, params: Mapping[str, Any], own_file: str = "") -> None:
    """`preprocessed` is from `-E -dD`. Our definitions are on the command line, or else in `own_file`."""
    for name, value in params.items():
        definitions = [
            (*_place_of(preprocessed, found.start()), "".join(found[1].split()))
            for found in re.finditer(rf"\n#define {re.escape(name)}\b(.*)", preprocessed)
        ]
        if own_file:
            own = [index for index, (file, _, _) in enumerate(definitions) if Path(file).name == own_file]
            definitions = definitions[own[0] + 1 :] if own else []
        for file, line, _ in definitions:
            if not file.startswith("<"):
                raise _refusal(name, f"{file.removeprefix('./')}, line {line},")
        texts = [text for _, _, text in definitions]
        if len(set(texts)) > 1 and texts[-1] != "".join(as_word(value).split()):
            raise UnavailableError(
                f"a flag defines the tuned parameter {name}, so its values would change nothing. Remove that flag."
            )


def refuse_reported_overrides(output: str, params: Collection[str]) -> None:
    """Raises if a build's `output` has a warning that one of the parameters was redefined."""
    if "redefin" in output:
        for found in _REDEFINED.finditer(re.sub(r"\x1b\[[0-9;]*[mK]", "", output)):
            if (name := found[1] or found[2]) in params:
                raise _refusal(name, "the compiler says that the source")


def _place_of(preprocessed: str, position: int) -> tuple[str, int]:
    place = _PLACE.match(preprocessed, max(preprocessed.rfind("\n# ", 0, position), 0))
    return (place[2], int(place[1]) + preprocessed.count("\n", place.end(), position)) if place else ("<>", 0)


def _refusal(name: str, place: str) -> UnavailableError:
    return UnavailableError(
        f"{place} overrides the tuned parameter {name} with its own #define, so its values would change nothing. "
        f"Remove that line, put it under #ifndef {name}, or rename the parameter."
    )
