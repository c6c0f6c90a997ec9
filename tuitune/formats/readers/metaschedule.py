"""A TVM MetaSchedule database: `database_tuning_record.json`, with the reasons from the logs beside it."""

import codecs
import re
import statistics
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from tuitune.formats import values
from tuitune.formats.reader import LIVE_S, FileReader, Probe
from tuitune.formats.readers.metaschedule_logs import TaskLogs
from tuitune.model.candidate import Failure, Params, Status, Workload
from tuitune.model.events import Environment, Noticed
from tuitune.model.imported import Imported, Progressed, ReaderUpdate
from tuitune.model.notices import NoticeKind
from tuitune.model.text import count_of

# A failure is stored as a time of 1e10 s.
FAILED_S = 1e9
NO_REASON = Failure("benchmark", "did not build or run; the database keeps no reason, and no log gives one")
_RECORD_START = re.compile(r'\s*\[\s*\d+\s*,\s*\[\s*\[\s*\[\s*(\[\s*"[A-Z]\w+"|\])')
_NAMES = {"SamplePerfectTile": "tile", "SampleCategorical": "choice", "SampleComputeLocation": "location"}

# [workload, [[instructions, decisions], run_secs, target, arguments]]. Most instructions are never decoded.
Trace = tuple[list[msgspec.Raw], list[tuple[int, Any]]]
Record = tuple[int, tuple[Trace, list[float] | None, Any, Any]]
_decoder: msgspec.json.Decoder[Record] = msgspec.json.Decoder(Record, strict=False)


class MetaScheduleReader(FileReader):
    source = "metaschedule"
    # Different schedules can have the same sampling decisions.
    has_repeats = False

    @classmethod
    def claim(cls, probe: Probe) -> Path | None:
        if not _RECORD_START.match(probe.head):
            return None
        return probe.path.parent if probe.path.name.startswith("database_tuning_record.json") else probe.path

    def start(self) -> None:
        self._logs = TaskLogs(self.files[0].parent / "logs")
        self._workloads: dict[int, Workload] = {}
        self._trials: Counter[int] = Counter()
        self._damaged = 0
        # Failures that no log has explained yet, by workload and trial: logs are written after the records.
        self._unexplained: dict[tuple[int, int], tuple[str, bytes]] = {}
        self._logs_are_due = False

    def read_on(self) -> Iterator[ReaderUpdate]:
        damaged_before, self._logs_are_due = self._damaged, True
        for line in filter(str.strip, self.tail.lines()):
            try:
                record = _decoder.decode(line)
            except msgspec.DecodeError:
                self._damaged += 1
                yield Progressed()
            else:
                yield from self._take(record, line)
        try:
            record = _decoder.decode(line := codecs.utf_8_decode(self.tail.rest)[0])
        except msgspec.DecodeError:
            self.torn = bool(line.strip()) or not self._trials
        else:  # A whole record that lacks only its newline.
            self.tail.take(len(self.tail.rest))
            self.torn = False
            yield from self._take(record, line)
        is_cut = self.torn and bool(line.strip())
        yield Noticed("cut", "The database ends in the middle of a record." * is_cut, NoticeKind.DAMAGE)
        if self._damaged > damaged_before:
            lines = count_of(self._damaged, "line")
            yield Noticed("damage", f"Left out as damaged: {lines} of the database.", NoticeKind.DAMAGE)

    def while_unchanged(self) -> Iterator[ReaderUpdate]:
        if not self._unexplained or not (self._logs_are_due or (self.stamp and self.stamp.age_s < LIVE_S)):
            return
        version = self._logs.version
        yield from self._logs.read()
        if self._logs_are_due or self._logs.version != version:
            for (task, trial), (decisions, packed) in list(self._unexplained.items()):
                if reason := self._logs.reason(task, trial, decisions):
                    del self._unexplained[task, trial]
                    line = zlib.decompress(packed).decode()
                    row = self._row(_decoder.decode(line), trial, line)
                    row.status, row.error, row.files = reason.status, reason.failure(), [reason.log]
                    yield row
        self._logs_are_due = False

    def _take(self, record: Record, line: str) -> Iterator[ReaderUpdate]:
        task, ((_, decisions), _, target, arguments) = record
        if task not in self._workloads:
            self._workloads[task] = {"task": values.scalar(task)} | _tensors(arguments)
            yield Environment(values.facts({"target": target}))
        row = self._row(record, trial := self._trials[task], line)
        self._trials[task] += 1
        if row.error:
            self._unexplained[task, trial] = (
                repr([value for _, value in decisions]),
                zlib.compress(line.encode(), 1),
            )
        yield row

    def _row(self, record: Record, trial: int, line: str) -> Imported:
        task, (trace, run_secs, _, _) = record
        row = Imported(_params_of(trace), Status.OK, self._workloads[task], key=f"{task} {trial}", record=line)
        if run_secs and all(0 < time_s < FAILED_S for time_s in run_secs):
            row.time_s, row.samples_s = statistics.fmean(run_secs), run_secs
        elif run_secs:
            row.status, row.error = Status.RUN_ERROR, NO_REASON
        else:
            row.status = Status.SKIPPED
        return row


def _tensors(arguments: Any) -> Workload:
    shapes = [f"{dtype}[{'x'.join(map(str, shape))}]" for _, dtype, shape in arguments or []]
    return {"tensors": values.text(" ".join(shapes))} if shapes else {}


def _params_of(trace: Trace) -> Params:
    """The sampling decisions, numbered by kind: tile0=16x1x4, choice0=512."""
    (instructions, decisions), params, counts = trace, Params(), Counter[str]()
    for place, decision in decisions:
        instruction, _, attributes, _ = msgspec.json.decode(instructions[place])
        if instruction == "SampleCategorical":
            decision = attributes[0][decision]
        kind = _NAMES.get(instruction, instruction)
        value = "x".join(map(str, decision)) if isinstance(decision, list) else decision
        params[f"{kind}{counts[kind]}"] = values.scalar(value)
        counts[kind] += 1
    return params
