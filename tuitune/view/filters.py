"""The filter language of `/` and `--filter`."""

import copy
import difflib
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuitune.model.candidate import FAILED, Status
from tuitune.model.columns import Coded, Mask, Rows
from tuitune.model.conclusions import unresolved_mask
from tuitune.model.errors import FilterError, suggest
from tuitune.model.table import Table
from tuitune.model.text import cause_of
from tuitune.view.fields import Field, field_names, find_field

MAX_CHARS = 4000
FLAGS: dict[str, Callable[[Table], Mask]] = {
    "failed": lambda table: table.having(FAILED),
    "stale": lambda table: table.column("stale"),
    "cached": lambda table: table.column("cached"),
    "checked": lambda table: table.column("checked"),
    "baseline": lambda table: table.column("baseline"),
    "duplicate": lambda table: table.column("duplicate_of") >= 0,
    "unresolved": unresolved_mask,
}
_BARE_FLAGS = ("failed", "stale")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_QUOTED = r'"(?:[^"\\]|\\.)*"|\'[^\']*\''
_ITEM = rf"{_QUOTED}|[^\s,\"'][^\s,]*"
_TERM = re.compile(
    rf"""(?P<negated>!?)(?:
        (?P<name>{_QUOTED}|[^\s"'<>=!:]+)(?:\s*(?P<operator>[<>!=]=|[<>=])\s*|(?P<colon>:))
        (?P<values>(?:{_ITEM})(?:,\s?(?:{_ITEM}))*,?)?
        |(?P<word>{_QUOTED}|[^\s"']\S*)
    )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Term:
    text: str
    negated: bool
    # With no name, `values` is one word or phrase.
    name: str | None
    operator: str
    values: tuple[str, ...]


def quoted(text: str) -> str:
    """Text as a filter must spell it to mean just that."""
    return text if re.fullmatch(r"[\w.+/-]+", text) else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _unquoted(text: str) -> str:
    if text[0] == '"':
        return re.sub(r"\\([\"\\])", r"\1", text[1:-1])
    return text[1:-1] if text[0] == "'" else text


def parse(text: str) -> list[Term]:
    if len(text) > MAX_CHARS:
        raise FilterError(f"a filter can have at most {MAX_CHARS} characters")
    terms, rest = [], text.strip()
    while rest:
        match = _TERM.match(rest)
        if match is None or match[0] == "!":
            raise FilterError(
                "'!' needs a term after it" if rest.split()[0] == "!" else f"a quote is not closed: {rest}"
            )
        written, negated, word = match[0], bool(match["negated"]), match["word"]
        if word is None:
            values = tuple(map(_unquoted, re.findall(_ITEM, match["values"] or "")))
            terms.append(Term(written, negated, _unquoted(match["name"]), match["operator"] or ":", values))
        elif word.lower() in _BARE_FLAGS:
            terms.append(Term(written, negated, "is", ":", (word.lower(),)))
        elif re.fullmatch(r"#\d+", word):
            terms.append(Term(written, negated, "id", "=", (word[1:],)))
        else:
            terms.append(Term(written, negated, None, "", (_unquoted(word),)))
        rest = rest[match.end() :].lstrip()
    return terms


def matching(table: Table, text: str) -> Mask:
    """Raises FilterError for a filter that cannot be read, or that names what the run lacks."""
    mask = np.ones(table.size, np.bool_)
    for term in parse(text):
        try:
            mask &= _mask(table, term) != term.negated
        except FilterError as error:
            raise FilterError(f"{term.text}: {error}") from None
    return mask


def check(table: Table, text: str) -> None:
    """Raises as `matching` does, without looking at the rows."""
    empty = copy.copy(table)
    empty.size, empty.errors = 0, Coded(0)
    matching(empty, text)


def select(table: Table, text: str | None) -> Rows:
    try:
        return np.flatnonzero(matching(table, text or ""))
    except FilterError as error:
        raise FilterError(f"in the filter, {error}") from None


def _mask(table: Table, term: Term) -> Mask:
    if term.name is None:
        return _search(table, term.values[0])
    keyword = term.name.lower()
    field = find_field(table, term.name)
    if field is None and keyword not in KEYWORDS:
        names = [*field_names(table), *KEYWORDS]
        # "kernel.c:12" and "ValueError:" are text from a trace, but "staus:ok" is a slip.
        if term.operator == ":" and not difflib.get_close_matches(keyword, map(str.lower, names), 1, 0.8):
            return _search(table, term.text.removeprefix("!" * term.negated))
        raise FilterError(f"unknown name '{term.name}'. {suggest(term.name, names)}")
    if not term.values:
        if keyword == "error" and term.operator == ":":
            return _search(table, "error:")
        raise FilterError("a value is missing")
    by_keyword = field is None or field.kind == "status"
    if term.operator in _ORDERINGS:
        if by_keyword or field is None or len(term.values) > 1:
            raise FilterError(f"'{term.operator}' needs a name with numbers, and one number")
        return _ordered(field, _ORDERINGS[term.operator], term.values[0])
    mask = np.zeros(table.size, np.bool_)
    for value in term.values:
        mask |= KEYWORDS[keyword](table, value) if by_keyword or field is None else _equal(field, value)
    return ~mask if term.operator == "!=" else mask


def _number(field: Field, text: str) -> float:
    unit = re.fullmatch(r"(.*?)([mnuµμ]?s)", text.lower()) if field.kind == "time" else None
    try:
        if field.kind == "share" and text.endswith("%"):
            return float(text[:-1]) / 100
        # Rounded, so that 1.5ms equals a time of 0.0015 s.
        return float(f"{float(unit[1]) * _UNITS_S[unit[2]]:.15g}") if unit else float(text)
    except ValueError:
        example = ", such as 1.5ms" if field.kind == "time" else ""
        raise FilterError(f"'{text}' is not a number{example}") from None


def _ordered(field: Field, compare: Callable[[Any, Any], Any], text: str) -> Mask:
    mask: Mask = compare(field.numbers(), _number(field, text))
    return mask


def _equal(field: Field, text: str) -> Mask:
    if field.coded is None:
        return _ordered(field, operator.eq, text)
    try:
        number = float(text)
    except ValueError:
        number = {"true": 1.0, "false": 0.0}.get(text.lower(), np.nan)
    hits = field.coded.numbers() == number
    texts = field.coded.texts()
    exact = [code for code in texts if field.coded.values[code] == text]
    hits[exact or [code for code, folded in texts.items() if folded == text.casefold()]] = True
    return field.spread(hits)


def _search(table: Table, text: str) -> Mask:
    needle = text.casefold()
    mask = _errors_where(table, lambda error: needle in error.summary.casefold() or needle in error.trace.casefold())
    for column in table.params.values():
        if codes := _codes_with(column, needle):
            hits = np.zeros(len(column.values) + 1, np.bool_)
            hits[codes] = True
            mask |= hits[column.codes[: table.size]]
    return mask


def _codes_with(column: Coded[Any], needle: str) -> list[int]:
    if re.fullmatch(r"[\d.e+-]*\d[\d.e+-]*|true|false", needle):
        return [code for code, value in enumerate(column.values) if needle in str(value).casefold()]
    return [code for code, folded in column.texts().items() if needle in folded]


def _errors_where(table: Table, holds: Callable[[Any], bool]) -> Mask:
    hits = np.array([*map(holds, table.errors.values), False])
    mask: Mask = hits[table.errors.codes[: table.size]] if hits.any() else np.zeros(table.size, np.bool_)
    return mask


def _status(table: Table, text: str) -> Mask:
    if text.lower() == "failed":
        return table.having(FAILED)
    if text.lower() not in set(Status):
        raise FilterError(f"unknown status '{text}'. {suggest(text, Status)}")
    return table.having([Status(text.lower())])


def _flag(table: Table, text: str) -> Mask:
    if text.lower() not in FLAGS:
        raise FilterError(f"unknown flag '{text}'. {suggest(text, FLAGS)}")
    return FLAGS[text.lower()](table)


def _cause(table: Table, text: str) -> Mask:
    if not text:
        return ~_errors_where(table, lambda error: bool(error.summary))
    return _errors_where(table, lambda error: cause_of(error.summary) == text)


KEYWORDS: dict[str, Callable[[Table, str], Mask]] = {
    "status": _status,
    "is": _flag,
    "stage": lambda table, text: _errors_where(table, lambda error: error.stage == text.lower()),
    "error": lambda table, text: _errors_where(table, lambda error: text.casefold() in error.summary.casefold()),
    "cause": _cause,
}
