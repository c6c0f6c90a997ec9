"""The last words and the exit status of a run that has ended."""

from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, say
from tuitune.model.candidate import Status
from tuitune.model.conclusions import rows_by_workload, verdicts
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.verdict import IN_DOUBT
from tuitune.report.summary import summary_lines
from tuitune.store.run_directory import RunDirectory


def conclude(run: RunDirectory, table: Table) -> Exit:
    status = _exit_status(table)
    say(*summary_lines(table), "")
    if table.facts.state != "finished":
        what = "Interrupted. Go on" if status == Exit.INTERRUPTED else "Measure them" if status == Exit.OK else "Go on"
        say(f"{what} with: {command_for(run.path, 'resume')}")
        return status
    if status == Exit.OK:
        say(f"Its parameters, for a build: {command_for(run.path, 'best')}")
    say(f"Look closer with: {command_for(run.path)}")
    return status


def _exit_status(table: Table) -> Exit:
    if table.facts.error:
        return Exit.FAILED
    if table.facts.state != "finished":
        if table.facts.compiled:
            return Exit.OK if table.having([Status.COMPILED, Status.OK]).any() else Exit.FAILED
        return Exit.INTERRUPTED
    kinds = [verdict.kind for verdict in verdicts(table)]
    if IN_DOUBT.intersection(kinds):
        return Exit.INCOMPLETE
    # A workload that was skipped whole does not apply, which is no failure while another has a result.
    skipped = table.having([Status.SKIPPED])
    applying = [kind for kind, rows in zip(kinds, rows_by_workload(table), strict=True) if not skipped[rows].all()]
    has_failed = any(notice.kind is NoticeKind.FAILURE for notice in table.facts.notices.values())
    return Exit.FAILED if "none" in applying or not applying or has_failed else Exit.OK
