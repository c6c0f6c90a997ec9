"""The user's keys, theme and preferences, as they are in force."""

from tuitune.ui.config.keymap import load_keymap
from tuitune.ui.config.keys import Action
from tuitune.ui.config.preferences import Preferences
from tuitune.ui.config.themes import DEFAULT_THEME, Palette, load_themes
from tuitune.xdg import config_folder


class Settings:
    def __init__(self, no_color: bool) -> None:
        self._no_color = no_color
        self.keymap, key_problems = load_keymap(config_folder() / "keys.toml")
        theme_problems = self.read_themes()
        self.preferences, state_problems = Preferences.load()
        name = self.preferences.theme or DEFAULT_THEME
        if name not in self.themes and not theme_problems:
            key = self.keymap.label(Action.THEME)
            theme_problems = [
                f"The theme '{name}' is no longer in {config_folder() / 'themes'}. Choose one with {key}."
            ]
        self.problems = [*key_problems, *theme_problems, *state_problems]
        self.use_theme(name if name in self.themes else DEFAULT_THEME)

    def read_themes(self) -> list[str]:
        """Returns a message for each file that cannot be used."""
        self.themes, problems = load_themes(config_folder() / "themes")
        return problems

    def use_theme(self, name: str) -> None:
        self.theme = self.themes[name]
        self.palette = Palette(self.theme, self._no_color)
