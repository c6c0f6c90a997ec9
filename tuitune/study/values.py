"""The values of one parameter."""

from collections.abc import Sequence
from decimal import Decimal

from tuitune.model.candidate import Value
from tuitune.model.errors import StudyError
from tuitune.study.schema import Range

# An integer range with a step is never listed, and has no such limit.
MAX_LISTED_VALUES = 100_000


def values_of(name: str, written: list[Value] | Range) -> Sequence[Value]:
    where = f"'space.{name}'"
    values = _expand(written, where) if isinstance(written, Range) else written
    if not values:
        raise StudyError(f"{where} has no values")
    if isinstance(values, list):
        seen: set[Value] = set()
        for value in values:
            if value in seen:
                raise StudyError(f"{where} has the value {value!r} twice")
            seen.add(value)
    return values


def _expand(written: Range, where: str) -> Sequence[Value]:
    low, high, step, factor = written.min, written.max, written.step, written.factor
    if step is not None and factor is not None:
        raise StudyError(f"{where} has both 'step' and 'factor'. Keep one.")
    if step is not None and step <= 0:
        raise StudyError(f"{where} needs a 'step' above 0")
    if factor is not None and (factor <= 1 or low <= 0):
        raise StudyError(f"{where} needs a 'factor' above 1 and a 'min' above 0")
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
    while value <= end:
        if len(values) == MAX_LISTED_VALUES:
            raise StudyError(f"{where} has more than {MAX_LISTED_VALUES:,} values")
        values.append(int(value) if whole else float(value))
        value = value * change if factor else value + change
    return values
