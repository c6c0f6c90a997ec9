"""nki-autotune's `results.json`, in which a candidate is a kernel's source file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tuitune.formats import values
from tuitune.formats.files import head_of
from tuitune.formats.json_reader import JsonReader
from tuitune.formats.reader import READ_ERRORS, Probe
from tuitune.formats.readers.nki_metrics import COMPILER_LOG, ending_of, metrics_of
from tuitune.formats.values import MS_PER_S
from tuitune.model.candidate import Status
from tuitune.model.events import Environment
from tuitune.model.imported import Imported, ReaderUpdate

MAX_PROFILE_BYTES = 1 << 20
_COMPILER_WORDS = ("out of memory in", "compil", "neuronx-cc", "neuron-cc", "ncc_")


class NkiResultsReader(JsonReader):
    source = "nki-autotune"
    time_names = ("total_time_s", "min_ms")
    results_keys = ("kernels", "variants")

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        has_rows = probe.has_keys("kernel_name") and any(map(probe.has_keys, ("nki_path", "kernel_path")))
        has_time = any(map(probe.has_keys, ("total_time_s", "min_ms")))
        return probe.path if has_rows and has_time else None

    @property
    def name(self) -> str:
        return self.path.absolute().parent.name if super().name == "results" else super().name

    def describe(self, members: dict[str, Any]) -> Iterator[ReaderUpdate]:
        yield Environment(values.facts(members.get("metadata") or {}))

    def convert(self, result: Any, record: str) -> Iterator[ReaderUpdate]:
        folder, stem = self.path.parent, Path(result["kernel_name"]).stem
        row = Imported({"kernel": values.text(result["kernel_name"])}, Status.OK, record=record)
        row.name, row.folder = stem, folder / stem
        row.files = [folder / stem, folder / "nki" / f"{stem}.py", folder / "neff" / stem]
        row.time_s = values.seconds(result.get("total_time_s")) or values.seconds(result.get("min_ms"), MS_PER_S)
        simulation = result.get("cpu_sim")
        checks = [result.get("correct"), simulation.get("passed") if isinstance(simulation, dict) else None]
        correct = min((flag for flag in map(values.flag, checks) if flag is not None), default=None)
        message = result.get("error") or (result.get("hardware_output") if row.time_s is None else None)
        if row.time_s is None:
            in_compiler = any(word in str(message).casefold() for word in _COMPILER_WORDS)
            logs = [place / COMPILER_LOG for place in row.files]
            row.status, row.error = ending_of("compile" if in_compiler else "benchmark", message or "", logs)
        elif message or correct is False:
            reason = message or (simulation or {}).get("error") or "the output is not correct"
            row.status, row.error = ending_of("check" if correct is False else "benchmark", reason, [])
        else:
            row.checked = correct is True
            row.metrics = metrics_of(result) | _profile(folder / stem / "profile_summary.json", but=result)
        yield row


def _profile(path: Path, but: dict[str, Any]) -> dict[str, float]:
    """Returns the profiler's metrics that are not in `but`. A negative value means "not available"."""
    try:
        figures = values.numbers(json.loads(head_of(path, MAX_PROFILE_BYTES)), but={*but, "total_time"})
    except (OSError, *READ_ERRORS):
        return {}
    # These are fractions, and results.json gives its own as percentages.
    return {name: value * 100 if name.endswith("_percent") else value for name, value in figures.items() if value >= 0}
