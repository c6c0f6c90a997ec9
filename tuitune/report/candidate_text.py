"""One candidate in a line of words."""

from tuitune.model.candidate import Status
from tuitune.model.table import Table
from tuitune.report.wording import objective_in_words
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source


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


def finals_in_words(table: Table, row: int) -> str:
    """A finalist's value in the finals. The table shows the sweep's value, which differs from the verdict's."""
    race = table.facts.rounds.get(int(table.workload[row]))
    rows = row, table.original_of(row)
    values = [each.value for each in race.standings if each.id in rows] if race and table.ranked()[row] else []
    return f"{objective_in_words(table, values[0])} in the finals" if values else ""
