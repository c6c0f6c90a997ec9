"""What the dashboard remembers between starts."""

import contextlib
from pathlib import Path

import msgspec

from tuitune.model.errors import InputError
from tuitune.store.files import write_whole
from tuitune.xdg import state_folder

MAX_HISTORY = 100


def _state_file() -> Path:
    return state_folder() / "dashboard.json"


class Preferences(msgspec.Struct):
    theme: str = ""
    filters: list[str] = []

    @classmethod
    def load(cls) -> tuple["Preferences", list[str]]:
        """Returns the preferences and any problems. If the file cannot be used, the defaults apply."""
        try:
            return msgspec.json.decode(_state_file().read_bytes(), type=cls), []
        except (FileNotFoundError, NotADirectoryError):
            return cls(), []
        except (OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            return cls(), [f"The saved theme and filters in {_state_file()} are not used: {cause}. Delete the file."]

    def remember_theme(self, name: str) -> None:
        self.theme = name
        try:
            _update(theme=name)
        except (OSError, UnicodeEncodeError) as error:
            raise InputError(
                f"The theme is not remembered: cannot write {_state_file()}: {getattr(error, 'strerror', error)}. "
                "Set XDG_STATE_HOME to a folder of yours."
            ) from None

    def remember_filter(self, text: str) -> None:
        if text:
            self.filters = [*(each for each in self.filters if each != text), text][-MAX_HISTORY:]
            # If it cannot be saved, the history still works in memory. That is not worth a message each time.
            with contextlib.suppress(OSError, UnicodeEncodeError):
                _update(filters=self.filters)


def _update(**changes: object) -> None:
    """Saves only `changes`, since another dashboard may have changed the other fields on disk."""
    _state_file().parent.mkdir(parents=True, exist_ok=True)
    write_whole(_state_file(), msgspec.json.encode(msgspec.structs.replace(Preferences.load()[0], **changes)))
