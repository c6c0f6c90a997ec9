"""`init make` and `init cmake` for the user's own project: writes a study that tunes its compiler flags."""

import json
import os
import re
import shlex
from pathlib import Path

from tuitune.examples.cmake_files import cmake_programs
from tuitune.model.errors import InputError

BUILD_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "cmake": ("CMakeLists.txt",)}
_STUDY = """\
backend = "command"
# The project's own flags, with none added.
baseline = {{ LEVEL = [], TARGET = [], UNROLL = [] }}

# For a macro, add a line such as BLOCK = [8, 16], and -DBLOCK={{BLOCK}} to the flags in `compile`.
[space]
LEVEL = [[], ["-O2"], ["-O3"]]
TARGET = [[], ["-march=native"]]
UNROLL = [[], ["-funroll-loops"]]

# Each candidate is built in a copy of the project. Its flags come last in each call of the compiler.
# The word after `{system}` is the {what}, and those after `--` are for {system}.
[command]
project = {project}
compile = {compile}
benchmark = "{{artifact}}"
"""
_RULE = re.compile(r"^([\w./-]+)[\w./ \t-]*:(?!=).*(?:\n(?:\t.*|#.*|))*", re.MULTILINE)


def has_build_file(system: str, folder: Path) -> bool:
    return any((folder / name).is_file() for name in BUILD_FILES.get(system, ()))


def study_for(system: str, project: Path, directory: Path) -> tuple[str, str]:
    """Returns the study's text, and the name of the program that it guesses should be timed."""
    if system not in BUILD_FILES:
        raise InputError(f"--project is for make and cmake, and not for '{system}'")
    if not project.is_dir():
        raise InputError(f"--project takes the project's folder, and {project} is none")
    places = (
        path for depth in range(3) for name in BUILD_FILES[system] for path in sorted(project.glob("*/" * depth + name))
    )
    if (build_file := next(places, None)) is None:
        raise InputError(f"{project} has no {BUILD_FILES[system][-1]}")
    inside = str(build_file.parent.relative_to(project))
    if system == "make":
        target = _likeliest(_programs_in(build_file.read_text(errors="replace")))
        program, arguments = os.path.normpath(f"{inside}/{target}"), [*["-C", inside] * (inside != "."), target]
    else:
        options_of = cmake_programs(build_file.parent)
        program = _likeliest(list(options_of))
        arguments = [*["-S", inside] * (inside != "."), *(f"-D{name}=ON" for name in options_of.get(program, ()))]
    flags = "{LEVEL...} {TARGET...} {UNROLL...}"
    command = f"tuitune-build {system} {shlex.quote(program)} {{artifact}} {flags} -- {shlex.join(arguments)}"
    text = _STUDY.format(
        system=system,
        what="program's path" if system == "make" else "program's target",
        project=json.dumps(os.path.relpath(project.resolve(), directory.resolve()), ensure_ascii=False),
        compile=json.dumps(command.removesuffix(" -- "), ensure_ascii=False),
    )
    return text, program


def _programs_in(makefile: str) -> list[str]:
    """The targets that look like programs: first those that link one, then those that name objects or a copy."""
    rules = [(found[1], found[0]) for found in _RULE.finditer(makefile) if "." not in Path(found[1]).name]
    linked = [name for name, rule in rules if re.search(rf"\s-o\s*(\$@|{re.escape(name)})", rule)]
    return linked + [name for name, rule in rules if re.search(rf"\.o\b|/{re.escape(name)}\b", rule)]


def _likeliest(programs: list[str]) -> str:
    return min(programs, key=lambda name: ("bench" not in name.lower(), "test" in name.lower()), default="bench")
