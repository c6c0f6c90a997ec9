"""A study's keys as the journal records them, so that `compare` can say which of them changed, and how."""

import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import msgspec

from tuitune.model.candidate import Value
from tuitune.store.hashing import hash_of
from tuitune.store.secret import secret_digest
from tuitune.study.plan import Plan
from tuitune.study.schema import KEYS
from tuitune.study.space.permutations import Permutations

MAX_VALUE_CHARS = 800
DIGEST_CHARS = 8
# A parameter with more permutations than this is not listed, and its values are ordered by sorting them.
MAX_LISTED_PERMUTATIONS = 720
_VARIABLES = ("compile.env.", "benchmark.env.")


def study_keys(plan: Plan) -> dict[str, str]:
    """Returns the study's settings as text, keyed by dotted name, with the defaults filled in."""
    study = plan.study
    tables = {key: getattr(study, key) for key in KEYS if key != "name"}
    tables[study.backend] = dataclasses.asdict(plan.backend.options)
    return {key: _as_text(key, value) for key, value in _flattened(tables, "") if value is not None}


def value_orders(plan: Plan) -> dict[str, list[Value]]:
    """Returns the listed order of each parameter's values, except where they are just ascending numbers."""
    listed = {
        name: list(values)
        for name, values in plan.parameters.items()
        if isinstance(values, list) or (isinstance(values, Permutations) and len(values) <= MAX_LISTED_PERMUTATIONS)
    }
    return {
        name: values
        for name, values in listed.items()
        if any(isinstance(value, str | tuple) for value in values) or values != sorted(values)
    }


def _flattened(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        # A parameter's range is kept as one value, just as a list of values is.
        if isinstance(value, msgspec.Struct) and prefix != "space.":
            yield from _flattened(msgspec.structs.asdict(value), f"{prefix}{key}.")
        elif isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _as_text(key: str, value: Any) -> str:
    if key.startswith(_VARIABLES):
        return f"a hidden value ({secret_digest(key, value)[:DIGEST_CHARS]})"
    text = json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False)
    return text if len(text) <= MAX_VALUE_CHARS else f"{text[:MAX_VALUE_CHARS]}… ({hash_of(text)[:DIGEST_CHARS]})"
