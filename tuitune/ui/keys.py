"""The one table of actions. The keys, the footer, the help and the command palette all come from it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from textual.keys import Keys

from tuitune.model.errors import InputError, suggest
from tuitune.ui.config_files import read_toml


@dataclass(frozen=True)
class Action:
    name: str
    keys: str
    # Its word in the footer, and its line in the help.
    brief: str
    help: str


GROUPS: dict[str, list[Action]] = {
    "Move": [
        Action("down", "j down", "down", "Down"),
        Action("up", "k up", "up", "Up"),
        Action("page_down", "pagedown ctrl+d", "page down", "A page down"),
        Action("page_up", "pageup ctrl+u", "page up", "A page up"),
        Action("top", "g home", "top", "To the top"),
        Action("bottom", "G end", "bottom", "To the bottom"),
        Action("left", "h left", "left", "Earlier columns, chart or attempt"),
        Action("right", "l right", "more", "Further columns, chart or attempt"),
        Action("open", "enter", "details", "Open what the cursor is on"),
        Action("back", "escape", "back", "Back, or clear the marks, then the filter"),
    ],
    "Views": [
        Action("next_view", "tab", "views", "Next view"),
        Action("previous_view", "shift+tab", "views", "Previous view"),
        Action("view_table", "1", "table", "The table"),
        Action("view_failures", "2", "failures", "Failures by cause"),
        Action("view_verdict", "3", "verdict", "Verdicts, the finals and warnings"),
        Action("view_insight", "4", "insight", "Charts of the space"),
        Action("view_lanes", "5", "lanes", "The lanes' timeline"),
        Action("view_runs", "0", "runs", "All runs"),
    ],
    "Choose": [
        Action("filter", "/", "filter", "Filter the rows, or search the details"),
        Action("next_match", "n", "next", "Next match in the details"),
        Action("failed", "f", "failed", "Failed only"),
        Action("workload", "w", "workload", "Narrow to the next workload"),
        Action("sort", "s", "sort", "Sort by the next column"),
        Action("reverse", "S", "reverse", "Reverse the order"),
        Action("columns", "C", "columns", "Choose columns"),
        Action("mark", "space", "mark", "Mark"),
        Action("compare", "c", "compare", "Compare two marked candidates or runs"),
        Action("first_axis", "a", "axis", "Change a chart's first axis"),
        Action("second_axis", "b", "other axis", "Change a chart's second axis"),
    ],
    "Steer": [
        Action("rerun", "r", "re-run", "Re-run the marks, or else what the cursor is on"),
        Action("rerun_all", "R", "re-run all", "Re-run all that the filter shows"),
        Action("rerun_longer", "t", "timeout", "Re-run with another timeout"),
        Action("try_point", "i", "try", "Try a point that you type"),
        Action("cancel", "x", "cancel", "Cancel the marks, or else the cursor's row"),
        Action("pause", "p", "pause", "Pause, or go on"),
        Action("more_slots", "+", "slot", "One more compile slot"),
        Action("fewer_slots", "-", "slot", "One compile slot fewer"),
        Action("stop", "X", "stop", "Stop the run"),
        Action("resume", "U", "resume", "Resume an interrupted run"),
        Action("new_run", "N", "new run", "Start a run from a study in this folder"),
    ],
    "Take away": [
        Action("copy", "y", "copy", "Copy the parameters, the trace or the constraint"),
        Action("edit", "e", "edit", "Edit the source in $EDITOR, at the failing line"),
        Action("files", "o", "files", "Open one of the candidate's files in $PAGER"),
        Action("export", "E", "export", "Export what the filter shows"),
    ],
    "Dashboard": [
        Action("theme", "T", "theme", "Choose a theme"),
        Action("palette", "ctrl+p :", "commands", "The command palette"),
        Action("help", "?", "help", "This help"),
        Action("quit", "q ctrl+c", "quit", "Leave. The run goes on"),
    ],
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}
_NAMED_KEYS = {key.value for key in Keys}
_MODIFIERS = re.compile(r"^(?:(?:alt|ctrl|shift|super)\+)+")


class Keymap:
    def __init__(self, remapped: dict[str, str] | None = None) -> None:
        """A key that the user gives to one action is taken from any other."""
        remapped = remapped or {}
        taken = {_as_event_key(key) for keys in remapped.values() for key in keys.split()}
        self.keys = {
            name: [key for key in action.keys.split() if _as_event_key(key) not in taken]
            for name, action in ACTIONS.items()
        }
        self.keys |= {name: keys.split() for name, keys in remapped.items()}
        self._actions = {_as_event_key(key): name for name, keys in self.keys.items() for key in keys}

    def action_for(self, key: str, character: str | None) -> str | None:
        return self._actions.get(key) or (None if "+" in key else self._actions.get(character or ""))

    def label(self, name: str) -> str:
        return next(iter(self.keys[name]), "").replace("escape", "esc")


def _as_event_key(key: str) -> str:
    """A printable key goes by its character, and any other by its name."""
    return key if len(key) == 1 else {"esc": "escape"}.get(key.lower(), key.lower())


def load_keymap(path: Path) -> tuple[Keymap, list[str]]:
    """A file with a mistake leaves the usual keys, and a message."""
    try:
        return _checked(read_toml(path, 'failed = "F f5"')) if os.path.lexists(path) else Keymap(), []
    except InputError as error:
        return Keymap(), [f"{path} is not used: {error}"]


def _checked(document: dict[str, object]) -> Keymap:
    remapped, owners = {}, dict[str, str]()
    for name, keys in document.items():
        if isinstance(keys, dict):
            raise InputError(f"[{name}] is a table, and the file has none. Remove that line.")
        if name not in ACTIONS:
            raise InputError(f"unknown action '{name}'. {suggest(name, ACTIONS)}")
        if not isinstance(keys, str):
            raise InputError(f"'{name}' must be text, with spaces between keys, such as \"{ACTIONS[name].keys}\".")
        for key in map(_as_event_key, keys.split()):
            if key.startswith("shift+") and len(key) == len("shift+a"):
                raise InputError(f"'{name}' has '{key}', which terminals do not send. Write the character it types.")
            if len(base := _MODIFIERS.sub("", key)) != 1 and base not in _NAMED_KEYS:
                advice = "Write a character, or a name such as f5, enter or ctrl+x."
                raise InputError(f"'{name}' has an unknown key, '{key}'. {advice}")
            if owners.setdefault(key, name) != name:
                raise InputError(f"'{owners[key]}' and '{name}' both have '{key}'. Give it to one of them.")
        remapped[name] = keys
    if not (keymap := Keymap(remapped)).keys["quit"]:
        raise InputError("it leaves 'quit' without a key. Give it one.")
    return keymap
