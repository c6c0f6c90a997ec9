"""The failures that `sh -e` passes over: on the left of a pipe, and on the left of `&&`."""

from __future__ import annotations

import re

_PIPE_READER = re.compile(r"""(?<![|>])\|(?!\|)[\s\\]*([^\s;&|)]*)((?:'[^']*'|"[^"]*"|[^;&|)\n])*)""")
# These read all their input, unless their arguments match, and so their writer is not cut off as in `yes | head`.
_QUITS_EARLY = {
    **dict.fromkeys(("tee", "tail", "cut", "tr", "sort", "jq"), "(?!)"),
    "grep": r"\s-\w*[qmlL]|--(quiet|silent|max-count|files-with)",
    "sed": r"(?<![a-zA-Z])[qQ]\d*\b|\s-f",
    "awk": r"\b(exit|nextfile)\b|\s-f",
}
# These commands test something, so their failure is not an error.
_QUESTIONS = r"\[\[?|test|!|[ef]?grep|cmp|diff|command|type|which"
_ASKS_INTO_A_PIPE = re.compile(rf"(?:^|[;&(\n])\s*(?:{_QUESTIONS})\s[^;&\n]*\|(?!\|)")
_PIECE = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<![^\s;])#[^\n]*|(?:&&|\|\|?)\s*|.""", re.DOTALL)
_COMPOUND = re.compile(r"<<|`|\(\s*\)|(?:^|[;&|(\n])\s*(?:if|while|until|for|case|function|\{)\s")
_CONDITION = re.compile(rf"(?:^|&&|\|)\s*(?:{_QUESTIONS})\s|&&\s*(?:exit|return|\w+=\S*\s*$)|\|\||(?<![&<>])&(?![&>])")


def needs_pipefail(script: str) -> bool:
    """Whether to set pipefail, so that `./bench | tail -1` hides no failure. Every pipe must be safe with it."""
    readers = _PIPE_READER.findall(script)
    if {name for name, _ in readers} == {"tee"}:
        return True
    read_all = all(name in _QUITS_EARLY and not re.search(_QUITS_EARLY[name], words) for name, words in readers)
    return bool(readers) and read_all and not _ASKS_INTO_A_PIPE.search(script)


def with_failing_chains(script: str) -> str:
    """Stops after `make && ./verify` if `make` fails. `[ $X = 8 ] && exit 77` is a condition, and stays one."""
    pieces = _PIECE.findall(script)
    nests_quotes = any(piece[0] == '"' and piece.count("(") != piece.count(")") for piece in pieces)
    if "&&" not in script or nests_quotes or _COMPOUND.search(script):
        return script
    # `outline` is the present statement, without what it has in quotes or brackets.
    changed, outline, depth = [], "", 0
    for piece in pieces:
        if depth == 0 and (piece in (";", "\n") or (piece[0] == "#" and len(piece) > 1)):
            if "&&" in outline and not outline.rstrip().endswith(("&&", "|")) and not _CONDITION.search(outline):
                changed.append(" || exit ")
            outline = ""
        else:
            depth += (piece == "(") - (piece == ")")
            outline += "_" if depth or piece[0] in "'\"" else " " if piece == "\\\n" else piece
        changed.append(piece)
    return "".join(changed)
