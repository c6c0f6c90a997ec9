"""One candidate in words."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from tuitune.model.candidate import Status
from tuitune.model.cost import FAR_BEHIND, Shortened
from tuitune.model.events import Ended
from tuitune.model.table import Table
from tuitune.model.text import count_of, format_point, many_lines, one_line
from tuitune.report.wording import objective_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source

# Terminals drop a copy that is too long, and tmux's limit is among the lowest.
MAX_REPORT_TRACE_CHARS = 8000


def candidate_in_words(source: Source, row: int) -> str:
    table = source.table
    error, original = table.errors[row], table.original_of(row)
    parts = [
        f"#{row}",
        table.names[row],
        f"attempt {table.attempt[row]}" if isinstance(source, JournalSource) else "",
        error.stage if error else str(table.status_of(row)),
        table.devices[row],
        "baseline" * bool(table.baseline[row]),
        "stale" * bool(table.stale[row]),
        "cached" * bool(table.cached[row]),
        f"same binary as #{original}" if original != row else "",
        ("checked" if table.checked[row] else "unchecked") if table.status_of(row) is Status.OK else "",
    ]
    return " · ".join(filter(None, parts))


def repro_command(run: Path, row: int) -> str:
    return f"tuitune repro {shlex.quote(str(run))} {row}"


def failure_report(source: Source, row: int, earlier: Ended | None = None, notes: Sequence[str] = ()) -> str:
    """Returns a failure's report, for a colleague or a bug tracker. It describes `earlier`, or the latest attempt."""
    table, is_ours = source.table, isinstance(source, JournalSource)
    status, error = (earlier.status, earlier.error) if earlier else (table.status_of(row), table.errors[row])
    when = (
        f"in attempt {earlier.attempt}, an earlier one"
        if earlier
        else "stale: from before an edit" * bool(table.stale[row])
    )
    title = " · ".join(filter(None, [table.facts.about.name, f"#{row}", table.names[row], status, when]))
    entries = {
        "Workload": format_point(table.workloads[table.workload[row]]),
        "Parameters": format_point(table.params_of(row)),
        "Cause": error.summary if error else "no reason was recorded",
        "Reproduce": repro_command(source.path.absolute(), row) if is_ours else "",
        "Results": "" if is_ours else str(source.path.absolute()),
    }
    lines = [title, *(f"{name}: {text}" for name, text in entries.items() if text), *notes]
    trace = many_lines(error.trace).strip("\n") if error and error.trace.strip() != error.summary else ""
    return "\n\n".join(filter(None, ["\n".join(map(one_line, lines)), shortened_trace(trace)]))


def shortened_trace(trace: str) -> str:
    """Leaves out the middle of a trace that is too long to copy."""
    if len(trace) <= MAX_REPORT_TRACE_CHARS:
        return trace
    half = MAX_REPORT_TRACE_CHARS // 2
    return f"{trace[:half]}\n[… the middle is left out …]\n{trace[-half:]}"


def finals_in_words(table: Table, row: int) -> str:
    """A finalist's value in the finals. The table shows the sweep's value, which differs from the verdict's."""
    race = table.facts.rounds.get(int(table.workload[row]))
    rows = row, table.original_of(row)
    values = [each.value for each in race.standings if each.id in rows] if race and table.ranked()[row] else []
    return f"{objective_in_words(table, values[0])} in the finals" if values else ""


def few_samples_in_words(why: Shortened, count: int) -> str:
    reason = {
        Shortened.BEHIND: f"each call took over {FAR_BEHIND:g} times the leader's time, so it cannot win",
        Shortened.COSTLY: "its calls are costly, and the finals measure the leaders again",
    }[why]
    return f"Only {count_of(count, 'sample')}: {reason}. 'benchmark.iterations' sets a number."
