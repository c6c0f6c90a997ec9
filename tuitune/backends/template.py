"""Text in which `${expression}` stands for a value. MLIR already uses every other kind of brace."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tuitune.backends import CandidateError
from tuitune.model.errors import StudyError
from tuitune.study.expressions import Expression

_FIELD = re.compile(r"""\$\{((?:"[^"\n]*"|'[^'\n]*'|[^}"'\n])*)\}""")


class Template:
    def __init__(self, text: str, label: str) -> None:
        parts = _FIELD.split(text)
        self._literals = parts[::2]
        self._fields = [Expression(field, f"{label}: the expression") for field in parts[1::2]]
        self.names = {name for field in self._fields for name in field.names}
        if any("${" in literal for literal in self._literals):
            raise StudyError(f"{label}: a '${{' is not closed on its line")

    def require_names(self, names: Sequence[str]) -> None:
        for field in self._fields:
            field.require_names(names)

    def fill(self, values: Mapping[str, Any]) -> str:
        filled = [*(_as_text(evaluate(field, values)) for field in self._fields), ""]
        return "".join(literal + value for literal, value in zip(self._literals, filled))

    def words(self, values: Mapping[str, Any]) -> list[str]:
        """The list's items, if the whole text is one expression that gives a list. Any other text is one word."""
        if self._literals == ["", ""] and isinstance(value := evaluate(self._fields[0], values), list):
            return [_as_text(item) for item in value]
        return [self.fill(values)]


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """Evaluates in a worker, where an error such as a division by zero fails only this candidate."""
    try:
        return expression(values)
    except StudyError as error:
        raise CandidateError(str(error), repeatable=True) from None


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
