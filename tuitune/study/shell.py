"""Shell commands with placeholders. `{NAME}` becomes exactly one word, and `{NAME...}` one word for each item."""

from __future__ import annotations

import enum
import re
import shlex
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tuitune.model.errors import StudyError, suggest

PATH_PLACEHOLDERS = ("artifact", "study_dir", "device")
# `sh -c` gets the command as one argument, and Linux allows one 128 kB.
MAX_COMMAND_CHARS = 100_000

_PLACEHOLDER = r"(?<![$\\])\{(%(name)s)(\.\.\.)?\}"
_TOKEN = (
    r"\\[ ;&|(]#|\\.|\$\{(?:%(name)s)\}|\{(?P<name>%(name)s)(?P<dots>\.\.\.)?\}"
    r"|\$\(\(?|<<+|(?<![^\s;&|(])#|['\"`()\n]"
)
# For each opening symbol, a pattern for the rest of its quote or comment. Nothing nests inside these.
_REST = {"'": re.compile(r"[^']*'?"), "`": re.compile(r"(?:\\.|[^`\\])*`?", re.DOTALL), "#": re.compile(r".*")}
_DELIMITER = re.compile(r"(-?)[ \t]*([^\s;&|<>()]+)")
# If one of these comes earlier in the word, an unquoted value could become part of a variable's name,
# a `~user`, a brace expansion or a glob's character set.
_GRASPING = re.compile(r"[$~{\[][^\s/]*$")
# If this follows an unquoted number, the shell reads the number as a file descriptor.
_REDIRECTION = re.compile(r"\d*[<>]")
# Quoted text with only these characters is a path or an option. Other text may be code for `sh -c` or `ssh`.
_PATH_LIKE = r"[\w./=:,@%+${}~-]*"
# The characters that separate words. The start and the end of the command do so too.
_BEFORE_A_WORD, _AFTER_A_WORD = " \t\n;&|(", " \t\n;&|)"
_INTEGER = re.compile(r"-?[0-9][0-9a-fA-Fx]*")
_SYNTAX = re.compile(r"\w+\+?=.*|case|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while")


class _Place(enum.Enum):
    COMMAND = enum.auto()
    ARITHMETIC = enum.auto()
    QUOTES = enum.auto()
    SINGLE_QUOTES = enum.auto()
    HERE_DOCUMENT = enum.auto()


_QUOTE_MARKS = {_Place.QUOTES: '"', _Place.SINGLE_QUOTES: "'"}
_REFERENCES = {_Place.COMMAND: '"$%s"', _Place.SINGLE_QUOTES: """'"$%s"'"""}


class _Placeholder(NamedTuple):
    start: int
    end: int
    name: str
    place: _Place
    is_spread: bool = False


def as_word(value: Any) -> str:
    """A value as a command or a compiler's definition gets it."""
    if isinstance(value, (list, tuple)):
        return ",".join(map(as_word, value))
    return str(int(value)) if isinstance(value, bool) else str(value)


def _through_variable(word: str, place: _Place, assignments: list[str]) -> str:
    """Passes a value through a shell variable, so that the shell never parses it, however the command nests."""
    variable = f"tuitune_{len(assignments)}"
    assignments.append(f"{variable}={shlex.quote(word)}; ")
    return _REFERENCES.get(place, "${%s}") % variable


def _spread(value: Any, place: _Place, assignments: list[str]) -> str:
    words = [word for word in map(as_word, value if isinstance(value, (list, tuple)) else [value]) if word]
    if place is not _Place.COMMAND:
        # Inside quotes, the words form one line that make or the like passes to another shell, so quote them for that.
        line = shlex.join(words)
        return (
            line if line == " ".join(words) and line[:1] in ("", "-") else _through_variable(line, place, assignments)
        )
    return " ".join(
        _through_variable(word, place, assignments) if shlex.quote(word) != word or _SYNTAX.fullmatch(word) else word
        for word in words
    )


