"""A `triton.Config` as a study's parameters, and back.

A study has only numbers, booleans, text and tuples. Text in angle brackets stands for Python, as in "<tl.float16>".
"""

from __future__ import annotations

import importlib
import json
import re
from collections.abc import Mapping
from typing import Any

NONE = "<None>"
PRE_HOOK = "pre_hook"
# The keywords of `triton.Config`, with their defaults. All other parameters are its `kwargs`.
CONFIG_KEYWORDS: dict[str, Any] = {"num_warps": 4, "num_stages": 3, "num_ctas": 1, "maxnreg": NONE, PRE_HOOK: NONE}
TYPE = re.compile(r"<tl\.(b?float\w+|u?int\d+)>")


def python_in(value: Any) -> str | None:
    return value[1:-1] if isinstance(value, str) and value.startswith("<") and value.endswith(">") else None


def as_parameter(value: Any) -> Any:
    """Raises ValueError if a study cannot hold it."""
    language = importlib.import_module("triton.language")
    if isinstance(value, language.constexpr):
        return as_parameter(value.value)
    if value is None:
        return NONE
    if isinstance(value, language.dtype) and TYPE.fullmatch(text := f"<tl.{repr(value).rpartition('.')[2]}>"):
        return text
    if type(value) is tuple and not any(isinstance(item, tuple) for item in value):
        return [as_parameter(item) for item in value]
    if type(value) in (bool, int, float, str) and python_in(value) is None:
        return value
    raise ValueError(value)


def as_value(parameter: Any) -> Any:
    if isinstance(parameter, (list, tuple)):
        return tuple(map(as_value, parameter))
    if isinstance(parameter, str) and (found := TYPE.fullmatch(parameter)):
        return getattr(importlib.import_module("triton.language"), found[1])
    return None if parameter == NONE else parameter


def identity_of(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> str:
    """The same whether a default is written out or not."""
    return json.dumps({**CONFIG_KEYWORDS, **defaults, **params}, sort_keys=True)
