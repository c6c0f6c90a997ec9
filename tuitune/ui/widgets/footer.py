"""The lines at the bottom: the page's keys, a message, a question, or help with what is being typed."""

from tuitune.ui.keys import ACTIONS, Keymap
from tuitune.ui.lines import Line, apart, clickable, piece, width_of
from tuitune.ui.themes import Palette
from tuitune.ui.widgets.prompt import Prompt


def key_line(entries: str, keymap: Keymap, palette: Palette, width: int) -> Line:
    """As many of the page's keys as fit. Help and quit always do."""

    def hint(entry: str) -> Line:
        name, _, word = entry.partition(":")
        if not (key := keymap.label(name)):
            return []
        words = word or ACTIONS[name].brief
        return [piece(f" {key}", clickable(palette.heading, name)), piece(f" {words} ", clickable(palette.text, name))]

    line: Line = []
    right = [*hint("help"), *hint("quit")]
    for entry in entries.split():
        if width_of([*line, *hint(entry), *right]) >= width:
            break
        line += hint(entry)
    return apart(line, right, width)


def prompt_line(prompt: Prompt, message: str, palette: Palette) -> Line:
    if prompt.mistake:
        return [piece(f" ✗ {prompt.mistake}", palette.failed)]
    if suggestions := prompt.suggestions:
        words = "  ".join(suggestion.rpartition(" ")[2].rpartition(",")[2] for suggestion in suggestions[:40])
        return [piece(" tab ", palette.heading), piece(words, palette.dim)]
    hint = message or (prompt.question.hint if prompt.question else "")
    return [piece(f" {hint or 'enter keeps it, esc leaves it'}", palette.dim)]
