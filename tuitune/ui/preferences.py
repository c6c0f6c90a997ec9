"""What the dashboard remembers between starts, and where the user's own settings are."""

import contextlib
import os
from pathlib import Path

import msgspec

from tuitune.store.files import write_whole

MAX_HISTORY = 100


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "tuitune")


def _state_file() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "tuitune", "dashboard.json")


class Preferences(msgspec.Struct):
    theme: str = ""
    filters: list[str] = []

    @classmethod
    def load(cls) -> "Preferences":
        try:
            return msgspec.json.decode(_state_file().read_bytes(), type=cls)
        except (OSError, ValueError):
            return cls()

    def remember_filter(self, text: str) -> None:
        if text:
            self.filters = [*(each for each in self.filters if each != text), text][-MAX_HISTORY:]
            self.save()

    def save(self) -> None:
        with contextlib.suppress(OSError, UnicodeEncodeError):
            _state_file().parent.mkdir(parents=True, exist_ok=True)
            write_whole(_state_file(), msgspec.json.encode(self))
