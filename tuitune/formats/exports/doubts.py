"""Why a run has no best, where its exported rows alone would not show it."""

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
