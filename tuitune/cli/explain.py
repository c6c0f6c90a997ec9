"""`explain`: what differs between two candidates of a run."""

import shutil
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from tuitune.analysis.explanation import default_pair, explain
from tuitune.cli.exits import Exit
from tuitune.cli.lookup import row_named, verdict_for
from tuitune.cli.output import remark, say
from tuitune.formats.reader import ReadOptions
from tuitune.model import plugins
from tuitune.model.commands import ProfileRows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.errors import InputError, TuituneError
from tuitune.model.events import Event, Profiled
from tuitune.model.fold import apply_event
from tuitune.model.profile import Profile
from tuitune.model.table import Table
from tuitune.model.text import format_point
from tuitune.report.explanation_text import MAX_PROSE_WIDTH, loop_lines, remark_lines, summary_sentences
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.opening import open_source

POLL_S = 0.1
# How long to wait for profiles from a live runner, which may be paused or busy with a long job.
MAX_WAIT_S = 20.0


def explain_run(
    path: Path, ids: Sequence[str], workload: Sequence[str], profilers: Sequence[str], reading: ReadOptions
) -> Exit:
    for name in profilers:
        plugins.load("profilers", name)
    source = open_source(path, reading, keep_originals=False)
    rows = _pair(path, source.table, ids, workload)
    profiles: dict[int, dict[str, Profile]] = {row: {} for row in rows}
    if isinstance(source, JournalSource):
        _complete(source, ProfileRows(list(rows), list(profilers)), profiles)
    table = source.table
    known = [list((source.profiles_of(row) | profiles[row]).values()) for row in rows]
    found, width = explain(table, rows, (known[0], known[1])), shutil.get_terminal_size((120, 0)).columns

    def prose(text: str) -> str:
        return textwrap.fill(text, min(width, MAX_PROSE_WIDTH)) if sys.stdout.isatty() else text

    where = format_point(table.workloads[table.workload[rows[0]]]) if len(table.workloads) > 1 else ""
    say(*[where] * bool(where), *map(prose, summary_sentences(table, found)))
    for heading, lines in (
        ("The compiler's remarks that differ", remark_lines(found)),
        ("Hot loops", loop_lines(found, width - 2)),
    ):
        if lines:
            say("", heading, *(f"  {line}" for line in lines))
    if notes := [*found.notes, *table.facts.hints.values()]:
        say("", *(prose(f"note: {text}") for text in notes))
    return Exit.OK


def _pair(path: Path, table: Table, ids: Sequence[str], workload: Sequence[str]) -> tuple[int, int]:
    rows = [row_named(path, table, written) for written in ids]
    if len(rows) > 2 or len(set(rows)) < len(rows):
        raise InputError("explain compares two different candidates")
    if len(rows) == 2:
        return rows[0], rows[1]
    if rows:
        return default_pair(table, int(table.workload[rows[0]]), rows[0])
    if unranked := table.facts.about.unranked:
        raise InputError(f"{path} has no best to explain. {unranked}")
    if not (verdicts := current_verdicts(table)):
        raise InputError(f"{path} has no candidates yet")
    if len(verdicts) > 1 and not workload:
        remark(f"This is the one of {len(verdicts):,} workloads that gained most. --workload KEY=VALUE names another.")
        verdicts = [max(verdicts, key=lambda verdict: (verdict.best is not None, verdict.speedup or 0))]
    return default_pair(table, table.workloads.index(verdict_for(path, verdicts, workload).workload))


def _complete(source: JournalSource, wanted: ProfileRows, profiles: dict[int, dict[str, Profile]]) -> None:
    """Collects the profiles that the run lacks. They are saved in the run only if a live runner collects them."""
    from tuitune.engine import launch
    from tuitune.engine.profiling.on_request import profile_here

    def is_lacking() -> bool:
        table = source.table
        rows = [row for row in wanted.ids if table.is_ranked(row)]
        return not all(
            table.is_profiled_in_depth(row) and table.profiles_of(row).keys() >= {*wanted.use} for row in rows
        )

    def keep(event: Event) -> None:
        apply_event(source.table, event)
        if isinstance(event, Profiled):
            profiles[event.id][event.profiler] = event.profile

    try:
        if is_lacking() and source.run.lock.is_held():
            launch.steer(source.run, wanted)
            give_up_at = time.monotonic() + MAX_WAIT_S
            while is_lacking() and time.monotonic() < give_up_at and launch.is_at_work(source.run):
                time.sleep(POLL_S)
                source.refresh()
        elif is_lacking():
            profile_here(source.run, source.table, wanted, keep)
    except (TuituneError, OSError) as error:
        remark(f"warning: no further profile could be taken: {error}")
