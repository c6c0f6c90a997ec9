"""Finds a CMake project's programs, and the options that each needs, without running CMake."""

import os
import re
from pathlib import Path

_CALL = re.compile(r"^[ \t]*(if|elseif|else|endif|add_subdirectory|add_executable)\s*\(([^)]*)", re.I | re.M)
_OPTION_THAT_IS_OFF = re.compile(r'\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(?:OFF|FALSE|NO|0)?\s*\)', re.IGNORECASE)


def cmake_programs(top: Path) -> dict[str, list[str]]:
    """Maps each program's target to the options that must be turned on to build it, such as BUILD_BENCHMARKS."""
    # A folder comes before its subfolders, which inherit the conditions around their add_subdirectory.
    folders = sorted(path.parent for path in top.rglob("CMakeLists.txt"))
    texts = {folder: (folder / "CMakeLists.txt").read_text(errors="replace") for folder in folders}
    off = {name for text in texts.values() for name in _OPTION_THAT_IS_OFF.findall(text)}
    inherited: dict[str, list[str]] = {}
    programs: dict[str, list[str]] = {}
    for folder, text in texts.items():
        blocks = [inherited.get(os.path.normpath(folder), [])]
        for call, arguments in _CALL.findall(text):
            call, words = call.lower(), re.findall(r'[^\s"(]+', arguments)
            if call in ("elseif", "else", "endif") and len(blocks) > 1:
                blocks.pop()
            needed = list(dict.fromkeys(name for block in blocks for name in block))
            if call in ("if", "elseif", "else"):
                is_plain = call != "else" and not {"NOT", "OR"} & {*words}
                blocks.append([word for word in words if is_plain and word in off])
            elif call == "add_subdirectory" and words:
                inherited[os.path.normpath(folder / words[0])] = needed
            elif call == "add_executable" and words and re.fullmatch(r"[\w.+-]+", words[0]):
                # If several branches define the program, take the one nearest to the default build.
                programs[words[0]] = min(programs.get(words[0], needed), needed, key=len)
    return programs
