"""Themes: small files of colours named by meaning."""

from dataclasses import dataclass
from pathlib import Path

from rich.segment import Segment
from rich.style import Style
from textual.color import Color, ColorParseError
from textual.theme import Theme

from tuitune.model.candidate import ACTIVE, FAILED, Status
from tuitune.model.errors import InputError, suggest
from tuitune.ui.config.files import read_toml

COLOR_NAMES = ("background", "surface", "cursor", "text", "dim", "accent", "ok", "failed", "warning", "active")
DEFAULT_THEME = "dark"
_SHADES = " ░▒▓█"
_PACKAGE = Path(__file__).parents[2]
# Inside the package when installed from a wheel, and beside it in a checkout.
BUNDLED_FOLDER = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parent / "themes"


@dataclass(frozen=True)
class ThemeFile:
    name: str
    dark: bool
    colors: dict[str, Color]

    def for_textual(self) -> Theme:
        hexes = {name: color.hex6 for name, color in self.colors.items()}
        return Theme(
            name=f"tuitune-{self.name}",
            dark=self.dark,
            primary=hexes["accent"],
            secondary=hexes["dim"],
            accent=hexes["accent"],
            foreground=hexes["text"],
            background=hexes["background"],
            surface=hexes["surface"],
            panel=hexes["surface"],
            success=hexes["ok"],
            warning=hexes["warning"],
            error=hexes["failed"],
        )


class Palette:
    """A theme as the styles that lines are drawn in."""

    def __init__(self, theme: ThemeFile, no_color: bool = False) -> None:
        self.colors = colors = theme.colors

        def ink(name: str) -> Style:
            return Style(color=colors[name].rich_color)

        self.base = Style(color=colors["text"].rich_color, bgcolor=colors["background"].rich_color)
        self.bar = Style(color=colors["text"].rich_color, bgcolor=colors["surface"].rich_color)
        self.cursor = Style(reverse=True) if no_color else Style(bgcolor=colors["cursor"].rich_color)
        self.text, self.dim, self.accent = ink("text"), ink("dim"), ink("accent")
        self.ok, self.failed, self.warning, self.active = ink("ok"), ink("failed"), ink("warning"), ink("active")
        self.bold = self.text + Style(bold=True)
        self.heading = self.accent + Style(bold=True)
        self.found = self.warning + Style(reverse=True)
        self.rule = Style(color=colors["background"].blend(colors["dim"], 0.5).rich_color)
        self.faint_ok = Style(color=colors["background"].blend(colors["ok"], 0.55).rich_color)
        self.best = self.ok + Style(bold=True)
        self.alarm = self.failed + Style(bold=True)
        self._no_color = no_color
        if no_color:
            self.dim = self.rule = self.faint_ok = Style(dim=True)

    def under_cursor(self, line: list[Segment]) -> list[Segment]:
        # In reverse video, dim text would dim its part of the bar.
        return list(Segment.apply_style(line, self.cursor, Style(dim=False) if self._no_color else None))

    def of_status(self, status: Status) -> Style:
        if status in FAILED:
            return self.failed
        return self.ok if status is Status.OK else self.active if status in ACTIVE else self.dim

    def of_run_state(self, state: str) -> Style:
        return {"running": self.active, "finished": self.dim}.get(state, self.warning)

    def heat(self, goodness: float) -> tuple[Style, str]:
        """The style of a cell from 0, the worst, to 1, and the character to fill it with."""
        if self._no_color:
            return self.bold if goodness == 1 else self.text, _SHADES[int(goodness**2 * (len(_SHADES) - 1))]
        paper = self.colors["surface"].blend(self.colors["ok"], 0.85 * goodness**2)
        return Style(color=paper.get_contrast_text(1).rich_color, bgcolor=paper.rich_color), " "


def load_themes(user_folder: Path) -> tuple[dict[str, ThemeFile], list[str]]:
    """The usable themes by name, and a message for each file that is not."""
    themes: dict[str, ThemeFile] = {}
    problems = []
    for path in [*sorted(BUNDLED_FOLDER.glob("*.toml")), *sorted(user_folder.glob("*.toml"))]:
        try:
            themes[path.stem] = read_theme(path, themes)
        except InputError as error:
            problems.append(f"The theme {path} is left out: {error}")
    return themes, problems


def read_theme(path: Path, earlier: dict[str, ThemeFile]) -> ThemeFile:
    """A colour that a theme leaves out is that of the bundled dark or light one."""
    document = read_toml(path, 'failed = "#ff00ff"')
    dark, written = document.pop("dark", True), document.pop("colors", {})
    for key in document:
        advice = "Put a line [colors] above it." if key in COLOR_NAMES else suggest(key, ("dark", "colors"))
        raise InputError(f"unknown key '{key}'. {advice}")
    if not isinstance(dark, bool):
        raise InputError("'dark' must be true or false, without quotes.")
    if not isinstance(written, dict):
        raise InputError("'colors' must be a table. Write [colors], and a colour on each line below it.")
    base = earlier.get("dark" if dark else "light")
    colors = dict(base.colors) if base else {}
    for name, text in written.items():
        if name not in COLOR_NAMES:
            raise InputError(f"unknown colour '{name}'. {suggest(name, COLOR_NAMES)}")
        try:
            colors[name] = Color(*Color.parse(str(text).strip().lower()).clamped.rgb)
        except (ColorParseError, OverflowError, ValueError):
            raise InputError(f"'colors.{name}' is no colour: {text!r:.40}. Write one as \"#rrggbb\".") from None
    return ThemeFile(path.stem, dark, colors)
