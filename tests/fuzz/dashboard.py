"""Any text is a filter, a theme and a key map, or else gets a message. Needs atheris.

python -m tests.fuzz.dashboard -max_total_time=120 -timeout=5 [CORPUS]
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["tuitune.query", "tuitune.ui", "tomllib", "textual.color"]):
    from tests.query.test_filters import TABLE
    from tuitune.model.errors import FilterError, InputError
    from tuitune.query import filters
    from tuitune.query.completion import completions
    from tuitune.ui.config.keymap import load_keymap
    from tuitune.ui.config.themes import Palette, load_themes, read_theme


def try_filter(data):
    text = data.decode(errors="surrogateescape")
    completions(TABLE, text)
    try:
        filters.check(TABLE, text)
    except FilterError as error:
        assert str(error).isprintable() or not text.isascii()
    else:
        assert len(filters.matching(TABLE, text)) == TABLE.size


def try_settings(data):
    FILE.write_bytes(data)
    load_keymap(FILE)
    try:
        theme = read_theme(FILE, BUNDLED)
    except InputError:
        return
    Palette(theme).heat(0.5)
    theme.for_textual().to_color_system().generate()


def try_colour(data):
    try_settings(b"[colors]\naccent = '" + data + b"'")


def try_one(data):
    if data:
        (try_filter, try_settings, try_colour)[data[0] % 3](data[1:])


with tempfile.TemporaryDirectory() as folder:
    BUNDLED, FILE = load_themes(Path(folder))[0], Path(folder, "fuzzed.toml")
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
