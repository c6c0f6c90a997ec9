"""The closing summary and the exit status of a run that has ended."""

import collections
from collections.abc import Callable

import numpy as np

from tuitune.cli.exits import Exit
from tuitune.cli.output import command_for, say
from tuitune.model import tally
from tuitune.model.candidate import FAILED, UNDER_WAY, Status
from tuitune.model.columns import Rows
from tuitune.model.conclusions import rows_by_workload, verdicts
from tuitune.model.notices import NoticeKind
from tuitune.model.rest import rest_of
from tuitune.model.table import Table
from tuitune.model.text import count_of, one_line
from tuitune.model.verdict import IN_DOUBT
from tuitune.report.summary import failure_lines, summary_lines
from tuitune.report.wording import ids_in_words, tally_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.store.run_directory import RunDirectory


def conclude(run: RunDirectory, table: Table) -> Exit:
    status = _exit_status(table)
    say(*summary_lines(table), "", *_tally_lines(table))
    if table.facts.state != "finished":
        what = "Interrupted. Go on" if status == Exit.INTERRUPTED else "Measure them" if status == Exit.OK else "Go on"
        say(f"{what} with: {command_for(run.path, 'resume')}")
        return status
    if table.column("stale").any():
        say(_how_to_measure_the_rest(run, table))
    if status == Exit.OK and len(table.workloads) > 1:
        say(f"A few configurations and a rule, for a build: {command_for(run.path, 'dispatch')}")
    elif status == Exit.OK:
        say(f"Its parameters, for a build: {command_for(run.path, 'best')}")
    say(f"Look closer with: {command_for(run.path)}")
    return status


def conclude_rerun(rows: Rows, offsets_before: Rows, run: RunDirectory, table: Table) -> Exit:
    """For `rerun --only`: the summary and the exit status cover only the rows that were re-run."""
    is_new = (table.offset[rows] != offsets_before) & ~table.stale[rows]
    has_failed = is_new & table.having(FAILED)[rows]
    has_passed = is_new & (table.having([Status.OK, Status.SKIPPED]) & ~tally.uncompared(table))[rows]
    unknown = rows[~has_failed & ~has_passed]
    has_rest = rest_of(table).any()
    say(*(failure_lines(table, rows[has_failed])[1:] if has_rest else summary_lines(table)))
    say(*[""] * bool(has_failed.any() or not has_rest))
    if table.facts.error and has_rest:
        say(f"The run failed: {one_line(table.facts.error)}")
    said = (
        f"Of {count_of(len(rows), 'candidate')} asked for, {has_passed.sum():,} passed and {has_failed.sum():,} failed."
    )
    say(said + (f" Nothing is known yet of {ids_in_words(unknown)}." if len(unknown) else ""), *_tally_lines(table))
    say(_how_to_measure_the_rest(run, table) if has_rest else f"Look closer with: {command_for(run.path)}")
    if table.facts.error or has_failed.any():
        return Exit.FAILED
    if table.having(UNDER_WAY)[rows].any():
        return Exit.INTERRUPTED
    return Exit.INCOMPLETE if len(unknown) else Exit.OK


def conclude_sanitized(
    rows: Rows, judge: Callable[[RunDirectory, Table], Exit], run: RunDirectory, table: Table
) -> Exit:
    """For `rerun --sanitize`: prints the findings. They change no row's status, and so not the exit status."""
    source, rows_by_finding = JournalSource(run.path), collections.defaultdict(list)
    source.refresh()
    for row in rows.tolist():
        if said := source.sanitized(row):
            rows_by_finding[said].append(row)
    for said, alike in rows_by_finding.items():
        say(f"{one_line(said)} ({ids_in_words(alike)})")
    say(*[""] * bool(rows_by_finding))
    return judge(run, table)


def _tally_lines(table: Table) -> list[str]:
    counts = tally.tally_of(table)
    return [f"Tally: {', '.join(tally_in_words(counts).values())}."] if counts else []


def _how_to_measure_the_rest(run: RunDirectory, table: Table) -> str:
    rest = count_of(int(np.count_nonzero(rest_of(table))), "candidate")
    return f"There is no verdict with {rest} left to measure. Go on with: {command_for(run.path, 'resume')}"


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
    # A workload whose candidates were all skipped is not a failure, as long as another workload has a result.
    skipped = table.having([Status.SKIPPED])
    applying = [kind for kind, rows in zip(kinds, rows_by_workload(table), strict=True) if not skipped[rows].all()]
    has_failed = any(notice.kind is NoticeKind.FAILURE for notice in table.facts.notices.values())
    return Exit.FAILED if "none" in applying or not applying or has_failed else Exit.OK
