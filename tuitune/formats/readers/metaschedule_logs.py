"""Reads why MetaSchedule's trials failed. Only its task logs record that."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tuitune.formats import values
from tuitune.formats.files import Tail
from tuitune.model.candidate import Failure, Status
from tuitune.model.errors import InputError
from tuitune.model.imported import Progressed

MAX_MESSAGE_LINES = 80
# Lines are cut to this length, because the patterns below take more than linear time.
MAX_LINE_CHARS = 2000
_TRIAL = re.compile(r"\[(?:Task )?#(\d{1,9}): [^\]]*\] Trial #\d+: (?:Error in (\w+):?(.*))?")
_ENTRY = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
_DECISION = re.compile(r"sch\.sample_\w+\(.*decision=(.*)\)")
# Between "TVMError:" and the cause. Newer releases leave the banner out, and may still start a new line.
_BANNER = re.compile(r"(?<=Error:)\s*\n(?:-{9,}\n.*\n.*\n-{9,}\n)?\s*")
_SCHEDULE_STARTS = ("# from tvm.script", "@tvm.script", "@I.ir_module")


@dataclass
class Reason:
    log: Path
    task: int
    trial: int
    in_build: bool
    lines: list[str]
    decisions: list[str] = field(default_factory=list)
    in_schedule: bool = False

    @property
    def stage(self) -> str:
        # Early versions label every error a build error, but the message starts with the component that raised it.
        in_runner = "Runner" in "\n".join(self.lines).lstrip().partition(":")[0]
        return "compile" if self.in_build and not in_runner else "benchmark"

    @property
    def status(self) -> Status:
        if "Timeout" in "\n".join(self.lines).lstrip().partition("\n")[0]:
            return Status.TIMEOUT
        return Status.COMPILE_ERROR if self.stage == "compile" else Status.RUN_ERROR

    def failure(self) -> Failure:
        trace = "\n".join(self.lines).strip()
        # The first line only says that an exception occurred.
        _, traceback, rest = trace.partition("Traceback")
        told = _BANNER.sub(" ", traceback + rest or trace)
        return Failure(self.stage, values.failure(self.stage, told).summary, trace)


class TaskLogs:
    def __init__(self, folder: Path) -> None:
        # Rises whenever more has been read.
        self.version = 0
        self._folder = folder
        self._tails: dict[Path, Tail] = {}
        self._sizes: dict[Path, int] = {}
        self._open: dict[Path, Reason] = {}
        self._trials: Counter[int] = Counter()
        self._reasons: list[Reason] = []
        self._by_decisions: dict[str, list[Reason]] = {}
        self._by_trial: dict[tuple[int, int], Reason] = {}

    def reason(self, task: int, trial: int, decisions: str) -> Reason | None:
        """Finds a trial's failure, by its schedule's decisions first: a log's task number may not be its workload's."""
        matches = self._by_decisions.get(decisions, [])
        best = min(matches, key=lambda one: (one.task != task, one.trial != trial), default=None)
        return best or self._by_trial.get((task, trial))

    def read(self) -> Iterator[Progressed]:
        version = self.version
        for log in sorted(self._folder.glob("*task_[0-9]*.log*")):
            try:
                if self._sizes.get(log) != (size := log.stat().st_size):
                    self._sizes[log], self.version = size, self.version + 1
                    # A log quotes other programs' output, which may hold any bytes. No result depends on it.
                    for count, line in enumerate(self._tails.setdefault(log, Tail(log)).lines("replace"), 1):
                        self._take(log, line[:MAX_LINE_CHARS])
                        if not count % 2000:
                            yield Progressed()
            except (OSError, InputError):  # The database is usable without the logs.
                continue
        if self.version != version:
            self._by_trial = {(one.task, one.trial): one for one in self._reasons if not one.decisions}
            self._by_decisions = {}
            for one in self._reasons:
                if one.decisions:
                    self._by_decisions.setdefault(f"[{', '.join(one.decisions)}]", []).append(one)

    def _take(self, log: Path, line: str) -> None:
        if "Trial #" in line and (trial := _TRIAL.search(line)):
            task = int(trial[1])
            self._open.pop(log, None)
            if trial[2]:
                self._open[log] = Reason(log, task, self._trials[task], trial[2] == "building", [trial[3]])
                self._reasons.append(self._open[log])
            self._trials[task] += 1
        elif _ENTRY.match(line):
            self._open.pop(log, None)
        elif reason := self._open.get(log):
            reason.in_schedule = reason.in_schedule or line.startswith(_SCHEDULE_STARTS)
            if "decision=" in line and (decision := _DECISION.search(line)):
                reason.decisions.append(decision[1])
            elif not reason.in_schedule:
                # The cause is at the end of a long trace.
                del reason.lines[MAX_MESSAGE_LINES // 2 : -MAX_MESSAGE_LINES // 2]
                reason.lines.append(line.rstrip())
