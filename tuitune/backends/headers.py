"""Finds the files that a C or CUDA compile reads: before it by scanning the source, and after it from `-MD`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)', re.MULTILINE)
_INCLUDE_FLAGS = ("-I", "-iquote", "-isystem", "-idirafter")


def flag_values(flags: Sequence[str], names: Sequence[str]) -> list[str]:
    """The values of flags written as `-Ivalue` or as `-I value`."""
    return [
        flag[len(name) :] or following
        for flag, following in zip(flags, [*flags[1:], ""])
        for name in names
        if flag.startswith(name)
    ]


def include_folders(flags: Sequence[str]) -> list[str]:
    return flag_values(flags, _INCLUDE_FLAGS)


def files_in_flags(flags: Sequence[str], study_dir: Path) -> list[str]:
    """The files that the flags name: further sources, objects, forced includes and response files."""
    named = [flag.removeprefix("@") for flag in flags if not flag.startswith("-")]
    return [name for name in named if os.path.isfile(study_dir / name)]  # noqa: PTH113


def libraries_in_flags(flags: Sequence[str]) -> list[str]:
    """Every file that `-L` and `-l` could mean."""
    return [
        f"{folder}/lib{name}{suffix}"
        for folder in flag_values(flags, ["-L"])
        for name in flag_values(flags, ["-l"])
        for suffix in (".so", ".a")
    ]


def reached_files(sources: Sequence[str], flags: Sequence[str], study_dir: Path) -> list[str]:
    """The sources, and each header that they include by a literal name and that lies beside them or under `-I`."""
    folders = flag_values(flags, ("-I", "-iquote"))
    found = dict.fromkeys(sources)
    pending = [source for source in sources if (study_dir / source).is_file()]
    while pending:
        including = Path(pending.pop())
        for bracket, name in _INCLUDE.findall((study_dir / including).read_bytes()):
            searched = [str(including.parent), *folders] if bracket == b'"' else folders
            paths = (os.path.normpath(Path(folder, os.fsdecode(name))) for folder in searched)
            header = next((path for path in paths if os.path.isfile(study_dir / path)), None)  # noqa: PTH113
            if header is not None and header not in found:
                found[header] = None
                pending.append(header)
    return list(found)


def parse_make_rules(rules: str) -> list[str]:
    """The prerequisites in what `-MD` wrote."""
    words = re.findall(r"(?:\\[ #]|[^\s])+", rules.replace("\\\n", " "))
    names = (re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words if not word.endswith(":"))
    return list(dict.fromkeys(names))
