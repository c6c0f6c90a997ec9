"""The filter's prompt, the cursor, the mouse, keys and themes."""

import os
import re
from pathlib import Path

import msgspec
import pytest
from textual.events import MouseScrollDown

from tests.tables import shapes_events, sweep_events, write_run
from tests.ui.driving import Terminal, dashboard
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.model.verdict import Outcome, Standing
from tuitune.store.journal import JournalWriter
from tuitune.ui.config.keys import Action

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
        await viewer.press("enter", "escape")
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
        await viewer.press("2", "Y")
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
        await viewer.press("escape", "escape")
        await click("4 insight")
        await viewer.sees("variation explained")
        await click("distribution")
        await viewer.sees("candidates by time")
        await viewer.press("1", "ctrl+p", *"byTILE")
        await viewer.sees("Sort by TILE")
        await viewer.press("enter")
        await viewer.sees("TILE▲")


async def test_the_wheel_moves_the_cursor(run):
    async with dashboard(run.path) as viewer:
        await viewer.sees("#6 ·")
        viewer.app.post_message(MouseScrollDown(None, 10, 6, 0, 0, 0, False, False, False))
        await viewer.sees("#3 ·")


async def test_every_action_does_something_on_some_page(run):
    async with dashboard(run.path) as viewer:
        handled = set(viewer.app.handlers())
        for key, words in (("enter", "attempt 1"), ("4", "heat map")):
            await viewer.press(key)
            await viewer.sees(words)
            handled |= set(viewer.app.handlers())
        # Those two are for another tool's results.
        assert handled == set(Action) - {Action.RERUN_COMMAND, Action.RERUN_OUTPUT}


async def test_remapped_keys_show_in_the_footer_and_the_help(run):
    configure("keys.toml", 'failed = "F f5"\nmark = "f"')
    async with dashboard(run.path, size=(160, 48)) as viewer:
        await viewer.press("F", "f")
        await viewer.sees("3 of 12", "1 marked", "F failed")
        await viewer.press("?")
        await viewer.sees("F  f5", *(action.help[:40] for action in Action))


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


async def test_a_workload_that_left_the_study_is_not_counted(tmp_path):
    about, *rest = sweep_events(SPACE, lambda TILE, **_: 1 / TILE)
    two = msgspec.structs.replace(about, workloads=[{"N": 1}, {"N": 2}], space_sizes=[12, 12])
    run = write_run(tmp_path / "run", [two, *rest])
    async with dashboard(run.path) as viewer:
        await viewer.sees("2 workloads")
        await viewer.press("w", "w")
        await viewer.sees("N=2 · 0 of 12")
        JournalWriter(run.journal, run.journal.stat().st_size).append(
            [msgspec.structs.replace(two, space_sizes=[12, 0])]
        )
        await viewer.sees("unconfirmed: #9", "✓ ok")
        await viewer.press("3")
        await viewer.sees("N=1: unconfirmed")
        assert "N=2" not in viewer.text


async def test_a_run_that_is_damaged_and_then_moved_while_a_filter_is_typed(run, tmp_path):
    async with dashboard(run.path) as viewer:
        await viewer.press("/")
        run.journal.write_text("something else\n")
        await viewer.sees("Not up to date")
        run.path.rename(tmp_path / "elsewhere")
        await viewer.sees("moved", "deleted", "0 runs", "? help")


def test_an_export_that_cannot_be_written_says_so_however_fast_it_is_typed(run):
    with Terminal(run.path) as terminal:
        terminal.sees("✓ ok")
        terminal.send(f"E\r\x15{run.journal}\r")
        terminal.sees("overwritten.")
        terminal.send(f"\x15{run.path}/absent/a.json\r")
        terminal.sees("✗ cannot write")
        terminal.send(f"\x15{'x' * 256}\r")
        terminal.sees("name too long")


