"""Records in an export why its run has no best, since the rows alone would not show that."""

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
    """Returns the reason why the run has no best, or "" if its rows can be ranked."""
    damage = [notice.text for notice in table.facts.notices.values() if notice.kind is NoticeKind.DAMAGE]
    doubts = [_REASONS[verdict.kind] for verdict in verdicts if verdict.kind in _REASONS]
    return next(filter(None, [table.facts.about.unranked, *damage, *doubts]), "")


def ranking_cells(table: Table) -> dict[str, Cells]:
    """Returns the extra columns that an export needs if ranking it by time alone would be wrong."""
    about = table.facts.about
    is_by_time = (about.objective, about.direction) == ("time_s", "min")
    # Some formats have no status for a row that is still running, and a filter may leave such rows out.
    is_unfinished = table.facts.state != "finished" or table.having(UNDER_WAY).any()
    notes = {
        RANKED_BY: "" if is_by_time else f"{about.objective}:{about.direction}",
        UNRANKED: why_no_best(table, current_verdicts(table)),
        UNFINISHED: "The run had not ended." if is_unfinished else "",
    }
    return {name: _all_alike(to_cell(note)) for name, note in notes.items() if note}


def _all_alike(cell: str) -> Cells:
    return lambda rows: [cell] * len(rows)
