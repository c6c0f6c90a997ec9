"""What Kernel Tuner's `tune_kernel` returns, saved with `json.dump`: its results, alone or with the environment."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.json_stream import Item, JsonStream
from tuitune.formats.reader import Probe
from tuitune.formats.readers.kernel_tuner import FAILURES, OVERHEADS_MS, row_of
from tuitune.formats.tables.problems import is_stated_problem
from tuitune.model.events import Environment
from tuitune.model.imported import ReaderUpdate

_FIRST_RESULT = re.compile(r"\s*(?:\[\s*){1,2}(\{[^{}]*)")
_BRACKET = re.compile(r"[\s,\ufeff]*([\[\]])")
_RESULT_KEYS = frozenset({"time", "times", "timestamp", "__error__", *OVERHEADS_MS})


class _ListStream(JsonStream):
    """Streams the objects of a top-level list, including those in nested lists."""

    _depth = 0

    def _advance(self, text: str, position: int, items: list[Item]) -> int | None:
        if self.closed or not (bracket := _BRACKET.match(text, position)):
            return super()._advance(text, position, items)
        self._depth += 1 if bracket[1] == "[" else -1
        self.found_results, self.closed, self._open_brackets = True, not self._depth, "{[" if self._depth else ""
        return bracket.end()


class KernelTunerListReader(JsonReader):
    source = "kernel_tuner"
    results_keys = ()

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        """Requires Kernel Tuner's own key names, since only they show that a bare `time` is in milliseconds."""
        first = _FIRST_RESULT.match(probe.head)
        keys = set(re.findall(r'"([^"]*)"\s*:', first[1])) if first else set()
        has_overheads = {"compile_time", "verification_time", "benchmark_time"} <= keys
        is_plain = {"block_size_x", "time"} <= keys and keys.isdisjoint({"status", "error", "unit", "time_unit"})
        return probe.path if has_overheads or is_plain else None

    def can_convert(self, members: dict[str, Any]) -> bool:
        return True

    def start(self) -> None:
        super().start()
        self.stream = _ListStream(self.tail, ())

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        if _RESULT_KEYS.isdisjoint(result) and "device_name" in result:
            yield Environment(values.facts(result))
            return
        row = row_of(result, _parameters_of(result), ["time"])
        row.workload = {
            name: values.scalar(row.params.pop(name)) for name in list(row.params) if is_stated_problem(name)
        }
        row.record = record
        yield row


def _parameters_of(result: dict[str, Any]) -> list[str]:
    """Returns the keys that are parameters.

    Parameters come before the results, unless the keys were sorted or saved by Python 2. In that case a float is taken
    to be a metric.
    """
    names = [name for name in result if not (type(result[name]) is str and result[name] in FAILURES)]
    first_result = next((place for place, name in enumerate(names) if name in _RESULT_KEYS), len(names))
    before = [] if names == sorted(names) else names[:first_result]
    if before and "compile_time" in names:
        return before
    others = [name for name in names if name not in _RESULT_KEYS]
    return [name for name in others if name in before or not isinstance(result[name], float | list)]
