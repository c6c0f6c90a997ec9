"""What a command's output says: whether its answers were right, its time, and its metrics."""

from __future__ import annotations

import contextlib
import json
import math
import re
import statistics
from collections.abc import Mapping
from typing import Any

from tuitune.backends import CandidateError, Finished, Report, Skip, WrongError
from tuitune.model.causes import last_line

TIME_UNITS_S = {"time_s": 1.0, "time_ms": 1e-3, "time_us": 1e-6, "time_ns": 1e-9}
MAX_REPORTED_SAMPLES = 100_000
# A limit on attempts to parse a JSON object of several lines, since each may read all of the output.
MAX_LONG_OBJECTS = 50
_TIME_KEYS = frozenset({*TIME_UNITS_S, "times_s"})
_RESULT_KEYS = _TIME_KEYS | {"correct", "benchmarks"}
_NAMES_A_RESULT = re.compile(rf"\b(?:{'|'.join(sorted(_RESULT_KEYS))})[\"']?\s*:")
# Also matches Python's spelling, and lines that are not valid JSON.
_SAYS_WRONG = re.compile(r"""["']correct["']\s*:\s*["']?(?:false|0(?![.\d]))""", re.IGNORECASE)
# make and `set -x` echo commands, and tracebacks quote source. A "correct": false in those is not a result.
_QUOTES_CODE = re.compile(r"\b(?:echo\s|printf\s|(?:f?printf?|dumps|puts|write)\()")
# printf writes nan and inf, which are not valid JSON.
_NO_NUMBER = re.compile(r"(?<=[:,\[ ])-?(?:nan|inf)\b")
_OBJECT_START = re.compile(r"^[ \t]*\{.*", re.MULTILINE)
# The keys that Google Benchmark gives every run. Any other number is one of the user's counters.
_NO_COUNTERS = frozenset(
    {"family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"}
    | {"iterations", "real_time", "cpu_time"}
)


class Output:
    def __init__(self, finished: Finished) -> None:
        self._finished = finished
        # The JSON objects on stdout, and the last line that looks like a result but is not JSON, if no time follows it.
        self._objects: list[dict[str, Any]] = []
        self._unreadable = ""
        text, read_to, long_tries = _NO_NUMBER.sub("NaN", finished.stdout), 0, MAX_LONG_OBJECTS
        for line in _OBJECT_START.finditer(text):
            if line.start() < read_to:
                continue
            found, _ = _object_at(line[0], line[0].index("{"))
            if found is None and long_tries:
                long_tries -= 1
                found, read_to = _object_at(text, text.index("{", line.start()))
                if found is not None and _RESULT_KEYS.isdisjoint(found):
                    # Not a result. It may be the program's settings, for example.
                    continue
            if found is not None:
                self._objects.append(found)
                self._unreadable = "" if _has_time(found) else self._unreadable
            elif _NAMES_A_RESULT.search(line[0]):
                self._unreadable = line[0].strip()

    def last_object(self) -> dict[str, Any]:
        return self._objects[-1] if self._objects else {}

    def raise_if_wrong(self, wrong_pattern: str = "") -> None:
        finished = self._finished
        says_wrong = any(each.get("correct") not in (None, True) for each in self._objects)
        for stream in (finished.stdout, finished.stderr):
            if wrong_pattern and (match := re.search(wrong_pattern, stream, re.MULTILINE)):
                raise self._wrong(f"The output matches wrong_pattern: {_line_of(match)}")
            says_wrong = says_wrong or any(not _is_quoted_code(match) for match in _SAYS_WRONG.finditer(stream))
        if says_wrong:
            detail = last_line(finished.stderr)
            raise self._wrong('The command reported "correct": false' + (f": {detail}" if detail else ""))

    def report(self, patterns: Mapping[str, str], needs_time: bool) -> Report:
        matched = self._matches(patterns)
        if self._unreadable and not matched:
            raise CandidateError(
                f"The result is not JSON: {self._unreadable:.120} (it needs double quotes, true or false, and a number "
                "for each figure)"
            )
        # A warm-up may have printed a time of its own, and a check may print its line before or after.
        first = max((place for place, each in enumerate(self._objects) if _has_time(each)), default=0)
        values = dict(matched)
        for each in self._objects[first:]:
            values.update(_google_benchmark(each["benchmarks"]) if _is_google_benchmark(each) else each)
        checked = any(each.get("correct") is not None for each in self._objects)
        if (correct := values.pop("correct", None)) not in (None, True):
            raise self._wrong(f"The pattern for correct matched {correct:g}")
        checked = checked or correct is not None
        samples_s = _reported_times_s(values)
        if samples_s or self._objects:
            return Report(samples_s, values, checked)
        for name in patterns.keys() & TIME_UNITS_S:
            raise CandidateError(f"Nothing in the output matches the pattern for {name}: {patterns[name]}")
        return Report([] if patterns and not needs_time else None, values, checked)

    def _wrong(self, summary: str) -> WrongError:
        error = WrongError(summary)
        error.reported_time = any(map(_has_time, self._objects))
        return error

    def _matches(self, patterns: Mapping[str, str]) -> dict[str, Any]:
        values = {}
        for name, pattern in patterns.items():
            for stream in (self._finished.stderr, self._finished.stdout):
                for match in list(re.finditer(pattern, stream, re.MULTILINE))[-1:]:
                    text = next((group for group in match.groups() if group is not None), match[0])
                    try:
                        values[name] = float(text)
                    except ValueError:
                        raise CandidateError(f"The pattern for {name} matched '{text}', which is no number") from None
        return values


