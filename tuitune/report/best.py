"""Why a run has no best to give, and the warnings that go with a best."""

from pathlib import Path

import numpy as np

from tuitune.analysis.progress import why_unfinished
from tuitune.model.candidate import FAILED
from tuitune.model.table import Table
from tuitune.model.text import format_point, one_line
from tuitune.model.verdict import Verdict
from tuitune.report.wording import unchecked_in_words

MAX_FAILURES_LISTED = 20


def why_no_best(path: Path, table: Table, *, so_far: bool = False) -> str:
    """Why no workload of this run has a best, or "". With `so_far`, an unfinished run's leader counts as one."""
    if unranked := table.facts.about.unranked:
        return f"{path} has no best. {one_line(unranked)}"
    if (unfinished := why_unfinished(table)) and not so_far:
        return f"{path} has no best, since the run {unfinished}."
    return ""


def doubts_about(table: Table, rows: list[int], verdict: Verdict) -> list[str]:
    """Warnings about the configuration that `rows` share: that it is unchecked, or fails on another workload."""
    doubts, row = [], rows[0]
    if not table.checked[rows].all():
        doubts.append(unchecked_in_words(verdict.held_against, table.facts.about.source))
    failed_alike = table.having(FAILED)
    for column in table.params.values():
        failed_alike &= column.codes[: table.size] == column.codes[row]
    for other in np.flatnonzero(failed_alike)[:MAX_FAILURES_LISTED].tolist():
        where = format_point(table.workloads[table.workload[other]])
        doubts.append(f"These parameters fail as #{other} ({table.status_of(other)}){' on ' * bool(where)}{where}.")
    return doubts
