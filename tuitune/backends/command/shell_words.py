"""Splits a shell command into words, as far as that is possible without running it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

# Marks the part of a word that is known only when the command runs.
UNKNOWN = "\0"

_TOKEN = re.compile(
    r"""(?P<escaped>\\.)|(?P<inner>\$\(|`)|\$\{(?P<braced>\w+)(?::?[-=](?P<default>[^}]*))?\}|\$(?P<variable>\w+)"""
    r"""|(?P<unknown>\$\{[^}]*\}|\$[$!?#@*])|(?P<output>>[>|&]?)|(?P<gap>[\s;&|<()])|.""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_MAX_DEPTH = 50


class Word(NamedTuple):
    text: str
    # Whether it follows `>` or `>>`.
    is_output: bool


def words_of(command: str, variables: Mapping[str, str]) -> list[Word]:
    """The command's words, including those inside `$(…)`, with variables expanded."""
    reader = _Reader(command, dict(variables))
    reader.read_until("", 0)
    return reader.words


class _Reader:
    def __init__(self, command: str, variables: dict[str, str]) -> None:
        self.words: list[Word] = []
        self._command = command
        self._variables = variables
        self._position = 0

    def read_until(self, closing: str, depth: int) -> None:
        word, is_output, in_quotes, open_brackets = "", False, False, 0
        while token := _TOKEN.match(self._command, self._position):
            self._position, symbol = token.end(), token[0]
            if symbol == closing and not (in_quotes or open_brackets):
                break
            if token["inner"] and depth < _MAX_DEPTH:
                self.read_until(")" if symbol == "$(" else symbol, depth + 1)
                word += UNKNOWN
            elif symbol == '"':
                in_quotes = not in_quotes
            elif (value := self._value_of(token)) is not None:
                word += value
            elif in_quotes:
                word += symbol
            elif symbol == "'":
                word += self._skip_to("'")
            elif token["output"] or token["gap"]:
                open_brackets = max(open_brackets + (symbol == "(") - (symbol == ")"), 0)
                self._add(word, is_output)
                word, is_output = "", bool(token["output"]) or (is_output and not word)
            elif symbol == "#" and not word:
                self._skip_to("\n")
            else:
                word += os.path.expanduser("~") if symbol == "~" and not word else symbol  # noqa: PTH111
        self._add(word, is_output)

    def _value_of(self, token: re.Match[str]) -> str | None:
        if name := token["braced"] or token["variable"]:
            return self._variables.get(name) or token["default"] or UNKNOWN * (name not in self._variables)
        if token["escaped"]:
            return token["escaped"][1].strip("\n")
        return UNKNOWN if token["unknown"] else None

    def _skip_to(self, closing: str) -> str:
        skipped = self._command[self._position :].partition(closing)[0]
        self._position += len(skipped) + 1
        return skipped

    def _add(self, text: str, is_output: bool) -> None:
        if assigned := _ASSIGNMENT.fullmatch(text):
            self._variables[assigned[1]] = assigned[2]
        if text:
            self.words.append(Word(text, is_output))
