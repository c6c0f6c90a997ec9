"""The values of the parameters."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

from tuitune.model.candidate import Params, Value
from tuitune.model.errors import StudyError
from tuitune.study.schema import MAX_LISTED_VALUES, MAX_PARAMETERS, Range
from tuitune.study.shell import as_word


def parameters_of(space: Mapping[str, list[Value] | Range]) -> dict[str, Sequence[Value]]:
    if not 0 < len(space) <= MAX_PARAMETERS:
        raise StudyError(f"[space] needs from 1 to {MAX_PARAMETERS} parameters, such as TILE = [16, 32]")
    parameters: dict[str, Sequence[Value]] = {}
    listed = 0
    for name, written in space.items():
        where = f"'space.{name}'"
        parameters[name] = values = _expand(written, where) if isinstance(written, Range) else written
        if isinstance(values, list):
            if (listed := listed + len(values)) > MAX_LISTED_VALUES:
                raise StudyError(
                    f"with {where}, [space] has more than {MAX_LISTED_VALUES:,} values. "
                    "Only a range of integers with a 'step' can have more."
                )
            _check_distinct(values, where)
    return parameters


def as_listed(params: Params, parameters: Mapping[str, Sequence[Value]]) -> Params:
    """With each value spelled as the study lists it, if it does: 2.0 and "2" must not be second points beside 2."""
    return {name: _as_listed(value, parameters.get(name, ())) for name, value in params.items()}


def _as_listed(value: Value, values: Sequence[Value]) -> Value:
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
    """As a command gets them too, for which 8 and "8" are one."""
    seen: dict[Value, Value] = {}
    for value in values:
        for form in {value, as_word(value)}:
            if form in seen:
                both = "twice" if repr(seen[form]) == repr(value) else f"and {seen[form]!r}, which are the same"
                raise StudyError(f"{where} has the value {value!r} {both}. Keep one.")
            seen[form] = value


def _expand(written: Range, where: str) -> Sequence[Value]:
    low, high, step, factor = written.min, written.max, written.step, written.factor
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
