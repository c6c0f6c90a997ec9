"""The values of the parameters."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import cast

from tuitune.model.candidate import Params, Scalar, Value
from tuitune.model.errors import StudyError
from tuitune.study.schema import MAX_LISTED_VALUES, MAX_PARAMETERS, Range
from tuitune.study.shell import as_word
from tuitune.study.space.permutations import MAX_ITEMS, Permutations


def parameters_of(
    space: Mapping[str, list[Value] | Range], of_configs: Mapping[str, Sequence[Value]]
) -> dict[str, Sequence[Value]]:
    """Each parameter's values. The parameters of `configs` come before those of [space]."""
    if not 0 < len(space) + len(of_configs) <= MAX_PARAMETERS:
        raise StudyError(f"[space] needs from 1 to {MAX_PARAMETERS} parameters, such as TILE = [16, 32]")
    parameters, listed = dict(of_configs), 0
    for name, written in space.items():
        if name in of_configs:
            raise StudyError(f"'{name}' is both in 'configs' and in [space]. Remove it from one.")
        parameters[name] = values = values_of(written, f"space.{name}")
        if isinstance(values, list) and (listed := listed + len(values)) > MAX_LISTED_VALUES:
            raise StudyError(
                f"with 'space.{name}', [space] has more than {MAX_LISTED_VALUES:,} values. "
                "Only a range of integers with a 'step' can have more."
            )
    return parameters


def values_of(written: list[Value] | Range, key: str) -> Sequence[Value]:
    values = _of_table(written, key) if isinstance(written, Range) else written
    if isinstance(values, list):
        _check_distinct(values, f"'{key}'")
    return values


def as_listed(params: Params, parameters: Mapping[str, Sequence[Value]]) -> Params:
    """Spells each value as the study lists it, so that 2.0 and "2" do not become extra points beside 2."""
    return {name: _as_listed(value, parameters.get(name, ())) for name, value in params.items()}


def _as_listed(value: Value, values: Sequence[Value]) -> Value:
    if isinstance(values, Permutations):
        return value if (position := values.position_of(value)) is None else cast(Value, values[position])
    if isinstance(values, range):
        if isinstance(value, tuple):
            return value
        try:
            values = [int(value)] if int(value) in values else []
        except (ValueError, OverflowError):
            return value
    word = as_word(value)
    return next((each for each in values if each == value or as_word(each) == word), value)


def _check_distinct(values: list[Value], where: str) -> None:
    """Rejects repeated values. They are also compared as text, because 8 and "8" are the same to a command."""
    seen: dict[Value, Value] = {}
    for value in values:
        for form in {value, as_word(value)}:
            if form in seen:
                both = "twice" if repr(seen[form]) == repr(value) else f"and {seen[form]!r}, which are the same"
                raise StudyError(f"{where} has the value {value!r} {both}. Keep one.")
            seen[form] = value


def _of_table(written: Range, key: str) -> Sequence[Value]:
    of_a_range = [name for name in ("min", "max", "step", "factor") if getattr(written, name) is not None]
    ways = [name for name in ("values", "permute") if getattr(written, name) is not None] + of_a_range[:1]
    if len(ways) > 1:
        raise StudyError(f"'{key}' has both '{ways[0]}' and '{ways[1]}'. Keep one.")
    if not ways:
        raise StudyError(f"'{key}' needs 'values', 'permute', or 'min' and 'max'")
    if written.values is not None:
        return written.values
    if written.permute is not None:
        return _permutations(written.permute, f"'{key}.permute'")
    if written.min is None or written.max is None:
        raise StudyError(f"the key '{key}.{'min' if written.min is None else 'max'}' is missing")
    return _expand(written.min, written.max, written.step, written.factor, f"'{key}'")


def _permutations(items: str | tuple[Scalar, ...], where: str) -> Permutations:
    if isinstance(items, str) and re.search(r"[\s,;]", items):
        raise StudyError(f"""{where} is text, so each letter is an item. Write "ijk", or a list: ["io", "ii", "j"].""")
    if not 1 < len(items) <= MAX_ITEMS:
        raise StudyError(f"{where} needs from 2 to {MAX_ITEMS} items, and has {len(items):,}")
    _check_distinct(list(items), where)
    return Permutations(items)


def _expand(low: float, high: float, step: float | None, factor: float | None, where: str) -> Sequence[Value]:
    if step is not None and step <= 0:
        raise StudyError(f"{where} needs a 'step' above 0")
    if factor is not None and (factor <= 1 or low <= 0):
        raise StudyError(f"{where} needs a 'factor' above 1 and a 'min' above 0")
    if step is not None and factor is not None:
        raise StudyError(f"{where} has both 'step' and 'factor'. Keep one.")
    if low > high:
        raise StudyError(f"{where} has no values: 'min' is above 'max'")
    if high - low >= 2**62:
        raise StudyError(f"{where} is too wide: 'max' must be within 2**62 of 'min'")
    step = step or 1
    if isinstance(low, int) and isinstance(step, int) and factor is None:
        return range(low, int(high // 1) + 1, step)
    whole = isinstance(low, int) and isinstance(factor, int)
    # Decimal, so that steps of 0.1 give 0.3 and reach their end.
    value, end, change = Decimal(str(low)), Decimal(str(high)), Decimal(str(factor or step))
    values: list[Value] = []
    while value <= end and len(values) <= MAX_LISTED_VALUES:
        values.append(int(value) if whole else float(value))
        value = value * change if factor else value + change
    return values
