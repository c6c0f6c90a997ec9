"""A run's failures, grouped by cause."""

from dataclasses import dataclass

import numpy as np

from tuitune.analysis.rules import Rule, seek_rule
from tuitune.model.candidate import FAILED, STATUSES, Status
from tuitune.model.columns import Rows
from tuitune.model.table import Table
from tuitune.model.text import cause_of
from tuitune.query.filters import quoted


@dataclass
class FailureGroup:
    status: Status
    # None for failures that another tool gave no reason for.
    cause: str | None
    rows: Rows
    # The row with the group's commonest summary, and not a stale one if there is another.
    example: int
    summary: str
    # How many of the rows are stale.
    stale: int = 0
    rule: Rule | None = None

    @property
    def filter(self) -> str:
        return f"status:{self.status} cause:{quoted(self.cause or '')}"


def failure_groups(table: Table, rows: Rows | None = None, with_rules: int = 0) -> list[FailureGroup]:
    """Returns the groups, largest first. It looks for a rule for each of the first `with_rules` groups."""
    failed = table.having(FAILED)
    rows = np.flatnonzero(failed) if rows is None else rows[failed[rows]]
    codes = table.errors.codes[rows]
    causes: dict[str | None, int] = {None: 0}
    cause_by_code = np.zeros(len(table.errors.values) + 1, np.intp)
    by_summary: dict[str, int] = {}
    for code in np.unique(codes[codes >= 0]).tolist():
        if (summary := table.errors.values[code].summary) not in by_summary:
            by_summary[summary] = causes.setdefault(cause_of(summary), len(causes))
        cause_by_code[code] = by_summary[summary]
    keys = cause_by_code[codes] * len(STATUSES) + table.status[rows]
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    names, groups = list(causes), []
    for key, members in zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False):
        current = members[~table.stale[members]]
        typical = current if len(current) else members
        _, firsts, counts = np.unique(table.errors.codes[typical], return_index=True, return_counts=True)
        example = int(typical[firsts[np.argmax(counts)]])
        summary = error.summary if (error := table.errors[example]) else "no reason was recorded"
        status, cause = STATUSES[key % len(STATUSES)], names[key // len(STATUSES)]
        groups.append(FailureGroup(status, cause, members, example, summary, len(members) - len(current)))
    groups.sort(key=lambda group: (-len(group.rows), group.example))
    for group in groups[:with_rules]:
        group.rule = found if isinstance(found := seek_rule(table, group.rows), Rule) else None
    return groups
