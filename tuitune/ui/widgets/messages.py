"""What the dashboard tells and asks the user, in the lines above the footer's keys."""

from collections.abc import Callable

from rich.style import Style

from tuitune.ui.config.themes import Palette
from tuitune.ui.widgets.lines import Line, fitted, piece, wrapped
from tuitune.ui.widgets.prompt import Prompt, Question


class Messages:
    def __init__(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._text = ""
        self._is_error = False
        self._on_yes: Callable[[], None] | None = None

    @property
    def awaits_answer(self) -> bool:
        return self._on_yes is not None or self._prompt.question is not None

    def say(self, text: str, *, is_error: bool = False) -> None:
        """Shows a message until the next key. It does not replace a yes-or-no question."""
        if self._on_yes is None:
            self._text, self._is_error = text, is_error

    def ask(self, question: Question) -> None:
        self._prompt.ask(question)

    def confirm(self, question: str, on_yes: Callable[[], None]) -> None:
        self.say(f"{question} [y/n]")
        self._on_yes = on_yes

    def dismiss(self) -> Callable[[], None] | None:
        """Clears the message. If it was a yes-or-no question, returns what to do on yes."""
        on_yes, self._on_yes, self._text = self._on_yes, None, ""
        return on_yes

    def withdraw_questions(self) -> None:
        self._on_yes = None
        self._prompt.close()

    def lines(self, palette: Palette, width: int, most: int) -> list[Line]:
        """The message, or help with what is being typed."""
        prompt = self._prompt
        if prompt.question is None:
            return _message_lines(self._text, palette.failed if self._is_error else palette.warning, width, most)
        if prompt.mistake:
            return _message_lines(f"✗ {prompt.mistake}", palette.failed, width, min(most, 3))
        if suggestions := prompt.suggestions:
            words = "  ".join(suggestion.rpartition(" ")[2].rpartition(",")[2] for suggestion in suggestions[:40])
            return [[piece(" tab ", palette.heading), piece(words, palette.dim)]]
        if "\n" in prompt.question.hint:
            return _hint_lines(prompt.question.hint, palette, width, most)
        return [[piece(f" {self._text or prompt.question.hint or 'enter keeps it, esc leaves it'}", palette.dim)]]


def _hint_lines(hint: str, palette: Palette, width: int, most: int) -> list[Line]:
    """Wraps a hint, giving each paragraph part of the room. The last one, next to the prompt, is brighter."""
    *earlier, last = filter(None, hint.split("\n"))
    lines = [line for text in earlier for line in _message_lines(text, palette.dim, width, max(most // 3, 1))]
    return lines + _message_lines(last, palette.text, width, max(most - len(lines), 1))


def _message_lines(message: str, style: Style, width: int, most: int) -> list[Line]:
    lines = [line for text in message.split("\n")[: most + 1] if text for line in wrapped(text, width, style)]
    if len(lines) > most:
        lines[most - 1 :] = [fitted([*lines[most - 1], piece(" …", style)], width)]
    return lines