def _object_at(text: str, start: int) -> tuple[dict[str, Any] | None, int]:
    """The object and where it ends."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, start)
    return None, start


def _before(match: re.Match[str]) -> str:
    """The text before the match on its line, up to 200 characters."""
    return match.string[max(match.start() - 200, 0) : match.start()].rpartition("\n")[2]


def _line_of(match: re.Match[str]) -> str:
    return last_line(_before(match) + match.string[match.start() : match.start() + 200].lstrip("\n").partition("\n")[0])


def _is_quoted_code(match: re.Match[str]) -> bool:
    return bool(_QUOTES_CODE.search(_before(match).partition("{")[0]))


def _has_time(printed: dict[str, Any]) -> bool:
    return not _TIME_KEYS.isdisjoint(printed) or _is_google_benchmark(printed)


def _is_google_benchmark(printed: dict[str, Any]) -> bool:
    entries = printed.get("benchmarks")
    return isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)


def _google_benchmark(entries: list[dict[str, Any]]) -> dict[str, Any]:
    """Converts Google Benchmark's output into our result format. Each repetition is a sample."""
    for entry in entries:
        if entry.get("error_occurred"):
            raise CandidateError(f"Google Benchmark reported an error: {entry.get('error_message')}")
        if entry.get("skipped"):
            raise Skip(str(entry.get("skip_message") or "Google Benchmark skipped it"))
        if entry.get("correct") not in (None, True):
            raise WrongError('The command reported "correct": false')
    runs = [entry for entry in entries if entry.get("run_type") != "aggregate"]
    for aggregate in ("median", "mean"):
        runs = runs or [entry for entry in entries if entry.get("aggregate_name") == aggregate]
    names = sorted({str(entry.get("run_name", entry.get("name"))) for entry in runs})
    if len(names) != 1:
        raise CandidateError(
            f"Google Benchmark reported {len(names)} benchmarks, and one is needed. "
            f"Choose it with --benchmark_filter. {', '.join(names[:4])}"
        )
    values: dict[str, Any] = {"times_s": [_seconds(entry, "real_time") for entry in runs]}
    if all("cpu_time" in entry for entry in runs):
        values["cpu_time_s"] = statistics.median(_seconds(entry, "cpu_time") for entry in runs)
    for name in runs[0].keys() - _NO_COUNTERS - _TIME_KEYS:
        if all(type(entry.get(name)) in (int, float) for entry in runs):
            values[name] = statistics.median(entry[name] for entry in runs)
    return values


def _seconds(entry: dict[str, Any], key: str) -> float:
    figure, unit = entry.get(key), entry.get("time_unit", "ns")
    if not isinstance(figure, (int, float)) or f"time_{unit}" not in TIME_UNITS_S:
        raise CandidateError(f"Google Benchmark reported a {key} of {figure!r:.60} {unit!s:.20}, which is no time")
    return figure * TIME_UNITS_S[f"time_{unit}"]


def _reported_times_s(values: dict[str, Any]) -> list[float]:
    """Removes the times from `values`, and returns them in seconds."""
    singles = [([values.pop(name)], unit_s) for name, unit_s in TIME_UNITS_S.items() if name in values]
    many = values.pop("times_s", None)
    times, unit_s = (many, 1.0) if many is not None else singles[0] if singles else ([], 1.0)
    if times == [None]:
        return []
    for time in times if isinstance(times, list) else [[times]]:
        if isinstance(time, bool) or not isinstance(time, (int, float)) or not 0 < time < math.inf:
            raise CandidateError(f"The command reported a time of {time!r:.60}, which is not a number above 0")
    return [time * unit_s for time in times[:MAX_REPORTED_SAMPLES]]
