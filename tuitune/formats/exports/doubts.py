"""Why a run has no best, where its exported rows alone would not show it."""

from tuitune.formats.exports.columns import Cells
from tuitune.formats.spreadsheet import to_cell
from tuitune.formats.tables.guess import RANKED_BY
from tuitune.model.conclusions import verdicts as verdicts_of
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.verdict import Verdict

SETTLE = "These results had no best when they were exported. {} Settle that where they came from, and export again."
_REASONS = {
    "disputed": "The candidates' outputs differ, and nothing says which are right.",
    "incomplete": "Some results are missing or stale, or cannot be compared with the others.",
}


def why_no_best(table: Table, verdicts: list[Verdict]) -> str:
    """Empty if the rows can rank."""
    damage = [notice.text for notice in table.facts.notices.values() if notice.kind is NoticeKind.DAMAGE]
    doubts = [_REASONS[verdict.kind] for verdict in verdicts if verdict.kind in _REASONS]
    return next(filter(None, [table.facts.about.unranked, *damage, *doubts]), "")


def ranking_cells(table: Table) -> dict[str, Cells]:
    """The column that keeps an exported table from being ranked by its time, where its run was not."""
    about, has_no_best = table.facts.about, why_no_best(table, verdicts_of(table, most_unresolved=1))
    written = "none" if has_no_best else to_cell(f"{about.objective}:{about.direction}")
    return {} if written == "time_s:min" else {RANKED_BY: lambda rows: [written] * len(rows)}
