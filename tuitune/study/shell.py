"""Shell commands with `{NAME}` placeholders, each of which becomes exactly one word."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any

from tuitune.model.errors import StudyError

PATH_PLACEHOLDERS = ("artifact", "study_dir", "device")
_TOKEN = re.compile(r"\\.|\$\{\w+\}|\$\(|\{(?P<name>\w+)\}|(?<![^\s;&|(])#|['\"()\n]", re.DOTALL)


def as_word(value: Any) -> str:
    """A value as a command or a compiler's definition gets it."""
    if isinstance(value, list):
        return ",".join(map(as_word, value))
    return str(int(value)) if isinstance(value, bool) else str(value)


class CommandTemplate:
    def __init__(self, text: str, names: Collection[str], label: str) -> None:
        self.text = text
        self.placeholders: list[re.Match[str]] = []
        # What encloses the position: quotes, a comment, or "(" for a subshell or a substitution.
        enclosing = ["("]
        position = 0
        while token := _TOKEN.search(text, position):
            position, symbol, inside = token.end(), token[0], enclosing[-1]
            if token["name"]:
                if token["name"] not in names or inside == "#":
                    continue
                if inside != "(":
                    raise StudyError(
                        f"{label} '{text}': the placeholder {symbol} is inside quotes. "
                        "It is always quoted for you, so close the quotes before it."
                    )
                self.placeholders.append(token)
            elif inside in "'#":
                # Nothing is special here but the end, not even a backslash before it.
                if symbol[-1] == ("'" if inside == "'" else "\n"):
                    enclosing.pop()
            elif symbol == '"' == inside or (symbol == ")" and inside == "(" and len(enclosing) > 1):
                enclosing.pop()
            elif symbol == "$(" or (inside == "(" and symbol in ("'", '"', "#", "(")):
                enclosing.append(symbol[-1])

    def uses(self, name: str) -> bool:
        return any(token["name"] == name for token in self.placeholders)

    def expand(self, values: Mapping[str, Any]) -> str:
        """Placeholders with no value stay as they are."""
        assignments: list[str] = []
        pieces, position = [], 0
        for token in self.placeholders:
            if (name := token["name"]) not in values:
                continue
            word = as_word(values[name])
            if shlex.quote(word) != word:
                # Through a variable, so that the shell never parses the value: quoting it in place
                # would not hold in backticks or a here-document.
                variable = f"tuitune_{len(assignments)}"
                assignments.append(f"{variable}={shlex.quote(word)}; ")
                word = f'"${variable}"'
            pieces += [self.text[position : token.start()], word]
            position = token.end()
        return "".join([*assignments, *pieces, self.text[position:]])
