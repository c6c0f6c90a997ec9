"""A run as plain text, for `show` and the end of a headless run."""

from collections.abc import Sequence

import numpy as np

from tuitune.analysis.dispatch.compromise import compromise
from tuitune.analysis.failures import failure_groups
from tuitune.analysis.progress import has_swept
from tuitune.model.candidate import Status
from tuitune.model.columns import Rows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.devices import levelled_loss
from tuitune.model.table import Table
from tuitune.model.text import one_line
from tuitune.query.fields import Field, fields_of, shown_by_default
from tuitune.report.alignment import aligned
from tuitune.report.overview import FEW_WORKLOADS, MAX_WORST, overview_in_full, worst_in_words
from tuitune.report.shortening import shortened
from tuitune.report.wording import (
    compromise_in_words,
    counts_in_words,
    stale_in_words,
    state_in_words,
    verdict_in_full,
)

MAX_GROUPS = 10
MAX_CELL_WIDTH = 40
MAX_METRICS = 6


def summary_lines(table: Table, rows: Rows | None = None) -> list[str]:
    about = table.facts.about
    title = " · ".join(filter(None, [about.name, about.backend or about.source, state_in_words(table)]))
    lines = [one_line(title), counts_in_words(table)]
    if table.facts.error:
        lines.append(f"The run failed: {one_line(table.facts.error)}")
    verdicts = current_verdicts(table)
    if len(verdicts) <= FEW_WORKLOADS:
        blocks = [verdict_in_full(table, verdict) for verdict in verdicts]
    else:
        # If the filter leaves only a few workloads, show their verdicts in full.
        asked = np.unique(table.column("workload")[slice(None) if rows is None else rows]).tolist()
        named = [table.workloads[index] for index in asked] if len(asked) <= FEW_WORKLOADS else []
        in_full = [verdict_in_full(table, verdict) for verdict in verdicts if verdict.workload in named]
        blocks = [overview_in_full(table, verdicts), *(in_full or [worst_in_words(table, verdicts)])]
    if shared := compromise(table):
        blocks.append(list(compromise_in_words(table, shared)))
    for first, *rest in blocks:
        lines += ["", first, *(f"  {line}" for line in rest)]
    return lines + failure_lines(table, rows, MAX_GROUPS if len(verdicts) <= FEW_WORKLOADS else MAX_WORST)


def failure_lines(table: Table, rows: Rows | None, most: int = MAX_GROUPS) -> list[str]:
    groups = failure_groups(table, rows, with_rules=most)
    lines = ["", "Failures"] if groups else []
    provisional = "" if has_swept(table) else " (provisional)"
    for group in groups[:most]:
        notes = ", ".join(filter(None, [f"such as #{group.example}", stale_in_words(group)]))
        lines.append(f"  {len(group.rows):,} × {group.status}: {one_line(group.summary)}  ({notes})")
        lines += [f"      {group.rule.in_words(len(group.rows))}{provisional}"] if group.rule else []
    return lines + ([f"  and {len(groups) - most:,} more causes"] if len(groups) > most else [])


def best_first(table: Table, rows: Rows) -> Rows:
    return rows[np.lexsort((table.status[rows], levelled_loss(table)[rows], table.workload[rows]))]


def row_lines(table: Table, rows: Rows, also: Sequence[Field] = ()) -> list[str]:
    shown = [field for field in fields_of(table).values() if field.name not in ("id", "status")]
    shown = [field for field in shown if shown_by_default(table, field)]
    extra = [field for field in shown if field.kind == "metric"][MAX_METRICS:]
    names = dict.fromkeys(field.name for field in [*shown, *also] if field not in extra)
    fields = [fields_of(table)[name] for name in names]
    columns = [[str(row) for row in rows], [_status(table, row) for row in rows]]
    columns += [_cells(field, rows) for field in fields]
    columns.append([_remark(table, row) for row in rows])
    return aligned(
        ["#", "status", *(one_line(field.label) for field in fields), ""], columns, left={1, len(columns) - 1}
    )


def _cells(field: Field, rows: Rows) -> list[str]:
    texts = [field.format(value) for value in field.values()[rows]]
    return list(map(shortened(texts, MAX_CELL_WIDTH).__getitem__, texts))


def _status(table: Table, row: int) -> str:
    return f"{table.status_of(row)}{' (stale)' if table.stale[row] else ''}"


def _remark(table: Table, row: int) -> str:
    if (error := table.errors[row]) and table.status_of(row) is not Status.OK:
        return one_line(error.summary)
    if table.baseline[row]:
        return "baseline"
    return f"same as #{table.duplicate_of[row]}" if table.duplicate_of[row] >= 0 else ""
