"""The columns in which our exported tables say how their run was ranked."""

from tuitune.formats.headers import Header
from tuitune.formats.spreadsheet import from_cell
from tuitune.formats.tables.roles import Roles, Sample
from tuitune.model.objective import split_objective

# The objective as NAME:min or NAME:max, unless it was the lowest time.
RANKED_BY = "ranked_by"
# Why the run had no best.
UNRANKED = "unranked"
UNFINISHED = "unfinished_run"
NOTES = (RANKED_BY, UNRANKED, UNFINISHED)
SETTLE = "These results had no best when they were exported. {} Settle that where they came from, and export again."


def heed_notes(roles: Roles, header: Header, sample: Sample) -> None:
    notes = {name: sample[header.folded.index(name)] for name in NOTES if name in header.folded}
    if written := set(notes.get(RANKED_BY, ())):
        name, direction = split_objective(from_cell(written.pop().strip()))
        is_known = not written and name in ("time_s", *roles.metrics)
        roles.objective, roles.direction = (name, direction) if is_known else (None, None)
    if reason := next(filter(None, notes.get(UNRANKED, ())), ""):
        roles.unranked = SETTLE.format(from_cell(reason))
