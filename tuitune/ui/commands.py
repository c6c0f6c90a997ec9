"""The command palette's entries, from the table of actions."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from tuitune.model.text import one_line
from tuitune.ui.keys import ACTIONS

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard

_NOT_LISTED = ("down", "up", "page_down", "page_up", "top", "bottom", "left", "right", "palette")


class ActionProvider(Provider):
    def _entries(self) -> list[tuple[str, Callable[[], object]]]:
        dashboard = cast("Dashboard", self.app)
        entries: list[tuple[str, Callable[[], object]]] = [
            (f"{action.help}  ({dashboard.settings.keymap.label(name)})", functools.partial(dashboard.perform, name))
            for name, action in ACTIONS.items()
            if name not in _NOT_LISTED and dashboard.handler_of(name)
        ]
        if dashboard.selection and dashboard.handler_of("sort_by"):
            names = dashboard.selection.columns
            entries += [
                (f"Sort by {one_line(name)}", functools.partial(dashboard.perform, "sort_by", name)) for name in names
            ]
        return entries

    async def discover(self) -> Hits:
        for words, run in self._entries():
            yield DiscoveryHit(Content(words), run, words)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for words, run in self._entries():
            if score := matcher.match(words):
                yield Hit(score, Content(words), run, words)
