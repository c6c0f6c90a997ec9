"""The command palette, which searches the available actions by their descriptions."""

import functools
from collections.abc import Awaitable, Callable

from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from tuitune.ui.config.keymap import Keymap
from tuitune.ui.config.keys import Action, Handler, Handlers

_NOT_LISTED = {
    Action.DOWN,
    Action.UP,
    Action.PAGE_DOWN,
    Action.PAGE_UP,
    Action.TOP,
    Action.BOTTOM,
    Action.LEFT,
    Action.RIGHT,
    Action.PALETTE,
}


def action_commands(handlers: Handlers, keymap: Keymap) -> dict[str, Action]:
    """Returns the actions to list, keyed by their text in the palette."""
    listed = [action for action in Action if action in handlers and action not in _NOT_LISTED]
    return {f"{action.help}  ({keymap.label(action)})": action for action in listed}


def command_palette(commands: dict[str, Handler], run: Callable[[Handler], Awaitable[None]]) -> CommandPalette:
    # Textual takes a class and makes the instance itself, so the commands reach it through the closure.
    class Commands(Provider):
        async def discover(self) -> Hits:
            for words, handler in commands.items():
                yield DiscoveryHit(Content(words), functools.partial(run, handler), words)

        async def search(self, query: str) -> Hits:
            matcher = self.matcher(query)
            for words, handler in commands.items():
                if score := matcher.match(words):
                    yield Hit(score, Content(words), functools.partial(run, handler), words)

    return CommandPalette([Commands], id="--command-palette")