async def test_long_names_take_two_lines_so_that_more_parameters_fit(tmp_path):
    space = {f"block_size_{axis}": [1, 2] for axis in "uvwxyz"}
    async with dashboard(
        write_run(tmp_path / "run", sweep_events(space, lambda **_: 1.0)).path, size=(80, 24)
    ) as viewer:
        await viewer.sees("block  block", "size_u size_v", "size_z")
        await viewer.pilot.click(offset=(30, 7))
        await viewer.sees("#2 ·")


async def test_the_list_of_runs_is_newest_first_and_its_cursor_stays_on_a_run(tmp_path):
    made = sweep_events({"A": [1]}, lambda A: 1.0)
    for name in "cab":
        write_run(tmp_path / "runs" / name, made)
    async with dashboard(tmp_path / "runs") as viewer:
        await viewer.press("j")
        write_run(tmp_path / "runs/d", made)
        await viewer.sees("4 runs")
        assert [line.split()[0] for line in viewer.text.splitlines()[2:6]] == ["d", "b", "a", "c"]
        await viewer.press("enter")
        assert viewer.app.selection.source.path.name == "a"


@pytest.mark.parametrize(("env", "absent"), [({"NO_COLOR": "1"}, b"[38;5;114"), ({}, b"38;2;")])
def test_fewer_colours_and_copying_over_ssh(run, env, absent):
    with Terminal(run.path, env={"COLORTERM": "", **env}) as terminal:
        terminal.sees("✓ ok", "✗ run_error")
        terminal.send("y")
        terminal.until(lambda: b"\x1b]52;c;" in terminal.raw)
        assert absent not in terminal.raw
        assert (b"38;5;114" in terminal.raw) == (not env), "the green of `ok`"


async def test_the_charts_follow_the_cursor_to_another_workload(tmp_path):
    made = shapes_events(
        [{"N": 1}, {"N": 7}], [{"X": 1}, {"X": 2}], lambda shape, params: 1.0 * shape["N"] * params["X"]
    )
    async with dashboard(write_run(tmp_path / "run", made).path) as viewer:
        await viewer.press("4")
        await viewer.sees("N=1", "2.00 s")
        await viewer.press("1", "G", "4")
        await viewer.sees("N=7")
        assert "14.0 s" in viewer.text


async def test_a_finalist_that_lacks_a_parameter_leaves_its_column_empty(tmp_path):
    configs = [{"TILE": 8, "WARPS": 4}, {"TILE": 16, "SPLIT": 77, "WARPS": 2}]
    made = shapes_events([{}], configs, lambda _, params: 1.0 * params["TILE"])
    made.append(events.RoundEnded(0, 3, "cpu0", [Standing(0, 8.0, 0.0), Standing(1, 16.0, 1.0)]))
    made.append(events.Decided(0, Outcome(kind="winner", best=0, value=8.0, rounds=3, measurements=6)))
    async with dashboard(write_run(tmp_path / "run", made).path) as viewer:
        await viewer.press("3")
        await viewer.sees("round 3")
        assert re.search(r"TILE WARPS SPLIT\n.* 8     4\n.* 16     2    77\n", viewer.text), viewer.text


async def test_comparisons_and_the_help_are_searched_and_copied_as_the_details_are(run, tmp_path):
    other = write_run(tmp_path / "other", sweep_events(SPACE, lambda TILE, **_: 1 / TILE))
    async with dashboard(run.path, other.path) as viewer:
        await viewer.press("space", "space", "y")
        assert set(viewer.app.clipboard.split()) == {str(run.path), str(other.path)}
        await viewer.press("c", "/", *"back", "enter")
        await viewer.sees("Match 1 of 1")
        await viewer.press("y")
        assert "Mended: 3" in viewer.app.clipboard
        await viewer.press("escape", "enter", "space", "c", "/", *"figures", "enter")
        await viewer.sees("Match 1 of 1")
        assert viewer.app.selection.filter_text == ""
        await viewer.press("y")
        assert "#6 and #7 are too close" in viewer.app.clipboard
        await viewer.press("?", "/", *"suspend", "enter")
        await viewer.sees("Suspend to the shell")
