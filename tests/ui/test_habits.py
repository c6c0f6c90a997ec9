"""The filter's prompt, the cursor, the mouse, keys and themes."""

import os
from pathlib import Path

import pytest

from tests.tables import sweep_events, write_run
from tests.ui.driving import Terminal, dashboard
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.store.journal import JournalWriter
from tuitune.ui.keys import ACTIONS

SPACE = {"TILE": [8, 16, 32, 64], "ORDER": ["ijk", "ikj", "kij"], "FIXED": [7]}


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", sweep_events(SPACE, lambda TILE, **_: "too large" if TILE == 64 else 1 / TILE))


def configure(name, text):
    path = Path(os.environ["XDG_CONFIG_HOME"], "tuitune", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


async def test_the_filter_completes_keeps_the_last_good_result_and_has_a_history(run):
    async with dashboard(run.path) as viewer:
        await viewer.type("/TIL")
        await viewer.press("tab")
        await viewer.type("=8")
        await viewer.sees("3 of 12")
        await viewer.type(" time<")
        await viewer.sees("a value is missing", "3 of 12")
        await viewer.type("1s")
        await viewer.press("enter")
    async with dashboard(run.path) as viewer:
        await viewer.press("/", "up")
        await viewer.sees("TILE=8 time<1s", "3 of 12")
        await viewer.press("escape")
        await viewer.until(lambda: " of 12" not in viewer.text)


async def test_the_cursor_stays_on_its_candidate_while_rows_move(run):
    async with dashboard(run.path) as viewer:
        await viewer.press("j")
        await viewer.sees("#7 ·")
        faster = [events.Ended(id=row, status=Status.OK, time_s=1e-3) for row in (0, 1)]
        JournalWriter(run.journal, run.journal.stat().st_size).append(faster)
        await viewer.sees("1.00 ms", "#7 ·")
        assert viewer.app.selection.position == 3


async def test_sorting_columns_copying_and_comparing(run):
    async with dashboard(run.path) as viewer:
        assert "FIXED" not in viewer.text.splitlines()[3], "a constant column folds away"
        await viewer.press("S")
        await viewer.sees("time▼", "#0 ·")
        await viewer.press("y")
        assert viewer.app.clipboard == "TILE=8 ORDER=ijk FIXED=7"
        await viewer.press("C", "G", "enter", "escape")
        await viewer.until(lambda: "FIXED" in viewer.text.splitlines()[3])
        await viewer.press("space", "j", "j", "space", "c")
        await viewer.sees("#0", "#3", "-50.0%")


async def test_a_group_of_failures_gives_a_constraint_a_filter_and_a_searchable_trace(tmp_path):
    made = sweep_events({"TILE": [8, 16, 32, 64], "B": range(9)}, lambda TILE, B: "too large" if TILE == 64 else 1.0)
    async with dashboard(write_run(tmp_path / "run", made).path) as viewer:
        await viewer.press("2", "y")
        assert viewer.app.clipboard == '"TILE <= 32"'
        await viewer.press("enter")
        await viewer.sees("9 of 36")
        await viewer.press("enter", "/", *"large", "enter")
        await viewer.sees("Match 1 of 2")


async def test_the_mouse_and_the_palette(run):
    async with dashboard(run.path) as viewer:

        async def click(words, times=1):
            y, line = next((y, line) for y, line in enumerate(viewer.text.splitlines()) if words in line)
            await viewer.pilot.click(offset=(line.index(words), y), times=times)

        await click("✗ 3")
        await viewer.sees("3 of 12")
        await click("ORDER")
        await viewer.sees("ORDER▲")
        await click("kij", times=2)
        await viewer.sees("#11 ·", "trace")
        await viewer.press("escape", "ctrl+p", *"timeline")
        await viewer.sees("The lanes' timeline")
        await viewer.press("enter")
        await viewer.sees("No job has run yet")


async def test_remapped_keys_show_in_the_footer_and_the_help(run):
    configure("keys.toml", 'failed = "F f5"\nmark = "f"')
    async with dashboard(run.path, size=(160, 48)) as viewer:
        await viewer.press("F", "f")
        await viewer.sees("3 of 12", "1 marked", "F failed")
        await viewer.press("?")
        await viewer.sees("F  f5", *(action.help[:40] for action in ACTIONS.values()))


async def test_bad_settings_leave_the_rest_usable_and_the_theme_is_remembered(run):
    configure("keys.toml", 'faild = "F"')
    configure("themes/broken.toml", '[colors]\nok = "grassy"')
    configure("themes/mine.toml", 'dark = false\n[colors]\nok = "#123456"')
    async with dashboard(run.path, size=(200, 30)) as viewer:
        await viewer.sees("Did you mean 'failed'", "broken.toml", "grassy")
        await viewer.press("T")
        await viewer.sees("colorblind", "dark", "high-contrast", "light", "mine")
        await viewer.press("G", "enter")
    async with dashboard(run.path) as viewer:
        assert viewer.app.palette.colors["ok"].hex == "#123456"
        assert not viewer.app.current_theme.dark


@pytest.mark.parametrize(("env", "absent"), [({"NO_COLOR": "1"}, b"[38;5;114"), ({}, b"38;2;")])
def test_fewer_colours_and_copying_over_ssh(run, env, absent):
    with Terminal(run.path, env={"COLORTERM": "", **env}) as terminal:
        terminal.sees("✓ ok", "✗ run_error")
        terminal.send("y")
        terminal.until(lambda: b"\x1b]52;c;" in terminal.raw)
        assert absent not in terminal.raw
        assert (b"38;5;114" in terminal.raw) == (not env), "the green of `ok`"
