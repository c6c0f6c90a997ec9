"""The line at the bottom where the user types: a filter, a search, a timeout or a point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widgets import Input, Label

from tuitune.model.errors import InputError

# This exceeds a filter's limit, so that an overlong filter is refused and not silently truncated.
MAX_CHARS = 5000
# The text is applied this long after a key, so that a burst of keys is applied once.
SETTLE_S = 0.04


@dataclass
class Question:
    label: str
    # `submit` and `change` raise InputError for invalid text. The prompt then stays open, and shows the message.
    submit: Callable[[str], None]
    text: str = ""
    change: Callable[[str], None] | None = None
    cancel: Callable[[], None] | None = None
    complete: Callable[[str], list[str]] | None = None
    history: Sequence[str] = ()
    hint: str = ""


class Prompt(Horizontal):
    DEFAULT_CSS = """
    Prompt { height: 1; display: none; background: $surface; }
    Prompt Label { color: $primary; text-style: bold; padding: 0 1; }
    Prompt Input, Prompt Input:focus { width: 1fr; padding: 0; background: $surface; background-tint: 0%; }
    """

    def __init__(self, changed: Callable[[], None]) -> None:
        super().__init__()
        self.question: Question | None = None
        self.mistake = ""
        self._changed = changed
        self._label = Label(markup=False)
        self._input = Input(max_length=MAX_CHARS, select_on_focus=False, compact=True)
        self._input.cursor_blink = self._input.can_focus = False
        self._applied = ""
        self._recalled = 0
        # The suggestions that tab cycles through, fixed at its first press.
        self._cycle: list[str] = []

    def compose(self) -> ComposeResult:
        yield self._label
        yield self._input

    @property
    def suggestions(self) -> list[str]:
        question, text = self.question, self._input.value
        return self._cycle if text in self._cycle else question.complete(text) if question and question.complete else []

    def ask(self, question: Question) -> None:
        self.question, self.mistake, self._applied = question, "", question.text
        self._recalled, self._cycle = len(question.history), []
        self._label.update(question.label)
        self._set(question.text)
        self.display = self._input.can_focus = True
        self.screen.set_focus(self._input)

    def paste(self, text: str) -> None:
        self._input.insert_text_at_cursor(_printable(text)[: MAX_CHARS - len(self._input.value)])

    def take(self, event: events.Key) -> bool:
        """Handles a key, and returns whether it did. It edits the input directly, so that keys stay in order."""
        assert self.question is not None
        if event.key == "enter":
            asked = self.question
            # Submitting may have opened another question, which must stay open.
            if self._attempt(asked.submit) and self.question is asked:
                self.close()
        elif event.key in ("escape", "ctrl+c"):
            if self.question.cancel:
                self.question.cancel()
            self.close()
        elif event.key == "tab":
            if suggestions := self.suggestions:
                place = suggestions.index(self._input.value) + 1 if self._input.value in suggestions else 0
                self._cycle = suggestions if len(suggestions) > 1 else []
                self._set(suggestions[place % len(suggestions)])
        elif event.key in ("up", "down"):
            history = self.question.history
            self._recalled = min(max(self._recalled + (1 if event.key == "down" else -1), 0), len(history))
            self._set([*history, ""][self._recalled] if history else self._input.value)
        elif event.is_printable and event.character:
            self._input.insert_text_at_cursor(event.character)
        elif edit := _EDITS.get(event.key):
            edit(self._input)
        else:
            return False
        return True

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        text = event.value
        self.set_timer(SETTLE_S, lambda: self._apply(text))

    def _apply(self, text: str) -> None:
        if self.question and text == self._input.value != self._applied:
            self._attempt(self.question.change or (lambda _: None))
            self._changed()

    def _attempt(self, use: Callable[[str], None]) -> bool:
        self._applied = self._input.value
        try:
            use(self._input.value)
        except InputError as error:
            self.mistake = str(error)
            return False
        self.mistake = ""
        return True

    def _set(self, text: str) -> None:
        self._input.value = _printable(text)
        self._input.cursor_position = len(self._input.value)

    def close(self) -> None:
        self.question = None
        self.screen.set_focus(None)
        self.display = self._input.can_focus = False


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_CHARS])


_EDITS: dict[str, Callable[[Input], None]] = {
    "backspace": Input.action_delete_left,
    "delete": Input.action_delete_right,
    "left": Input.action_cursor_left,
    "right": Input.action_cursor_right,
    "ctrl+u": Input.action_delete_left_all,
    "ctrl+w": Input.action_delete_left_word,
}
