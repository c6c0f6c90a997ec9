"""The header's line about an edit: the changed files or the re-runs' outcomes, and the key that measures the rest."""

from dataclasses import astuple

from tuitune.model import notices
from tuitune.model.text import count_of
from tuitune.query.selection import Selection
from tuitune.report.wording import tally_in_words
from tuitune.ui.config.keymap import Keymap
from tuitune.ui.config.keys import Action
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import SetFilter, clickable
from tuitune.ui.widgets.lines import Line, apart, piece, width_of


def mending_line(selection: Selection, keymap: Keymap, palette: Palette, width: int) -> Line:
    """Empty if there has been no edit and no re-run."""
    facts, edited, tally = selection.table.facts, sorted(selection.unseen_edits), selection.tally
    line: Line = []
    if edited:
        names = " and ".join(edited if len(edited) < 3 else [edited[0], count_of(len(edited) - 1, "other file")])
        line = [piece(f" ! {names} changed", palette.warning + palette.bold)]
        line.append(piece(f": {keymap.label(Action.RERUN)} tries the rows that you choose", palette.warning))
    elif tally and any(astuple(tally)):
        for flag, words in tally_in_words(tally).items():
            style = palette.dim if words.startswith("0") else palette.ok if flag == "fixed" else palette.failed
            line += [
                piece(" · " if line else " ", palette.dim),
                piece(words, clickable(style, SetFilter(f"is:{flag}"))),
            ]
    elif notice := facts.notices.get(notices.STALE.name):
        line = [piece(f" ! {notice.text}", palette.warning)]
    if not line or not (selection.rest_count or edited):
        return line
    count, style = selection.rest_count, clickable(palette.bold, Action.RESUME)
    which = "the rest" if not count else f"{'all' if count == selection.table.size else 'the other'} {count:,}"
    offer = [piece(f"{keymap.label(Action.RESUME)} measures {which} ", style)]
    return apart(line[:1] if edited and width_of(line + offer) >= width else line, offer, width)
