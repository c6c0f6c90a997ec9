"""The one table of actions. The keys, the footer, the help and the command palette all come from it."""

from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import Self, TypeAlias


class Group(StrEnum):
    """A heading in the help."""

    MOVE = "Move"
    VIEWS = "Views"
    CHOOSE = "Choose"
    STEER = "Steer"
    TAKE_AWAY = "Take away"
    DASHBOARD = "Dashboard"


class Action(StrEnum):
    """Each has its name in `keys.toml`, its group, its default keys, its word in the footer and its line of help."""

    group: Group
    default_keys: str
    word: str
    help: str

    def __new__(cls, name: str, group: Group, default_keys: str, word: str, help: str) -> Self:
        action = str.__new__(cls, name)
        action._value_ = name
        action.group, action.default_keys, action.word, action.help = group, default_keys, word, help
        return action

    DOWN = "down", Group.MOVE, "j down", "down", "Down"
    UP = "up", Group.MOVE, "k up", "up", "Up"
    PAGE_DOWN = "page_down", Group.MOVE, "pagedown ctrl+d", "page down", "A page down"
    PAGE_UP = "page_up", Group.MOVE, "pageup ctrl+u", "page up", "A page up"
    TOP = "top", Group.MOVE, "g home", "top", "To the top"
    BOTTOM = "bottom", Group.MOVE, "G end", "bottom", "To the bottom"
    LEFT = "left", Group.MOVE, "h left", "left", "Earlier columns, chart or attempt"
    RIGHT = "right", Group.MOVE, "l right", "more", "Further columns, chart or attempt"
    NEXT_ROW = "next_row", Group.MOVE, "] J", "next row", "The next row's details"
    PREVIOUS_ROW = "previous_row", Group.MOVE, "[ K", "previous", "The previous row's details"
    OPEN = "open", Group.MOVE, "enter", "details", "Open what the cursor is on"
    BACK = "back", Group.MOVE, "escape", "back", "Back, or clear the marks, then the filter"

    NEXT_VIEW = "next_view", Group.VIEWS, "tab", "views", "Next view"
    PREVIOUS_VIEW = "previous_view", Group.VIEWS, "shift+tab", "views", "Previous view"
    VIEW_TABLE = "view_table", Group.VIEWS, "1", "table", "The table"
    VIEW_FAILURES = "view_failures", Group.VIEWS, "2", "failures", "Failures by cause"
    VIEW_VERDICT = "view_verdict", Group.VIEWS, "3", "verdict", "Verdicts, the finals and warnings"
    VIEW_INSIGHT = "view_insight", Group.VIEWS, "4", "insight", "Charts of the space"
    VIEW_LANES = "view_lanes", Group.VIEWS, "5", "lanes", "The lanes' timeline"
    VIEW_SHAPES = "view_shapes", Group.VIEWS, "6", "shapes", "Workloads by configurations"
    VIEW_RUNS = "view_runs", Group.VIEWS, "0", "runs", "All runs"

    FILTER = "filter", Group.CHOOSE, "/", "filter", "Filter the rows, or search the text"
    NEXT_MATCH = "next_match", Group.CHOOSE, "n", "next", "Next match of the search"
    FAILED = "failed", Group.CHOOSE, "f", "failed", "Failed only"
    WORKLOAD = "workload", Group.CHOOSE, "w", "workload", "Narrow to the next workload"
    SORT = "sort", Group.CHOOSE, "s", "sort", "Sort by the next column"
    REVERSE = "reverse", Group.CHOOSE, "S", "reverse", "Reverse the order"
    COLUMNS = "columns", Group.CHOOSE, "C", "columns", "Choose columns"
    ROLES = "roles", Group.CHOOSE, "=", "roles", "Say what the columns of another tool's results are"
    MARK = "mark", Group.CHOOSE, "space", "mark", "Mark"
    COMPARE = "compare", Group.CHOOSE, "c", "compare", "Compare two marks, or with the baseline or previous run"
    FIRST_AXIS = "first_axis", Group.CHOOSE, "a", "axis", "Change a chart's first axis"
    SECOND_AXIS = "second_axis", Group.CHOOSE, "b", "other axis", "Change a chart's second axis"

    RERUN = "rerun", Group.STEER, "r", "re-run", "Re-run the marks, or else what the cursor is on"
    RERUN_ALL = "rerun_all", Group.STEER, "R", "re-run all", "Re-run all that the filter shows"
    RERUN_LONGER = "rerun_longer", Group.STEER, "t", "timeout", "Re-run with another timeout"
    SANITIZE = "sanitize", Group.STEER, "z", "sanitize", "Re-run under the sanitizers, and add their report"
    RERUN_COMMAND = "rerun_command", Group.STEER, "!", "command", "Change the command that re-runs a script's rows"
    RERUN_OUTPUT = "rerun_output", Group.STEER, "O", "output", "Show the re-run commands and their output"
    TRY_POINT = "try_point", Group.STEER, "i", "try", "Try a point that you type"
    PROFILE = "profile", Group.STEER, "P", "profile", "Profile the marks, or else the cursor's row"
    CANCEL = "cancel", Group.STEER, "x", "cancel", "Cancel the marks, or else the cursor's row"
    PAUSE = "pause", Group.STEER, "p", "pause", "Pause, or go on"
    MORE_SLOTS = "more_slots", Group.STEER, "+", "slot", "One more compile slot; in shapes, one more kept"
    FEWER_SLOTS = "fewer_slots", Group.STEER, "-", "slot", "One compile slot fewer; in shapes, one fewer kept"
    STOP = "stop", Group.STEER, "X", "stop", "Stop the run"
    RESUME = "resume", Group.STEER, "U", "resume", "Measure the rest, after an edit or a stop"
    NEW_RUN = "new_run", Group.STEER, "N", "new run", "Start a run from a study in this folder"

    COPY = "copy", Group.TAKE_AWAY, "y", "copy", "Copy a failure's report, or the parameters"
    COPY_PART = "copy_part", Group.TAKE_AWAY, "Y", "copy part", "Copy only the parameters, trace or constraint"
    EDIT = "edit", Group.TAKE_AWAY, "e", "edit", "Edit the source in $EDITOR, at the failing line"
    FILES = "files", Group.TAKE_AWAY, "o", "files", "Open one of the candidate's files in $PAGER"
    EXPORT = "export", Group.TAKE_AWAY, "E", "export", "Export what the filter shows"

    THEME = "theme", Group.DASHBOARD, "T", "theme", "Choose a theme"
    PALETTE = "palette", Group.DASHBOARD, "ctrl+p :", "commands", "The command palette"
    HELP = "help", Group.DASHBOARD, "?", "help", "This help"
    SUSPEND = "suspend", Group.DASHBOARD, "ctrl+z", "suspend", "Suspend to the shell, until `fg`"
    QUIT = "quit", Group.DASHBOARD, "q ctrl+c", "quit", "Leave. The run goes on"


Handler: TypeAlias = Callable[[], Awaitable[None] | None]
# Maps each action that a page or a group of actions supports to its handler.
Handlers: TypeAlias = dict[Action, Handler]
