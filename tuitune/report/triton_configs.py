"""Chosen parameters as `triton.Config`s, to paste into `triton.autotune`."""

import ast
import json
import math
from collections.abc import Sequence
from typing import Any

from tuitune.backends.triton.configs import CONFIG_KEYWORDS, NONE, PRE_HOOK, TYPE, python_in
from tuitune.model.candidate import Params
from tuitune.model.errors import InputError
from tuitune.model.events import Described
from tuitune.model.text import one_line


def is_triton_run(about: Described) -> bool:
    return about.source == "triton" or _holds_python(about)


def _holds_python(about: Described) -> bool:
    """Whether a text value may stand for Python code, such as a type. In another tool's results it never does."""
    return (about.source, about.backend) == ("tuitune", "triton")


def as_triton_config(params: Params, about: Described) -> str:
    holds_python = _holds_python(about)
    own = {name: _literal(value, holds_python) for name, value in params.items() if name not in CONFIG_KEYWORDS}
    parts = [f"{{{', '.join(f'{_literal(name, False)}: {value}' for name, value in own.items())}}}"]
    for name in CONFIG_KEYWORDS:
        if (value := params.get(name, NONE)) != NONE:
            parts.append(f"{name}={_hook(value, holds_python) if name == PRE_HOOK else _literal(value, False)}")
    return f"triton.Config({', '.join(parts)})"


def as_triton_configs(configs: Sequence[Params], about: Described, comments: Sequence[str] = ()) -> str:
    """Returns a Python list of the distinct configurations. `comments` is empty, or has one for each of `configs`."""
    lines: dict[str, list[str]] = {}
    for place, params in enumerate(configs):
        lines.setdefault(as_triton_config(params, about), []).extend(filter(None, comments[place : place + 1]))
    listed = [f"    {config},{'  # ' * bool(said)}{one_line('; '.join(said))}" for config, said in lines.items()]
    return "\n".join(["[", *listed, "]"])


def _literal(value: Any, holds_python: bool) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(_literal(item, holds_python) for item in value)}{',' * (len(value) == 1)})"
    if isinstance(value, str):
        if holds_python and (value == NONE or TYPE.fullmatch(value)):
            return value[1:-1]
        return json.dumps(value) if value.isascii() else ascii(value)
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def _hook(value: Any, holds_python: bool) -> str:
    """Returns the pre_hook as Python, or raises InputError: omitting it would change what the kernel computes."""
    try:
        return ast.unparse(ast.parse((python_in(value) or "") if holds_python else "", mode="eval"))
    except (SyntaxError, ValueError):
        raise InputError(
            f"the pre_hook {one_line(str(value))} cannot be written as Python. Use --format json."
        ) from None
