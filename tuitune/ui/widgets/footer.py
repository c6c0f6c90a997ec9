"""The line at the bottom with the page's keys."""

from collections.abc import Mapping, Sequence

from tuitune.query.selection import Selection
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.config.keymap import Keymap
from tuitune.ui.config.keys import Action
from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.clicks import clickable
from tuitune.ui.widgets.lines import Line, apart, piece, width_of

_FOR_LIVE_RUNS = {Action.CANCEL, Action.PAUSE, Action.MORE_SLOTS, Action.FEWER_SLOTS, Action.STOP}
_FOR_OUR_RUNS = {Action.EDIT, Action.RESUME, Action.PROFILE, Action.SANITIZE, *_FOR_LIVE_RUNS}


def applicable(actions: Sequence[Action], for_any_run: frozenset[Action], selection: Selection | None) -> list[Action]:
    """Returns `actions` without those that can do nothing for this run."""
    idle: set[Action] = set()
    if selection is not None:
        facts = selection.table.facts
        idle |= set() if isinstance(selection.source, JournalSource) else _FOR_OUR_RUNS
        idle |= set() if facts.is_live else _FOR_LIVE_RUNS
        idle |= {Action.RESUME} if facts.state in ("running", "finished") and not selection.rest_count else set()
        idle |= {Action.WORKLOAD} if len(selection.verdicts) < 2 else set()
    return [action for action in actions if action not in idle - for_any_run]


def key_hint(action: Action, word: str, keymap: Keymap, palette: Palette) -> Line:
    if not (key := keymap.label(action)):
        return []
    return [piece(f" {key}", clickable(palette.heading, action)), piece(f" {word} ", clickable(palette.text, action))]


def key_line(
    actions: Sequence[Action], words: Mapping[Action, str], keymap: Keymap, palette: Palette, width: int
) -> Line:
    """Returns as many key hints as fit, always with help and quit. `words` overrides the actions' default labels."""

    def hint(action: Action) -> Line:
        return key_hint(action, words.get(action, action.word), keymap, palette)

    line: Line = []
    right = [*hint(Action.HELP), *hint(Action.QUIT)]
    for action in actions:
        if width_of([*line, *hint(action), *right]) >= width:
            break
        line += hint(action)
    return apart(line, right, width)
