"""The filter language of `/` and `--filter`."""

import contextlib
import copy
import difflib
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import UnionType
from typing import Any

import numpy as np

from tuitune.model import tally
from tuitune.model.candidate import FAILED, Failure, Status
from tuitune.model.columns import Coded, Mask, Rows
from tuitune.model.conclusions import best_mask, unresolved_mask
from tuitune.model.errors import FilterError, suggest
from tuitune.model.table import Table
from tuitune.model.text import cause_of, one_line
from tuitune.model.tuples import read_tuple, spell_tuple
from tuitune.query.fields import Field, field_names, find_field

MAX_CHARS = 4000
# These are limited because each term or value costs a pass over all the rows, or all the errors.
MAX_TERMS = 32
MAX_KEYWORD_VALUES = 16
STAGES = ("compile", "benchmark", "finals", "finalize", "study")
FLAGS: dict[str, Callable[[Table], Mask]] = {
    "failed": lambda table: table.having(FAILED),
    "stale": lambda table: table.column("stale"),
    "cached": lambda table: table.column("cached"),
    "checked": lambda table: table.column("checked"),
    "baseline": lambda table: table.column("baseline"),
    "best": best_mask,
    "duplicate": lambda table: table.column("duplicate_of") >= 0,
    "unresolved": unresolved_mask,
    "fixed": tally.fixed,
    "still-failing": tally.still_failing,
    "newly-failing": tally.newly_failing,
    "uncompared": tally.uncompared,
}
_BARE_FLAGS = ("failed", "stale")
_TRUTHS = {"true": 1.0, "false": 0.0}
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ns": 1e-9}
_QUOTED = r'"(?:[^"\\]|\\.)*"|\'[^\']*\'|“[^”]*”'
_TUPLE = r"\[(?:\"[^\"]*\"|[^\[\]\"])*\](?![^\s,])|\([^()]*\)(?![^\s,])"
_ITEM = rf"{_QUOTED}|{_TUPLE}|[^\s,\"'][^\s,]*"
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
    """Quotes text, if needed, so that a filter takes it literally."""
    return text if re.fullmatch(r"[\w.+/-]+", text) else '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _unquoted(text: str) -> str:
    if text[0] == '"':
        return re.sub(r"\\([\"\\])", r"\1", text[1:-1])
    return text[1:-1] if text[0] + text[-1] in ("''", "“”") else text


def parse(text: str) -> list[Term]:
    if len(text) > MAX_CHARS:
        raise FilterError(f"a filter can have at most {MAX_CHARS:,} characters. Shorten it.")
    terms: list[Term] = []
    rest = text.strip()
    while rest:
        match = _TERM.match(rest)
        if match is None or match[0] == "!":
            if rest.split()[0] == "!":
                raise FilterError("'!' needs a term right after it, as in !failed")
            raise FilterError(f"a quote is not closed: {_brief(rest)}. Add the closing one.")
        rest = rest[match.end() :].lstrip()
        if match[0].lower() in _UNITS_S and terms and terms[-1].operator and terms[-1].text[-1].isdecimal():
            # The unit of "time < 1.5 ms".
            last = terms.pop()
            terms.append(replace(last, text=f"{last.text} {match[0]}", values=tuple(v + match[0] for v in last.values)))
        elif match[0].lower() not in ("and", "&&", "&") or not terms:
            terms.append(_term(match))
    if len(terms) > MAX_TERMS:
        raise FilterError(f"a filter can have at most {MAX_TERMS} terms. List a name's values with commas.")
    return terms


def _term(match: re.Match[str]) -> Term:
    written, negated, word = match[0], bool(match["negated"]), match["word"]
    if word is None:
        values = tuple(map(_unquoted, re.findall(_ITEM, match["values"] or "")))
        if match["operator"] and (match["values"] or " ")[0] in "<>=":
            raise FilterError(f"{_brief(written)}: no such comparison. Use =, !=, <, <=, > or >=.")
        return Term(written, negated, _unquoted(match["name"]), match["operator"] or ":", values)
    if word.lower() in ("or", "||", "|"):
        raise FilterError(f"there is no '{word}'. List values, as in TILE=8,16, or put text to search for in quotes.")
    if re.fullmatch(r"(?:[<>]=?|==?)[\d.]*", word):
        raise FilterError(f"{_brief(written)}: a name must come before it, as in time<1ms")
    if word.lower() in _BARE_FLAGS:
        return Term(written, negated, "is", ":", (word.lower(),))
    if re.fullmatch(r"#\d+(?:,#?\d+)*,?", word):
        return Term(written, negated, "id", "=", tuple(re.findall(r"\d+", word)))
    return Term(written, negated, None, "", (_unquoted(word),))


def _brief(text: str) -> str:
    """Shortens the user's text, to leave room for the rest of an error message."""
    return one_line(text if len(text) <= 40 else f"{text[:39]}…")


def matching(table: Table, text: str) -> Mask:
    """Raises FilterError for a filter that cannot be read, or that names what the run lacks."""
    mask = np.ones(table.size, np.bool_)
    for term in parse(text):
        try:
            mask &= _mask(table, term) != term.negated
        except FilterError as error:
            raise FilterError(f"{_brief(term.text)}: {one_line(str(error))}") from None
    return mask


