"""One candidate, put together from its files."""

import enum
import re
from dataclasses import dataclass, field
from pathlib import Path

from tuitune.formats.files import Stamp, end_of
from tuitune.formats.headers import spaced_words
from tuitune.formats.logs import LOG_END_BYTES, MAX_LOGS, with_logs
from tuitune.formats.reader import READ_ERRORS
from tuitune.formats.records.fields import Record
from tuitune.formats.records.keys import Figure, Kind
from tuitune.formats.records.names import (
    FileRole,
    Likeness,
    likeness_of,
    natural_order,
    pattern_of,
    role_of,
    settings_in,
)
from tuitune.formats.records.record_files import RecordFiles
from tuitune.formats.records.rows import PROGRESS
from tuitune.model.candidate import FAILED, Failure, Status
from tuitune.model.causes import first_error, last_words

# What `timeout` exits with.
_TIMED_OUT = "124"
_EXIT_STATUS = re.compile(r"\b(?:rc|(?:exit|return|ret|status|error)?code)$")
_COMPILER_ERROR = re.compile(r"\.\w+(?::\d+:\d+|\(\d+\)): (?:fatal )?error|undefined reference|^ptxas")
_FAILED_CHECK = re.compile(
    r"^.*(?<!\b0 )(?<!\bno )\b(?:mismatch|wrong|incorrect|fail(?:ed)?\b)(?!\w*\W+0\b).*", re.I | re.M
)
_LABELLED_ERROR = re.compile(r"\b(?:error|fatal)\b[^\s:]* ?[\w#-]* *:|\w(?:Error|Exception)\b", re.IGNORECASE)


class Evidence(enum.IntEnum):
    """How strong the evidence is that a folder or a file is one candidate of a sweep."""

    NONE = 0
    # Enough to make a run only if no other run is found.
    WEAK = 1
    # Enough to make a run if there are two such candidates.
    FAIR = 2
    PLAIN = 3


@dataclass(slots=True)
class Candidate:
    name: str
    # `stamps` has the candidate's files, by their names in `folder`. Other candidates may share that folder.
    folder: str
    stamps: dict[str, Stamp]
    # Subfolders that also hold its files.
    parts: list[str] = field(default_factory=list)
    record: Record = field(default_factory=Record)
    # `record` plus the result that a log printed, for a script that writes no result file.
    from_logs: Record | None = None
    has_ended: bool = False
    # Its files hold the results of a whole run, not of one candidate.
    is_a_run: bool = False
    # Its result is a table, or another tool's file.
    has_list: bool = False
    is_settled: bool = True
    damaged: list[str] = field(default_factory=list)
    evidence: Evidence = Evidence.NONE
    order: list[str] = field(default_factory=list)
    pattern: str = ""
    settings: dict[str, str] = field(default_factory=dict)
    _explained: dict[tuple[Status, Failure, bool], tuple[Status, Failure]] = field(default_factory=dict)

    def shows_as(self, other: "Candidate") -> bool:
        """Whether both give the same row, as when the only change is a running candidate's log growing."""
        own, others = (
            (one.record, one.from_logs, one.damaged, one.evidence, [*one.stamps, *one.parts]) for one in (self, other)
        )
        return own == others and self.is_a_run == other.is_a_run and not other._explained

    def explained(self, status: Status, said: Failure, *, has_reason: bool) -> tuple[Status, Failure]:
        """Adds what the logs say to a failure: its cause, its trace, and whether it was a compile error."""
        if (key := (status, said, has_reason)) not in self._explained:
            logs = self.logs()
            culprit = next((name for name in logs if _states_error(self.end_of_log(name))), None)
            if status is Status.RUN_ERROR and culprit and self._is_compiler_log(culprit):
                status, said = Status.COMPILE_ERROR, Failure("compile", said.summary, said.trace)
            paths = [Path(self.folder, name) for name in ([culprit] if culprit else logs)]
            self._explained[key] = status, with_logs(said, paths, has_reason=has_reason)
        return self._explained[key]

    def logs(self) -> dict[str, FileRole]:
        """Returns the candidate's non-empty logs, the compiler's first."""
        roles = ((name, role_of(name)) for name, stamp in self.stamps.items() if stamp.size)
        logs = [(name, role) for name, role in roles if role and role.is_log and role.kind is Kind.PLAIN]
        return dict(sorted(logs, key=lambda log: log[1].stage != "compile")[:MAX_LOGS])

    def _is_compiler_log(self, log: str) -> bool:
        logs = self.logs()
        if any(name != log and role.stem.startswith(("run", "bench")) for name, role in logs.items()):
            return False
        return logs[log].stage == "compile" or bool(_COMPILER_ERROR.search(first_error(self.end_of_log(log))))

    def end_of_log(self, name: str) -> str:
        text = end_of(Path(self.folder, name), LOG_END_BYTES).strip()
        return "" if "\0" in text else text


