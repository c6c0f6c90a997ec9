"""The action that changes the theme."""

from collections.abc import Callable
from dataclasses import dataclass

from tuitune.ui.config.keys import Action, Handlers
from tuitune.ui.config.settings import Settings
from tuitune.ui.pages.chooser import Choice, Chooser
from tuitune.ui.widgets.messages import Messages


@dataclass(frozen=True)
class ThemeActions:
    settings: Settings
    messages: Messages
    chooser: Chooser
    # Draws the screen again, in the theme that the settings now have.
    restyle: Callable[[], None]

    def handlers(self) -> Handlers:
        return {Action.THEME: self._choose}

    async def _choose(self) -> None:
        settings = self.settings
        self.messages.say("\n".join(settings.read_themes()), is_error=True)
        choices = [Choice(name) for name in settings.themes]
        await self.chooser.offer("Theme", choices, self._use, lambda name: name == settings.theme.name)

    def _use(self, name: str) -> None:
        self.settings.use_theme(name)
        self.restyle()
        self.settings.preferences.remember_theme(name)
