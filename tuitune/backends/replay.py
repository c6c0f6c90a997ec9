"""Replays a recorded run instead of using hardware. Its rows are the space, and its failures fail again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from tuitune.backends import Arguments, Backend, Candidate, CandidateError, Kernel, Report, Skip


@dataclass
class ReplayOptions:
    # Any run that tuitune reads. Its rows are the space.
    results: str
    # For a table: its time column, as NAME or NAME:UNIT.
    time_column: str | None = None
    # For a table: the columns that are part of the problem.
    workload_columns: list[str] = field(default_factory=list)
    # For a table: the role of some of its columns, as with `--column`.
    columns: dict[str, str] = field(default_factory=dict)


class ReplayBackend(Backend):
    Options = ReplayOptions
    options: ReplayOptions
    recording = "tuitune.search.recorded:read_recording"
    takes_harness = False
    builds = False
    external = True
    default_devices = ("recorded",)

    def files(self) -> list[str]:
        """The results file. If the results are a folder, only a tuitune run's journal is watched and copied."""
        names = [self.options.results, f"{self.options.results}/events.jsonl"]
        return [name for name in names if (self.study_dir / name).is_file()]

    def measuring_files(self) -> list[str]:
        return self.files()

    def load(self, candidate: Candidate, arguments: Arguments) -> Kernel:
        if not (recorded := candidate.recorded):
            raise Skip("Not among the recorded rows")
        if (status := recorded["status"]) != "ok":
            error = recorded["error"]
            summary = error.get("summary") or f"Recorded as {status}"
            raise CandidateError(summary, trace=error.get("trace", ""), status=status)
        return _Recorded(recorded)


class _Recorded(Kernel):
    self_timed = True

    def __init__(self, recorded: dict[str, Any]) -> None:
        super().__init__(lambda: None)
        self._recorded = recorded

    def report(self) -> Report:
        return Report(self._recorded["samples_s"], self._recorded["metrics"], self._recorded["checked"])