class CommandTemplate:
    def __init__(self, text: str, names: Collection[str], label: str, *, in_quotes: bool = False) -> None:
        """`in_quotes` lets placeholders stand inside quotes. `expand` then refuses a value that is unsafe there."""
        if len(text) > MAX_COMMAND_CHARS:
            raise StudyError(f"{label} '{text[:60]}…': over {MAX_COMMAND_CHARS:,} characters. Move it into a script.")
        self.text = text
        self._names = names
        self._label = label
        self._in_quotes = in_quotes
        # Another tool's columns can have any name, but one that starts with a space would look like `{ a; b; }`.
        name = "|".join([r"\w+", *(re.escape(each) for each in names if each[:1].strip() and f"{{{each}}}" in text)])
        self._placeholder = re.compile(_PLACEHOLDER % {"name": name})
        self._token = re.compile(_TOKEN % {"name": name}, re.DOTALL)
        self._placeholders: list[_Placeholder] = []
        # Unknown names that stand in braces outside quotes. They are left as they are.
        self.other_names: list[str] = []
        self._to_scan = [(0, len(text), _Place.COMMAND)]
        while self._to_scan:
            self._scan(*self._to_scan.pop())
        self._placeholders.sort()

    def uses(self, name: str) -> bool:
        return any(placeholder.name == name for placeholder in self._placeholders)

    def spread(self) -> list[str]:
        """The names that are written as `{NAME...}`."""
        return list(dict.fromkeys(each.name for each in self._placeholders if each.is_spread))

    def whole_words(self) -> list[str]:
        """The names that are written as `{NAME}`, and as a word by themselves."""
        return [
            each.name for each in self._placeholders if not each.is_spread and self._stands_alone(each.start, each.end)
        ]

    def expand(self, values: Mapping[str, Any]) -> str:
        """Fills in the placeholders that have a value. For readability, simple values stay unquoted where safe."""
        assignments: list[str] = []
        command, position = "", 0
        for start, end, name, place, is_spread in self._placeholders:
            if name not in values:
                continue
            command += self.text[position:start]
            word, position = as_word(values[name]), end
            if is_spread:
                command += _spread(values[name], place, assignments)
            elif place is _Place.ARITHMETIC:
                # The shell would evaluate anything but an integer, and bash would even run a command inside it.
                command += word if _INTEGER.fullmatch(word) else f"${{tuitune_error?{name} is no integer}}"
            elif place in _QUOTE_MARKS and shlex.quote(word) == word and not _GRASPING.search(command[-256:]):
                command += word
            elif place is not _Place.COMMAND or shlex.quote(word) != word:
                if place in _QUOTE_MARKS and shlex.quote(word) != word:
                    self._require_path_like(start, end, _QUOTE_MARKS[place], word)
                command += _through_variable(word, place, assignments)
            elif _SYNTAX.fullmatch(word) or _GRASPING.search(command[-256:]) or _REDIRECTION.match(self.text, end):
                command += f"'{word}'"
            else:
                command += word
        return "".join([*assignments, command, self.text[position:]])

    def _stands_alone(self, start: int, end: int) -> bool:
        return self.text[start - 1 : start] in _BEFORE_A_WORD and self.text[end : end + 1] in _AFTER_A_WORD

    def _add_spread(self, token: re.Match[str], place: _Place) -> None:
        if place is _Place.ARITHMETIC or (place is _Place.COMMAND and not self._stands_alone(*token.span())):
            raise StudyError(
                f"{self._label} '{self.text}': {token[0]} can be several words, so it needs spaces round it. "
                f'For one word that holds them all, put it in double quotes, as in CFLAGS="{token[0]}".'
            )
        self._placeholders.append(_Placeholder(*token.span(), token["name"], place, is_spread=True))

    def _require_path_like(self, start: int, end: int, mark: str, word: str) -> None:
        opens = re.search(rf"(?<!\\){mark}{_PATH_LIKE}\Z", self.text[:start])
        if not (opens and re.match(_PATH_LIKE + mark, self.text[end:])):
            raise StudyError(
                f"{self.text[start:end]} is {word!r}, which is not safe inside quotes that may be run as a program. "
                "Close the quotes before it."
            )

    def _scan(self, position: int, end: int, outermost: _Place) -> None:
        places = [outermost]
        delimiters: list[re.Match[str]] = []
        while token := self._token.search(self.text, position, end):
            position, symbol, place = token.end(), token[0], places[-1]
            if token["name"]:
                if token["dots"] and token["name"] in self._names:
                    self._add_spread(token, place)
                elif token["dots"] and place is _Place.COMMAND:
                    hint = suggest(token["name"], self._names)
                    raise StudyError(f"{self._label} '{self.text}': {token[0]} names no parameter. {hint}")
                elif place is _Place.QUOTES and not self._in_quotes:
                    self._refuse_any(token.start(), position, "quotes")
                elif token["name"] in self._names:
                    self._placeholders.append(_Placeholder(token.start(), position, token["name"], place))
                elif place is _Place.COMMAND:
                    self.other_names.append(token["name"])
            elif symbol.startswith("$("):
                places += [_Place.COMMAND] if symbol == "$(" else [_Place.ARITHMETIC] * 2
            elif symbol == "`" or (symbol in _REST and place is _Place.COMMAND):
                position = self._skip(symbol, position, end)
            elif place is _Place.QUOTES and symbol == '"':
                places.pop()
            elif place in (_Place.QUOTES, _Place.HERE_DOCUMENT):
                continue
            elif symbol in ('"', "("):
                places.append(_Place.QUOTES if symbol == '"' else place)
            elif symbol == ")" and len(places) > 1:
                places.pop()
            elif place is _Place.COMMAND and symbol == "<<" and (found := _DELIMITER.match(self.text, position, end)):
                delimiters.append(found)
                position = found.end()
            elif place is _Place.COMMAND and symbol == "\n":
                while delimiters:
                    position = self._skip_here_document(delimiters.pop(0), position, end)

    def _skip(self, opening: str, start: int, end: int) -> int:
        rest = _REST[opening].match(self.text, start, end)
        assert rest
        found = self._placeholders_in(start, rest.end())
        if opening == "'" and self._in_quotes and not any(each[2] for each in found):
            self._placeholders += [_Placeholder(*each.span(), each[1], _Place.SINGLE_QUOTES) for each in found]
        elif opening != "#":
            self._refuse_any(start, rest.end(), "quotes" if opening == "'" else "backticks")
        return rest.end()

    def _skip_here_document(self, delimiter: re.Match[str], start: int, end: int) -> int:
        word = re.sub(r"['\"\\]", "", delimiter[2])
        indent = r"\t*" if delimiter[1] else ""
        last_line = re.compile(f"^{indent}{re.escape(word)}$\n?", re.MULTILINE).search(self.text, start, end)
        body_end, after = last_line.span() if last_line else (end, end)
        if word == delimiter[2]:
            self._to_scan.append((start, body_end, _Place.HERE_DOCUMENT))
        else:
            self._refuse_any(start, body_end, "a quoted here-document")
        return after

    def _refuse_any(self, start: int, end: int, inside: str) -> None:
        remedy = {
            "quotes": "It is always quoted for you, so close the quotes before it.",
            "backticks": "Write $(…) in their place.",
            "a quoted here-document": "Take the quotes off its delimiter.",
        }[inside]
        for found in self._placeholders_in(start, end):
            remedy = "Use double quotes, or none." if found[2] and inside == "quotes" else remedy
            raise StudyError(f"{self._label} '{self.text}': the placeholder {found[0]} is inside {inside}. {remedy}")

    def _placeholders_in(self, start: int, end: int) -> list[re.Match[str]]:
        return [found for found in self._placeholder.finditer(self.text, start, end) if found[1] in self._names]