def read_candidate(name: str, folder: str, stamps: dict[str, Stamp], files: RecordFiles) -> Candidate:
    candidate = Candidate(name, folder, stamps, order=natural_order(name), settings=settings_in(name))
    candidate.pattern, candidate.is_settled = pattern_of(name), all(stamp.is_settled for stamp in stamps.values())
    found: list[tuple[FileRole, Record]] = []
    for file, stamp in stamps.items():
        if (role := role_of(file)) is None or role.form == "log":
            continue
        try:
            if record := files.read(f"{folder}/{file}", role, stamp.size):
                found.append((role, record))
        except (OSError, *READ_ERRORS):
            candidate.damaged += [file] * bool(stamp.size)
    results = [(role, record) for role, record in found if record.figure and not role.stage]
    # A table next to a result file holds that result's samples or profile, and not more candidates.
    if any(not record.has_list for _, record in results):
        listed = [record for _, record in found if record.has_list or record.has_many]
        found = [(role, record) for role, record in found if not (record.has_list or record.has_many)]
        candidate.record.samples = next((record.samples for record in listed if record.samples), [])
    candidate.is_a_run = any(record.has_many for _, record in found)
    # Join the inputs and the result first, so that their fields keep their names if other files use the same ones.
    found.sort(key=lambda one: (one[0].kind, not one[0].is_result and bool(one[1].figure), bool(one[1].figure)))
    record = candidate.record
    for role, part in found:
        record.join(part, role.stem)
        record.text = part.text if part.figure or not record.text else record.text
    record.figure = max((part.figure for _, part in results), default=Figure.NONE)
    has_result = any(role.is_result and part.cells for role, part in found)
    _judge(candidate, files, has_result=has_result)
    candidate.has_list = bool(results) and all(part.has_list for _, part in results)
    candidate.evidence = _evidence(candidate, has_config=any(not part.figure for _, part in found))
    return candidate


def _judge(candidate: Candidate, files: RecordFiles, *, has_result: bool) -> None:
    """Sets the candidate's status. With no result, it has failed if a log says so, and is otherwise still running."""
    record = candidate.record
    if _has_timed_out(record):
        record.add(PROGRESS, Status.TIMEOUT)
        record.cells["error"] = record.cells.get("error") or "timed out"
    checks = (candidate.end_of_log(name) for name, role in candidate.logs().items() if role.stage == "check")
    if record.figure and (complaint := next(filter(None, map(_complaint_of_check, checks)), "")):
        record.add(PROGRESS, Status.WRONG)
        record.cells["error"] = record.cells.get("error") or complaint
    if record.figure or (ending := record.ending) in FAILED or ending is Status.SKIPPED:
        candidate.has_ended = True
        return
    logs = {name: (role, candidate.end_of_log(name)) for name, role in candidate.logs().items()}
    if any(_states_error(text) for _, text in logs.values()) and ending is not Status.OK:
        record.add(PROGRESS, Status.RUN_ERROR)
        candidate.has_ended = True
        return
    texts = [text for role, text in logs.values() if role.stage != "compile"]
    if printed := next(filter(None, map(files.in_log, texts)), None):
        candidate.from_logs = Record(dict(record.cells), dict(record.kinds), text=printed.text)
        candidate.from_logs.join(printed, "log")
        # With no result file, only the logs can say that its check failed.
        if complaint := first_error(*texts) or _complaint_of_check("\n".join(texts)):
            candidate.from_logs.add("error", complaint)
    candidate.has_ended = ending is Status.OK or (has_result and ending is None and not _has_only_inputs(record))
    if not candidate.has_ended and ending is None:
        is_compiling = any(role and role.stage == "compile" for role in map(role_of, candidate.stamps))
        record.add(PROGRESS, Status.BENCHMARKING if texts else Status.COMPILING if is_compiling else Status.QUEUED)


def _has_timed_out(record: Record) -> bool:
    names = (name for name, cell in record.cells.items() if cell == _TIMED_OUT)
    results = (name for name in names if record.kinds.get(name, Kind.PLAIN) >= Kind.PLAIN)
    return any(_EXIT_STATUS.search(spaced_words(name)) for name in results)


def _complaint_of_check(log: str) -> str:
    if found := _FAILED_CHECK.search(log):
        return found[0]
    return error if _LABELLED_ERROR.search(error := first_error(log)) else ""


def _has_only_inputs(record: Record) -> bool:
    return all(record.kinds.get(name, Kind.PLAIN) < Kind.PLAIN for name in record.cells)


def _states_error(log: str) -> bool:
    return bool(log) and bool(last_words(log) or _LABELLED_ERROR.search(first_error(log)))


def _evidence(candidate: Candidate, *, has_config: bool) -> Evidence:
    likeness, record = likeness_of(candidate.name), candidate.record
    if candidate.is_a_run:
        return Evidence.NONE
    # A one-row table, or another tool's file, is a run by itself unless a name or a configuration makes it a candidate.
    if candidate.has_list and likeness is not Likeness.PLAIN and not (has_config or record.has_inputs):
        return Evidence.NONE
    if record.figure and record.figure + likeness > 1:
        return Evidence(min(record.figure + likeness, Evidence.PLAIN))
    if likeness is Likeness.PLAIN:
        return Evidence(bool(record.has_inputs or candidate.has_ended or candidate.logs()))
    has_failed = candidate.has_ended and has_config and (candidate.logs() or "error" in record.cells)
    return Evidence(likeness is Likeness.NUMBERED and bool(candidate.from_logs or has_failed))
