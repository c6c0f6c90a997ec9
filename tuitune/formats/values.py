"""Converts other tools' values to tuitune's types."""

import json
import math
import re
from collections.abc import Callable, Container, Mapping
from typing import Any

from tuitune.formats.limits import MAX_COLUMNS, MAX_NAME_CHARS, ContentError, require_at_most
from tuitune.model.candidate import Failure, Params, Scalar, Status, Value, Workload

MS_PER_S = 1e3
US_PER_S = 1e6
MAX_SUMMARY_CHARS = 500
# Dividing by an exact power of ten rounds once; multiplying by 1e-3 would round twice.
_UNITS_PER_SECOND = {
    1.0: "s sec secs second seconds",
    MS_PER_S: "ms msec msecs millis millisecond milliseconds miliseconds",
    US_PER_S: "us μs usec usecs μsec μsecs micros microsecond microseconds",
    1e9: "ns nsec nsecs nanos nanosecond nanoseconds",
}
_PER_SECOND = {name: count for count, names in _UNITS_PER_SECOND.items() for name in names.split()}
_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"[+-]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-][0-9]+)")
_STAGES = {Status.COMPILE_ERROR: "compile", Status.SKIPPED: "compile", Status.WRONG: "check"}
_EXCEPTION_LINE = re.compile(r"[\w.]*(?:Error|Exception)\b")


def per_second(unit: str) -> float | None:
    """How many of a unit of time make a second."""
    return _PER_SECOND.get(unit.strip().casefold())


def known_unit(unit: str) -> float:
    if (units := per_second(unit)) is None:
        raise ContentError(f"'{unit[:40]}' is not a known unit of time")
    return units


def text(value: object) -> str:
    """Returns text that UTF-8 can encode. JSON and file names may hold lone surrogates, which it cannot."""
    string = str(value)
    return string if string.isascii() else string.encode(errors="replace").decode()


def number(value: object) -> float | None:
    """A finite number, in quotes or not, and None for anything else."""
    if type(value) is str:
        value = typed(value)
    if type(value) is float:
        return value if math.isfinite(value) else None
    return float(value) if type(value) is int and value.bit_length() < 1000 else None


def flag(value: object) -> bool | None:
    """True or false, in quotes or not, or as 1 or 0. None for anything else."""
    spelled = typed(value.strip()) if type(value) is str else value
    return bool(spelled) if spelled in (0, 1) else None


def seconds(value: object, units_per_second: float = 1.0) -> float | None:
    """Converts a time to seconds. Returns None for zero, negative and infinite values, which mean "no time"."""
    amount = number(value)
    return amount / units_per_second if amount is not None and amount > 0 else None


def samples(values: object, units_per_second: float = 1.0) -> list[float]:
    if not isinstance(values, list):
        return []
    return [time_s for value in values if (time_s := seconds(value, units_per_second)) is not None]


def scalar(value: object) -> Scalar:
    if isinstance(value, int):
        return value if value.bit_length() < 64 else str(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    return text(json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value)


def exported(value: object) -> Value:
    """Reads a parameter from a tuitune export, in which a tuple is written as a list."""
    return tuple(map(scalar, value)) if isinstance(value, list) else scalar(value)


def parameter(value: object) -> Scalar:
    """Reads a parameter. A quoted number becomes a number if that keeps its spelling: "32" does, "032" does not."""
    if type(value) is str and type(spelled := typed(value)) in (int, float) and str(spelled) == value:
        return spelled
    return scalar(value)


def typed(cell: str) -> Scalar:
    """Parses text as an integer, a float or a boolean, or else keeps it as text."""
    if _INTEGER.fullmatch(cell):
        return int(cell)
    if _DECIMAL.fullmatch(cell) and math.isfinite(value := float(cell)):
        return value
    return {"true": True, "false": False}.get(cell.lower(), text(cell))


def flat(values: Mapping[str, Any], read: Callable[[object], Value] = parameter, prefix: str = "") -> Params:
    """Nested objects become dotted names, lists become text, and nulls are left out."""
    require_at_most(MAX_NAME_CHARS, len(prefix), "characters in the names of nested objects")
    require_at_most(MAX_COLUMNS, len(values), "columns")
    params: Params = {}
    for name, value in values.items():
        if isinstance(value, dict):
            params.update(flat(value, read, f"{prefix}{name}."))
            require_at_most(MAX_COLUMNS, len(params), "columns")
        elif value is not None:
            params[prefix + name] = read(value)
    return params


def workload(values: Mapping[str, Any], read: Callable[[object], Scalar] = parameter) -> Workload:
    return {
        text(name): list(map(read, value)) if isinstance(value, list) else read(value)
        for name, value in values.items()
        if value is not None
    }


def numbers(record: Mapping[str, Any], but: Container[str] = ()) -> dict[str, float]:
    require_at_most(MAX_COLUMNS, len(record), "columns")
    return {name: amount for name, value in record.items() if name not in but and (amount := number(value)) is not None}


def facts(values: Mapping[str, Any]) -> dict[str, str]:
    return {text(name): str(value) for name, value in flat(values).items() if value != ""}


def stage_of(status: Status) -> str:
    """Returns the stage that a status implies, for a tool that records only the status."""
    return _STAGES.get(status, "benchmark")


def failure(stage: str, message: object) -> Failure:
    """The summary is a message's first line, or the exception's if the message is a traceback."""
    trace = text(message).strip()
    lines = [line.strip() for line in trace.splitlines() if line.strip()] or ["no reason was recorded"]
    summary = lines[0]
    if summary.startswith("Traceback"):
        summary = next((line for line in reversed(lines) if _EXCEPTION_LINE.match(line)), lines[-1])
    summary = summary[:MAX_SUMMARY_CHARS]
    return Failure(stage, summary, "" if trace == summary else trace)
