"""Which key runs which action, with the changes in the user's `keys.toml`."""

import os
import re
from pathlib import Path

from textual.keys import Keys

from tuitune.model.errors import InputError, suggest
from tuitune.ui.config.files import read_toml
from tuitune.ui.config.keys import Action

_ACTIONS_BY_NAME = {action.value: action for action in Action}
_NAMED_KEYS = {key.value for key in Keys}
_MODIFIERS = re.compile(r"^(?:(?:alt|ctrl|shift|super)\+)+")


class Keymap:
    def __init__(self, remapped: dict[Action, str] | None = None) -> None:
        """A key that the user gives to one action is taken from any other."""
        remapped = remapped or {}
        taken = {_as_event_key(key) for keys in remapped.values() for key in keys.split()}
        self.keys = {
            action: [key for key in action.default_keys.split() if _as_event_key(key) not in taken] for action in Action
        }
        self.keys |= {action: keys.split() for action, keys in remapped.items()}
        self._actions = {_as_event_key(key): action for action, keys in self.keys.items() for key in keys}

    def action_for(self, key: str, character: str | None) -> Action | None:
        return self._actions.get(key) or (None if "+" in key else self._actions.get(character or ""))

    def label(self, action: Action) -> str:
        return next(iter(self.keys[action]), "").replace("escape", "esc")


def _as_event_key(key: str) -> str:
    """Returns the key as events identify it: a printable key by its character, and any other by its name."""
    return key if len(key) == 1 else {"esc": "escape"}.get(key.lower(), key.lower())


def load_keymap(path: Path) -> tuple[Keymap, list[str]]:
    """Returns the keymap and any problems. If the file has a mistake, the default keys are used."""
    try:
        return _checked(read_toml(path, 'failed = "F f5"')) if os.path.lexists(path) else Keymap(), []
    except InputError as error:
        return Keymap(), [f"{path} is not used: {error}"]


def _checked(document: dict[str, object]) -> Keymap:
    remapped, owners = {}, dict[str, str]()
    for name, keys in document.items():
        if isinstance(keys, dict):
            raise InputError(f"[{name}] is a table, and the file has none. Remove that line.")
        if (action := _ACTIONS_BY_NAME.get(name)) is None:
            raise InputError(f"unknown action '{name}'. {suggest(name, _ACTIONS_BY_NAME)}")
        if not isinstance(keys, str):
            raise InputError(f"'{name}' must be text, with spaces between keys, such as \"{action.default_keys}\".")
        for key in map(_as_event_key, keys.split()):
            if key.startswith("shift+") and len(key) == len("shift+a"):
                raise InputError(f"'{name}' has '{key}', which terminals do not send. Write the character it types.")
            if len(base := _MODIFIERS.sub("", key)) != 1 and base not in _NAMED_KEYS:
                advice = "Write a character, or a name such as f5, enter or ctrl+x."
                raise InputError(f"'{name}' has an unknown key, '{key}'. {advice}")
            if owners.setdefault(key, name) != name:
                raise InputError(f"'{owners[key]}' and '{name}' both have '{key}'. Give it to one of them.")
        remapped[action] = keys
    if not (keymap := Keymap(remapped)).keys[Action.QUIT]:
        raise InputError("it leaves 'quit' without a key. Give it one.")
    return keymap
