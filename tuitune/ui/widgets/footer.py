"""The lines at the bottom: the page's keys, a message, a question, or help with what is being typed."""

from rich.style import Style

from tuitune.query.selection import Selection
from tuitune.sources.journal_source import JournalSource
from tuitune.ui.keys import ACTIONS, Keymap
from tuitune.ui.lines import Line, apart, clickable, fitted, piece, width_of, wrapped
from tuitune.ui.themes import Palette
from tuitune.ui.widgets.prompt import Prompt

_FOR_LIVE_RUNS = {"cancel", "pause", "more_slots", "fewer_slots", "stop"}
_FOR_OUR_RUNS = {"rerun", "rerun_all", "rerun_longer", "edit", "resume", *_FOR_LIVE_RUNS}


def useful_entries(entries: str, selection: Selection | None) -> list[str]:
    """Without the keys that would only say why they do nothing for this run."""
    idle: set[str] = set()
    if selection is not None:
        facts = selection.table.facts
        idle |= set() if isinstance(selection.source, JournalSource) else _FOR_OUR_RUNS
        idle |= set() if facts.is_live else _FOR_LIVE_RUNS
        idle |= {"resume"} if facts.state in ("running", "finished") else set()
        idle |= {"workload"} if len(selection.verdicts) < 2 else set()
    return [entry for entry in entries.split() if entry.partition(":")[0] not in idle]


def key_line(entries: list[str], keymap: Keymap, palette: Palette, width: int) -> Line:
    """As many of the page's keys as fit. Help and quit always do."""

    def hint(entry: str) -> Line:
        name, _, word = entry.partition(":")
        if not (key := keymap.label(name)):
            return []
        words = word or ACTIONS[name].brief
        return [piece(f" {key}", clickable(palette.heading, name)), piece(f" {words} ", clickable(palette.text, name))]

    line: Line = []
    right = [*hint("help"), *hint("quit")]
    for entry in entries:
        if width_of([*line, *hint(entry), *right]) >= width:
            break
        line += hint(entry)
    return apart(line, right, width)


def message_lines(message: str, style: Style, width: int, most: int) -> list[Line]:
    lines = [line for text in message.split("\n")[: most + 1] if text for line in wrapped(text, width, style)]
    if len(lines) > most:
        lines[most - 1 :] = [fitted([*lines[most - 1], piece(" …", style)], width)]
    return lines


def prompt_lines(prompt: Prompt, message: str, palette: Palette, width: int, most: int) -> list[Line]:
    if prompt.mistake:
        return message_lines(f"✗ {prompt.mistake}", palette.failed, width, min(most, 3))
    if suggestions := prompt.suggestions:
        words = "  ".join(suggestion.rpartition(" ")[2].rpartition(",")[2] for suggestion in suggestions[:40])
        return [[piece(" tab ", palette.heading), piece(words, palette.dim)]]
    hint = message or (prompt.question.hint if prompt.question else "")
    return [[piece(f" {hint or 'enter keeps it, esc leaves it'}", palette.dim)]]
