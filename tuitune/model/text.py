"""Formatting numbers, and making text from outside safe to display."""

import functools
import math
import re
from collections.abc import Mapping

from tuitune.model.causes import ESCAPE_SEQUENCE
from tuitune.model.tuples import spell_tuple

MAX_LINE_CHARS = 2000
# Control characters, lone surrogates, line separators, and bidirectional-text marks.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
_VARYING = re.compile(r"0x[0-9a-fA-F]+|(?:[\w.~-]*/[\w.+-]+)+|(?<![A-Za-z_\d])-?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?")
# A crash's source line, in the form that tuitune, an assertion or a sanitizer prints. A compiler error's line is not
# matched, since in generated code it changes with the parameters.
_CRASH_PLACE = re.compile(
    r"(?<![\w.+-])([\w.+-]+\.[A-Za-z+]+:\d+)(?=(?::\d+)?(?:[ )]|$|: runtime error|:? ?.{0,200}: Assertion))"
)
_TIME_WORDS = frozenset({"time", "times", "latency", "duration", "elapsed", "seconds", "per"})
_RATE_WORDS = frozenset({"rate", "throughput", "bandwidth", "bw", "speed"})
# A counted unit with an optional prefix, such as gflop, or any plural.
_AMOUNT = re.compile(
    r"(?:[kmgtp]i?|kilo|mega|giga|tera)?"
    r"(?:b|bit|byte|flop|op|iop|mac|fma|it|tok|token|img|image|pix|pixel|px|texel|voxel|elem|element|item|cell|lup|"
    r"req|msg|pkt|tx|txn|hash|h|key|row|rec|inst|instr|inf|sample|frame|point|pt|ray|edge|word|char|doc|seq|t)"
    r"|[a-z]*[^sui]s"
)
_TIME_UNITS = ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns"))


def one_line(text: str) -> str:
    """Returns text from outside as one line, without any character that could control a terminal."""
    text = ESCAPE_SEQUENCE.sub("", text[:MAX_LINE_CHARS]).replace("\t", "    ").replace("\n", "↵")
    return _UNPRINTABLE.sub("\ufffd", text)


def many_lines(text: str) -> str:
    return "\n".join(one_line(line.removesuffix("\r")) for line in text.split("\n"))


@functools.lru_cache(maxsize=1 << 16)
def cause_of(summary: str) -> str:
    """Returns a failure's summary with numbers, paths and addresses masked, for grouping. A crash's line is kept."""
    parts = _CRASH_PLACE.split(summary[:MAX_LINE_CHARS])
    return "".join(part if index % 2 else _VARYING.sub("#", part) for index, part in enumerate(parts))


def format_number(value: float) -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    if abs(value) < 1e7 and (value == round(value) or abs(value) >= 999.5):
        return f"{value:,.0f}"
    return f"{value:#.3g}".removesuffix(".")


def format_time(seconds: float) -> str:
    if not math.isfinite(seconds):
        return ""
    scale, unit = next((pair for pair in _TIME_UNITS if abs(seconds) >= pair[0] * 0.9995), _TIME_UNITS[-1])
    scaled = seconds / scale
    return f"{scaled:,.0f} {unit}" if abs(scaled) >= 99.95 or not scaled else f"{scaled:#.3g} {unit}"


def is_time(metric: str) -> bool:
    return metric.endswith("_s") and not _is_rate(metric)


@functools.lru_cache(maxsize=1 << 10)
def _is_rate(metric: str) -> bool:
    """Whether the suffix `_s` means "per second", as in mb_s and tokens_s, and not "in seconds", as in compile_s."""
    words = re.findall("[a-z]+", metric[-200:].removesuffix("_s").lower()) or [""]
    if metric.endswith("per_s") or _RATE_WORDS.intersection(words):
        return True
    return not _TIME_WORDS.intersection(words) and bool(_AMOUNT.fullmatch(words[-1]))


def format_metric(name: str, value: float) -> str:
    return format_time(value) if is_time(name) else format_number(value)


def format_objective(name: str, value: float) -> str:
    """Formats an objective's value, preceded by its name unless it is the time."""
    return format_time(value) if name == "time_s" else f"{one_line(name)} {format_metric(name, value)}"


def format_duration(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def format_value(value: object) -> str:
    """Formats a parameter's value as it is written in a study."""
    if isinstance(value, tuple):
        return one_line(spell_tuple(value))
    return str(value).lower() if isinstance(value, bool) else one_line(str(value))


def format_point(values: Mapping[str, object]) -> str:
    return " ".join(f"{one_line(name)}={format_value(value)}" for name, value in values.items())


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
