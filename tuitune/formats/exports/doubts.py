"""Why a run has no best, where its exported rows alone would not show it."""

from tuitune.formats.exports.columns import Cells
from tuitune.formats.spreadsheet import to_cell
from tuitune.formats.tables.export_notes import RANKED_BY, UNFINISHED, UNRANKED
from tuitune.model.candidate import UNDER_WAY
from tuitune.model.conclusions import current_verdicts
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.verdict import Verdict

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
    """Further columns, for a run that its times alone would rank wrongly."""
    about = table.facts.about
    is_by_time = (about.objective, about.direction) == ("time_s", "min")
    # A format may have no word for a row with no result yet, and a filter may leave those out.
    is_unfinished = table.facts.state != "finished" or table.having(UNDER_WAY).any()
    notes = {
        RANKED_BY: "" if is_by_time else f"{about.objective}:{about.direction}",
        UNRANKED: why_no_best(table, current_verdicts(table)),
        UNFINISHED: "The run had not ended." if is_unfinished else "",
    }
    return {name: _all_alike(to_cell(note)) for name, note in notes.items() if note}


def _all_alike(cell: str) -> Cells:
    return lambda rows: [cell] * len(rows)
