"""A run without the dashboard: progress on stderr, and the verdict on stdout."""

import shlex
import sys
import time

import numpy as np

from tuitune.cli.exits import Exit
from tuitune.cli.output import remark, say
from tuitune.cli.report import summary_lines
from tuitune.engine import launch
from tuitune.model.candidate import FAILED, Status
from tuitune.model.conclusions import rows_by_workload, verdicts
from tuitune.model.errors import RunError
from tuitune.model.table import Table
from tuitune.model.text import one_line
from tuitune.store.run_directory import RunDirectory
from tuitune.study.plan import Plan
from tuitune.view.journal_source import JournalSource
from tuitune.view.wording import progress_of, state_in_words

# A log file wants fewer lines than a person watching.
LINE_EVERY_S = {True: 1.0, False: 5.0}


class _Progress:
    def __init__(self) -> None:
        self._every_s = LINE_EVERY_S[sys.stderr.isatty()]
        self._due_at = 0.0
        self._topics: set[str] = set()

    def __call__(self, table: Table) -> None:
        self.tell_notices(table)
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + self._every_s
            ended, total = progress_of(table)
            failed = int(np.count_nonzero(table.having(FAILED)))
            share = f"{ended:,}" if total is None else f"{ended:,}/{total:,}"
            remark(f"{share} ended, {failed:,} failed; {state_in_words(table, time.time())}")

    def tell_notices(self, table: Table) -> None:
        for topic, text in table.facts.notices.items():
            if topic not in self._topics:
                self._topics.add(topic)
                remark(f"warning: {one_line(text)}")


def run_in_foreground(run: RunDirectory, plan: Plan | None = None) -> Exit:
    progress = _Progress()
    try:
        table = launch.run_here(run, progress, plan)
    except RunError as error:
        raise RunError(f"{error}\nNothing is lost. Once that is mended: {_resume_command(run)}") from error
    progress.tell_notices(table)
    return conclude(run, table)


def follow(run: RunDirectory) -> Exit:
    """Watches a run whose runner is another process."""
    source, progress = JournalSource(run.path), _Progress()
    while launch.is_at_work(run):
        source.refresh()
        progress(source.table)
        time.sleep(launch.PROGRESS_EVERY_S)
    source.refresh()
    if error := source.table.facts.error:
        raise RunError(error)
    progress.tell_notices(source.table)
    return conclude(run, source.table)


def _resume_command(run: RunDirectory) -> str:
    return f"tuitune resume {shlex.quote(str(run.path))}"


def conclude(run: RunDirectory, table: Table) -> Exit:
    status = exit_status(run, table)
    say("\n".join(summary_lines(table)))
    if table.facts.state == "finished":
        say(f"\nLook closer with: tuitune {shlex.quote(str(run.path))}")
    else:
        say(f"\n{'Interrupted. Go on' if status == Exit.INTERRUPTED else 'Measure them'} with: {_resume_command(run)}")
    return status


def exit_status(run: RunDirectory, table: Table) -> Exit:
    if table.facts.error:
        return Exit.FAILED
    if table.facts.state != "finished":
        if run.read_settings().compile_only and not table.having([Status.QUEUED]).any() and table.size:
            return Exit.OK if table.having([Status.COMPILED]).any() else Exit.FAILED
        return Exit.INTERRUPTED
    kinds = [verdict.kind for verdict in verdicts(table)]
    if "incomplete" in kinds:
        return Exit.INCOMPLETE
    # A workload that was skipped whole does not apply, which is no failure while another has a result.
    skipped = table.having([Status.SKIPPED])
    applying = [kind for kind, rows in zip(kinds, rows_by_workload(table), strict=True) if not skipped[rows].all()]
    return Exit.FAILED if "none" in applying or not applying or "finalize" in table.facts.notices else Exit.OK
