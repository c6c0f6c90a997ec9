"""Each mistake in a theme, the keys or the saved preferences gets one message, and leaves the rest usable."""

import os
import string
from pathlib import Path

import pytest

from tuitune.model.errors import InputError
from tuitune.ui.config.keymap import Keymap, load_keymap
from tuitune.ui.config.preferences import Preferences
from tuitune.ui.config.themes import load_themes


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"[colors]\nok = #123456", 'line 2, column 6). A line looks like: failed = "#ff00ff"'),
        (b'ok = "#123456"', "Put a line [colors] above it"),
        (b'[colours]\nok = "#123456"', "Did you mean 'colors'"),
        (b'[colors]\nfaild = "red"', "Did you mean 'failed'"),
        (b'[colors]\nok = "#12345"', "'colors.ok' is no colour"),
        (b'[colors]\nok = "rgb(%b,0,0)"' % (b"9" * 400), "'colors.ok' is no colour"),
        (b'dark = "yes"', "true or false"),
        (b"colors = 3", "must be a table"),
        ("dark = true".encode("utf-16"), "byte 1 is not UTF-8"),
        (b"a = " + b"[" * 5000, "it is not TOML"),
        (b"#" * 70_000, "limit of 64 kB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_in_a_theme(tmp_path, content, words):
    (path := tmp_path / "mine.toml").write_bytes(content)
    themes, [message] = load_themes(tmp_path)
    assert str(path) in message
    assert words in message
    assert list(themes) == ["colorblind", "dark", "high-contrast", "light"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("failed = F", "line 1, column 10"),
        ('[keys]\nfailed = "F"', "Remove that line"),
        ('failed = ["F"]', "with spaces between keys"),
        ('failed = "control+f"', "unknown key, 'control+f'"),
        ('failed = "ctrl+"', "unknown key, 'ctrl+'"),
        ('failed = "shift+f"', "Write the character"),
        ('failed = "F"\nmark = "F"', "'failed' and 'mark' both have 'F'"),
        ('failed = "q ctrl+c"', "leaves 'quit' without a key"),
    ],
)
def test_a_mistake_in_the_keys(tmp_path, text, words):
    (path := tmp_path / "keys.toml").write_text(text)
    keymap, [message] = load_keymap(path)
    assert str(path) in message
    assert words in message
    assert keymap.keys == Keymap().keys


def test_the_names_in_users_key_maps_keep_working(tmp_path):
    names = """
        down up page_down page_up top bottom left right open back next_view previous_view view_table view_failures
        view_verdict view_insight view_lanes view_runs filter next_match failed workload sort reverse columns mark
        compare first_axis second_axis rerun rerun_all rerun_longer try_point cancel pause more_slots fewer_slots
        stop resume new_run copy edit files export theme palette help quit
    """
    keys = dict(zip(names.split(), string.ascii_letters, strict=False))
    (path := tmp_path / "keys.toml").write_text("".join(f'{name} = "{key}"\n' for name, key in keys.items()))
    keymap, problems = load_keymap(path)
    assert not problems
    assert {keymap.action_for(key, key): key for key in keys.values()} == keys


def test_keys_in_any_letter_case(tmp_path):
    (path := tmp_path / "keys.toml").write_text('failed = "Ctrl+F ALT+f5 Space +"')
    keymap, problems = load_keymap(path)
    assert not problems
    assert {keymap.action_for(key, None) for key in ("ctrl+f", "alt+f5", "space")} == {"failed"}


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "keys.toml")
    assert "not a file" in load_keymap(tmp_path / "keys.toml")[1][0]


@pytest.mark.parametrize("text", ["", '{"theme": 3}', '{"x": ' + "[" * 100_000], ids=["empty", "type", "deep"])
def test_damaged_preferences(text):
    path = Path(os.environ["XDG_STATE_HOME"], "tuitune/dashboard.json")
    path.parent.mkdir(parents=True)
    path.write_text(text)
    preferences, [message] = Preferences.load()
    assert str(path) in message
    preferences.remember_theme("light")
    assert Preferences.load() == (Preferences("light"), [])


def test_one_dashboards_filter_keeps_anothers_theme():
    first, second = Preferences(), Preferences()
    first.remember_theme("light")
    second.remember_filter("failed")
    assert Preferences.load()[0] == Preferences("light", ["failed"])


def test_a_theme_that_cannot_be_saved(monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", __file__)
    with pytest.raises(InputError, match=r"not remembered.*Not a directory"):
        Preferences().remember_theme("light")
