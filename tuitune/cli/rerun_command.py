"""`rerun --rerun-command`: runs the user's command for each chosen row of another tool's results."""

import codecs
import contextlib
import re
import signal
import time
from pathlib import Path

from tuitune.cli.exits import Exit
from tuitune.cli.output import remark, say
from tuitune.engine.shell_lane import LocalShellLane
from tuitune.formats.files import describe_problem
from tuitune.formats.reader import ReadOptions
from tuitune.model.errors import InputError
from tuitune.model.text import MAX_LINE_CHARS, count_of, one_line
from tuitune.query import filters
from tuitune.reruns.command import RerunCommand
from tuitune.reruns.rerun import COMMAND_TROUBLE, Outcome, Rerun, tally
from tuitune.reruns.shell_job import DEFAULT_TIMEOUT_S, JobState, ShellJob, ShellLane
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.opening import open_source
from tuitune.sources.source import Source

POLL_S = 0.02


def rerun_by_command(path: Path, text: str, filter_text: str, timeout_s: float | None, reading: ReadOptions) -> Exit:
    source = open_source(path, reading)
    if isinstance(source, JournalSource):
        raise InputError(f"{path} is a tuitune run, which re-runs by its study. Leave out --rerun-command.")
    command = RerunCommand(text, source)
    if not (rows := filters.select(source.table, filter_text).tolist()):
        remark(f"No candidate matches '{filter_text}'.")
        return Exit.OK
    command.first_of(rows)
    # Prepare them all first, since a command that rewrites the results file may renumber the rows.
    reruns = [Rerun(source, row, command, timeout_s or DEFAULT_TIMEOUT_S) for row in rows]
    remark(f"Re-running {count_of(len(rows), 'candidate')}. {command.caution}".strip())
    for number in (signal.SIGTERM, signal.SIGHUP):
        # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        with contextlib.closing(LocalShellLane(Path.cwd())) as lane:
            for place, rerun in enumerate(reruns, 1):
                _run(rerun, lane, f"[{place:,}/{len(reruns):,}]")
        _await_late_results(source, reruns)
    except KeyboardInterrupt:
        for job in [rerun.job for rerun in reruns if rerun.job.is_under_way]:
            job.end(JobState.CANCELLED)
        say(f"Interrupted. {tally(reruns)}.")
        return Exit.INTERRUPTED
    say(f"{tally(reruns)}.")
    return Exit.FAILED if any(rerun.outcome in COMMAND_TROUBLE for rerun in reruns) else Exit.OK


def _run(rerun: Rerun, lane: ShellLane, place: str) -> None:
    if (job := rerun.job).is_under_way:
        remark(f"{place} {one_line(job.command)}")
        with contextlib.closing(_Echo()) as echo:
            job.on_output = echo.take
            lane.submit([job])
            _await_end(job)
        job.forget_output()
        if problem := _read_results(rerun.source, [rerun]):
            remark(f"warning: {problem}")
    _tell(rerun)


def _await_end(job: ShellJob) -> None:
    told = ""
    while job.is_under_way:
        if (waiting := job.waits_for) not in ("", told):
            remark(f"Waiting for {(told := waiting)}.")
        time.sleep(POLL_S)


def _await_late_results(source: Source, reruns: list[Rerun]) -> None:
    """Waits for results that show up late. For example, a file that got shorter is trusted only after a delay."""
    without = [rerun for rerun in reruns if rerun.outcome is Outcome.NO_RESULT]
    while without and not without[-1].is_settled:
        time.sleep(10 * POLL_S)
        _read_results(source, without)
    for rerun in without:
        if rerun.outcome is not Outcome.NO_RESULT:
            _tell(rerun)


def _read_results(source: Source, reruns: list[Rerun]) -> str:
    """Reads the results again. Returns why they cannot be read, or an empty string."""
    try:
        source.refresh()
    except (InputError, OSError) as error:
        return describe_problem(source.path, error)
    for rerun in reruns:
        rerun.look_for_result()
    return ""


def _tell(rerun: Rerun) -> None:
    say(one_line(f"{rerun.label}: {rerun.outcome_in_words}"))


class _Echo:
    """Copies a command's output to stderr a line at a time, so that its control characters can be made harmless."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unended = ""

    def take(self, data: bytes) -> None:
        *lines, unended = re.split(r"\r*\n|\r(?=[^\r\n])", self._unended + self._decoder.decode(data))
        self._unended = unended[:MAX_LINE_CHARS]
        if lines:
            remark("\n".join(f"  {line}" for line in lines))

    def close(self) -> None:
        if self._unended:
            self.take(b"\n")
