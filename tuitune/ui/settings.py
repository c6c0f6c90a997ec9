"""The user's keys, theme and history, and the action that changes the theme."""

from typing import TYPE_CHECKING

from tuitune.ui.config_files import config_folder
from tuitune.ui.keys import load_keymap
from tuitune.ui.pages.chooser import Choice, ChooserPage
from tuitune.ui.preferences import Preferences
from tuitune.ui.themes import DEFAULT_THEME, Palette, load_themes
from tuitune.ui.widgets.panel import Panel

if TYPE_CHECKING:
    from tuitune.ui.app import Dashboard


class Settings:
    def __init__(self, dashboard: "Dashboard") -> None:
        self._dashboard = dashboard
        self.keymap, key_problems = load_keymap(config_folder() / "keys.toml")
        self._themes, theme_problems = load_themes(config_folder() / "themes")
        self.preferences, state_problems = Preferences.load()
        name = self.preferences.theme or DEFAULT_THEME
        if name not in self._themes and not theme_problems:
            key = self.keymap.label("theme")
            theme_problems = [
                f"The theme '{name}' is no longer in {config_folder() / 'themes'}. Choose one with {key}."
            ]
        self.problems = [*key_problems, *theme_problems, *state_problems]
        self._use_theme(name if name in self._themes else DEFAULT_THEME)

    def _use_theme(self, name: str) -> None:
        self._theme_name = name
        self.palette = Palette(self._themes[name], self._dashboard.no_color)
        self._dashboard.register_theme(theme := self._themes[name].for_textual())
        self._dashboard.theme = theme.name

    async def do_theme(self) -> None:
        dashboard = self._dashboard

        def choose(name: str) -> None:
            self._use_theme(name)
            for panel in dashboard.query(Panel):
                panel.refresh()
            self.preferences.remember_theme(name)

        self._themes, problems = load_themes(config_folder() / "themes")
        dashboard.say("\n".join(problems), is_error=True)
        choices = [Choice(name) for name in self._themes]
        page = ChooserPage(dashboard, "Theme", choices, choose, lambda name: name == self._theme_name)
        await dashboard.navigator.push(page)
