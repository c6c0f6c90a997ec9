"""The keys, from the table that binds them, and the filter language."""

from types import MappingProxyType

from tuitune.ui.config.keys import Action, Group, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.page import DocumentPage
from tuitune.ui.pages.stack import PageStack
from tuitune.ui.widgets.lines import Line, in_two_columns, piece

TWO_COLUMNS = 130
KEYS_WIDTH = 12
_FILTERS = [
    ("failed  stale", "Terms are joined by AND"),
    ("status:timeout,wrong", "Any of these statuses"),
    ("TILE>=32  ORDER=ikj", "Parameters, workload keys and metrics"),
    ("time<1.5ms", "In s, ms, us or ns"),
    ("is:cached", "Or checked, duplicate, baseline, unresolved"),
    ("is:fixed", "Or still-failing, newly-failing"),
    ('!"shared memory"', "Text in errors and parameters; ! negates"),
    ("tab  up  down", "Complete; earlier filters"),
]
_SYMBOLS = [("★  =  ◆", "The best; tied with it; marked"), ("‹  ›", "More columns that way")]


class HelpPage(DocumentPage):
    footer = (Action.BACK, Action.DOWN, Action.UP, Action.FILTER)
    footer_words = MappingProxyType({Action.FILTER: "search"})
    of_run = False

    def __init__(self, settings: Settings, stack: PageStack) -> None:
        super().__init__(settings)
        self._stack = stack

    def handlers(self) -> Handlers:
        return super().handlers() | {Action.HELP: self._stack.pop}

    def document(self, width: int) -> list[Line]:
        keys = self.settings.keymap.keys
        groups: dict[str, list[tuple[str, str]]] = {
            group: [("  ".join(keys[action]), action.help) for action in Action if action.group is group]
            for group in Group
        }
        groups |= {"Filters": _FILTERS, "Symbols": _SYMBOLS}
        first: list[str] = [Group.CHOOSE, Group.STEER, "Filters", "Symbols"]
        second: list[str] = [Group.VIEWS, Group.TAKE_AWAY, Group.MOVE, Group.DASHBOARD]
        if width < TWO_COLUMNS:
            return [line for title in first + second for line in self._group(title, groups[title], width)]
        half = width // 2
        left, right = (
            [line for title in titles for line in self._group(title, groups[title], half - 1)]
            for titles in (first, second)
        )
        return in_two_columns(left, right, half)

    def _group(self, title: str, entries: list[tuple[str, str]], width: int) -> list[Line]:
        key_width = max(KEYS_WIDTH, *(len(keys) + 2 for keys, _ in entries))
        rows = [[piece(f"  {keys:<{key_width}}", self.palette.accent), piece(words)] for keys, words in entries]
        return [self.divider(title, width), *rows]