def check(table: Table, text: str) -> None:
    """Raises as `matching` does, without looking at the rows."""
    empty = copy.copy(table)
    stages = {error.stage for error in table.errors.values} if "stage" in text.lower() else ()
    empty.size, empty.errors = 0, Coded(0, [Failure(stage, "") for stage in stages])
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
        # "kernel.c:12" and "ValueError:" are text to search for, but "staus:ok" is a typo.
        if term.operator == ":" and not difflib.get_close_matches(keyword, map(str.lower, names), 1, 0.8):
            return _search(table, term.text.removeprefix("!" * term.negated))
        if re.match(r"[\d(]|.*[*%]", term.name):
            raise FilterError("a term is one name and then its value, with no sums or brackets: TILE>8 TILE<64")
        raise FilterError(f"unknown name '{_brief(term.name)}'. {suggest(term.name, names)}")
    if not term.values:
        if keyword == "error" and term.operator == ":":
            return _search(table, "error:")
        raise FilterError(f"a value is missing. Type one after '{term.operator}'.")
    if term.operator in _ORDERINGS:
        if field is not None and _holds_only(field, tuple):
            raise FilterError(f"'{term.operator}' needs a number, and this is a list. Use {field.name}[0].")
        if field is None or field.kind == "status" or _holds_only(field, str):
            raise FilterError(f"'{term.operator}' needs a name with numbers. Use = or != with this one.")
        if len(term.values) > 1:
            raise FilterError(f"'{term.operator}' needs one number. Write it without commas.")
        ordered: Mask = _ORDERINGS[term.operator](field.numbers(), _number(field, term.values[0]))
        return ordered
    if field is not None and field.kind != "status":
        mask = _equal(field, term.values)
    elif len(term.values) > MAX_KEYWORD_VALUES:
        raise FilterError(f"'{keyword}' takes at most {MAX_KEYWORD_VALUES} values. List fewer.")
    else:
        mask = np.any([KEYWORDS[keyword](table, value) for value in term.values], axis=0)
    return ~mask if term.operator == "!=" else mask


def _holds_only(field: Field, kind: type | UnionType) -> bool:
    values = field.coded.values if field.coded else []
    return bool(values) and all(isinstance(value, kind) for value in values)


def _number(field: Field, text: str) -> float:
    unit = re.fullmatch(r"(.*?)([mnuµμ]?s)", text.lower()) if field.kind == "time" else None
    with contextlib.suppress(ValueError):
        if field.kind == "share" and text.endswith("%"):
            number = float(text[:-1]) / 100
        elif unit:
            # Rounded, so that 1.5ms equals a time of 0.0015 s.
            number = float(f"{float(unit[1]) * _UNITS_S[unit[2]]:.15g}")
        else:
            number = float(text.rstrip("x×") if field.kind == "ratio" else text)
        if not math.isnan(number):
            return number
    example = {"time": "1.5ms, in s, ms, us or ns", "share": "5%"}.get(field.kind, "32 or 0.5")
    raise FilterError(f"'{_brief(text)}' is not a number. Write one such as {example}.")


def _equal(field: Field, texts: tuple[str, ...]) -> Mask:
    if field.coded is None:
        return np.isin(field.numbers(), [_number(field, text) for text in texts])
    numbers, words = [], field.coded.texts()
    if _holds_only(field, tuple) and any(read_tuple(text) is None for text in texts):
        raise FilterError(f"write a list in brackets, as in {field.name}={field.format(0)}, or use {field.name}[0].")
    # A tuple matches however it is spelled.
    texts += tuple(spell_tuple(items) for text in texts if (items := read_tuple(text)) is not None)
    for text in texts:
        try:
            numbers.append(_TRUTHS[text.lower()] if text.lower() in _TRUTHS else _number(field, text))
        except FilterError:
            if _holds_only(field, int | float):
                raise
    # Match letter case exactly if some value is spelled just so, and otherwise ignore it.
    values = field.coded.values
    spelled = {code: spell_tuple(values[code]) if type(values[code]) is tuple else values[code] for code in words}
    exact = set(spelled.values()) & set(texts)
    loose = {text.casefold() for text in texts if text not in exact}
    hits = np.isin(field.coded.numbers(), numbers)
    hits[[code for code, folded in words.items() if folded in loose or spelled[code] in exact]] = True
    return field.spread(hits)


def _search(table: Table, text: str) -> Mask:
    needle = text.casefold()
    mask = _errors_where(table, lambda error: needle in error.summary.casefold() or needle in error.trace.casefold())
    columns: list[Coded[Any]] = [table.names, *table.params.values()]
    for column in columns:
        if codes := _codes_with(column, needle):
            hits = np.zeros(len(column.values) + 1, np.bool_)
            hits[codes] = True
            mask |= hits[column.codes[: table.size]]
    return mask


def _codes_with(column: Coded[Any], needle: str) -> list[int]:
    if re.fullmatch(r"[.e+-]*\d[\d.e+-]*|true|false", needle):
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
        raise FilterError(f"unknown status '{_brief(text)}'. {suggest(text, Status)}")
    return table.having([Status(text.lower())])


def _flag(table: Table, text: str) -> Mask:
    if text.lower() not in FLAGS:
        raise FilterError(f"unknown flag '{_brief(text)}'. {suggest(text, FLAGS)}")
    return FLAGS[text.lower()](table)


def _stage(table: Table, text: str) -> Mask:
    # Another tool's reader may name stages of its own.
    if text.lower() not in STAGES and all(error.stage != text.lower() for error in table.errors.values):
        raise FilterError(f"unknown stage '{_brief(text)}'. {suggest(text, STAGES)}")
    return _errors_where(table, lambda error: error.stage == text.lower())


def _cause(table: Table, text: str) -> Mask:
    if not text:
        return ~_errors_where(table, lambda error: bool(error.summary))
    return _errors_where(table, lambda error: cause_of(error.summary) == text)


KEYWORDS: dict[str, Callable[[Table, str], Mask]] = {
    "status": _status,
    "is": _flag,
    "stage": _stage,
    "error": lambda table, text: _errors_where(table, lambda error: text.casefold() in error.summary.casefold()),
    "cause": _cause,
}
