"""A compiler's flags, in which `${expression}` stands for a value or for some words."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from tuitune.backends.template import Template
from tuitune.model.errors import StudyError

# Flags whose value is the next word.
_TAKES_A_WORD = re.compile(r"-X\w+|-mllvm|--param|-[DUILlx]|-include|-imacros|-isystem|-iquote|-target|-arch")
_SEVERAL_FLAGS = re.compile(r"-[^=\s]*\s+\S.*|-.*\s-.*")


def fill_flags(flags: Sequence[str], values: Mapping[str, Any]) -> list[str]:
    """A flag that comes out empty is left out."""
    return [word for flag in flags for word in Template(flag, "a flag").words(values) if word]


def names_in(flags: Sequence[str]) -> set[str]:
    return {name for flag in flags for name in Template(flag, "a flag").names}


def definitions_for(flags: Sequence[str], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that reach the source as macros: all but the lists of words that the flags use."""
    used = names_in(flags)
    return {name: value for name, value in values.items() if not (name in used and is_words(value))}


def is_words(value: object) -> bool:
    return isinstance(value, (list, tuple)) and all(isinstance(item, str) for item in value)


def are_flags(values: Sequence[Any]) -> bool:
    """Whether a parameter's values are lists of what can only be flags."""
    return (
        isinstance(values, list) and all(map(is_words, values)) and any(each[0][:1] == "-" for each in values if each)
    )


def tuned_flags(flags: Sequence[str], parameters: Collection[str]) -> list[str]:
    """The flags that depend on a parameter. Where that is a flag's value, the flag before it is included."""
    is_tuned = [not names_in([flag]).isdisjoint(parameters) for flag in flags]
    return [
        flag
        for flag, own, following in zip(flags, is_tuned, [*is_tuned[1:], False])
        if own or (following and _TAKES_A_WORD.fullmatch(flag))
    ]


def check_flags(flags: Sequence[str], names: Sequence[str], key: str) -> None:
    for flag in flags:
        Template(flag, f"'{key}'").require_names(names)
        for found in re.finditer(r"(?<!\$)\{(\w+)(?:\.\.\.)?\}|\$(\w+)", flag):
            if (name := found[1] or found[2]) in names:
                raise StudyError(f"'{key}' has {found[0]}, which would stay as it is. Write ${{{name}}}.")


def refuse_joined_flags(flags: Sequence[str], parameters: Mapping[str, Sequence[Any]]) -> None:
    """Rejects a value such as "-O3 -g", which the compiler would get as one word."""
    for name, values in parameters.items():
        for value in values if f"${{{name}}}" in flags and isinstance(values, list) else ():
            for word in value if isinstance(value, tuple) else [value]:
                if isinstance(word, str) and _SEVERAL_FLAGS.fullmatch(word):
                    listed = ", ".join(f'"{each}"' for each in word.split())
                    raise StudyError(f"'{name}' has the value '{word}', which would be one word. Write [{listed}].")


def check_flag_values(flags: Sequence[str], parameters: Mapping[str, Sequence[Any]], key: str) -> None:
    refuse_joined_flags(flags, parameters)
    used = names_in(flags)
    for name, values in parameters.items():
        if name not in used and are_flags(values):
            raise StudyError(
                f"""'{name}' has flags for values, and nothing passes them on. Add "${{{name}}}" to '{key}'."""
            )
