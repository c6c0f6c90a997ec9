"""The dashboard among the terminal's other users: the shell, an editor, signals, and text of any width."""

import os
import re
import shlex
import signal
import sys
import termios

import psutil
import pytest
from rich.cells import cell_len

from tests.kernels import command_study
from tests.support import TUITUNE, having
from tests.tables import sweep_events, table_of, write_run
from tests.ui.driving import Terminal, dashboard
from tuitune.query import filters
from tuitune.report.shortening import shortened
from tuitune.report.summary import row_lines
from tuitune.ui.widgets.lines import wrapped

PAGER = """
import signal
signal.signal(signal.SIGINT, lambda *_: print("search stopped", flush=True))
print("paging", flush=True)
input()
"""


@pytest.fixture
def run(tmp_path):
    made = sweep_events({"A": [1, 2, 3], "B": [1, 2]}, lambda A, B: "no" if A * B == 6 else A / B)
    return write_run(tmp_path / "run", made).path


def modes_left_on(terminal):
    said = dict(re.findall(rb"\x1b\[\?(\d+)([hl])", terminal.raw))
    return [mode for mode in (b"1049", b"1000", b"1003") if said[mode] == b"h"] + [b"25"] * (said[b"25"] == b"l")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_the_terminal_back(run, number):
    with Terminal(run) as terminal:
        terminal.sees("✓ ok")
        assert modes_left_on(terminal)
        # As `timeout` sends one. It must not make the dashboard take its own modes for the shell's.
        terminal.child.kill(signal.SIGCONT)
        terminal.until(lambda: terminal.raw.count(b"\x1b[?1049h") == 2)
        terminal.child.kill(number)
        terminal.until(lambda: not terminal.child.isalive() and not modes_left_on(terminal))
        assert terminal.child.exitstatus == 128 + number
        assert termios.tcgetattr(terminal.child.child_fd)[3] & termios.ECHO


def test_job_control_in_the_dashboard_and_in_its_pager_with_stderr_in_a_file(project):
    command_study(project, "echo oops; false", "X = [1]")
    project.run(status=1)
    env = project.env | {"PAGER": shlex.join([sys.executable, str(project.write("pager.py", PAGER))]), "HISTFILE": ""}
    with Terminal(program=["bash", "--norc", "-i"], env=env, cwd=project.root) as shell:

        def suspend_and_send(command):
            stops = shell.raw.count(b"Stopped")
            shell.send("\x1a")
            shell.until(lambda: shell.raw.count(b"Stopped") > stops)
            assert not modes_left_on(shell)
            shell.screen.reset()
            shell.send(f"{command}\r")
            shell.until(lambda: not having(psutil.Process(shell.child.pid).children(), status=psutil.STATUS_STOPPED))

        shell.send(f"{shlex.join(TUITUNE)} run/ 2>errors\r")
        shell.sees("✗ run_error")
        shell.send("/")
        shell.sees("tab failed")
        suspend_and_send("fg")
        shell.sees("✗ run_error", "tab failed")
        shell.send("\ro\r")
        shell.sees("paging")
        shell.send("\x03")
        shell.sees("search stopped")
        suspend_and_send("fg")
        shell.send("\r")
        shell.sees("✗ run_error")
        suspend_and_send("kill %1")
        shell.until(lambda: not psutil.Process(shell.child.pid).children())
        assert not modes_left_on(shell)
    assert (project.root / "errors").read_text() == ""


def test_without_colour_every_view_opens_after_bytes_that_are_no_keys(run):
    with Terminal(run, env={"NO_COLOR": "1"}, size=(160, 48)) as terminal:
        terminal.sees("✓ ok")
        # A Latin-1 key, an old-style mouse report, and ctrl+z with no shell to go back to.
        os.write(terminal.child.child_fd, b"\xb5\x1b[M#\xc3\xa9\x1a")
        terminal.until(lambda: terminal.raw.count(b"\x1b[?1049h") == 2)
        for keys, words in (("2", "cause"), ("3", "unconfirmed"), ("4", "█"), ("5", "No job"), (":", "Search for")):
            terminal.send(keys)
            terminal.sees(words)
        assert not re.search(rb"\x1b\[[\d;]*[34]8;[25];", terminal.raw)
        assert re.search(rb"\x1b\[(\d+;)*7[;m]", terminal.raw), "the cursor is in reverse video"


async def test_long_names_are_told_apart_at_any_width_and_the_effects_do_not_wrap(tmp_path):
    stem = "lowering_config_workgroup_tile_of_the_inner_loop_nest_by_"
    space = {stem + "rows": [stem + "peel", stem + "mask"], stem + "cols": range(1, 11)}
    made = sweep_events(space, lambda **point: point[stem + "cols"] * 1e-3)
    async with dashboard(write_run(tmp_path / "run", made).path, size=(200, 30)) as viewer:
        await viewer.until(lambda: viewer.text.splitlines()[3].count(stem) == 2)
        for width in (120, 80):
            await viewer.pilot.resize_terminal(width, 24)
            await viewer.until(lambda: re.search(r"rows.*cols.*\n.*…peel .*\n.*…mask ", viewer.text))
        await viewer.press("4")
        await viewer.until(lambda: re.search(r"1\.00ms .* 10\.0ms\n", viewer.text))
        await viewer.sees("…rows", "…cols", "peel", "mask")


def test_widths_are_counted_in_cells():
    values = ["plain", "行列積", "cafe\u0301", "漢" * 30 + "甲", "漢" * 30 + "乙"]
    table = table_of(sweep_events({"名前": values}, lambda **_: 1.0))
    lines = row_lines(table, filters.select(table, None))
    assert len({cell_len(line) for line in lines}) == 1
    assert "甲" in lines[-2]
    assert "乙" in lines[-1]
    rows = [segment.text for (segment,) in wrapped("見出し " * 9 + "漢" * 30, 21)]
    assert max(map(cell_len, rows)) <= 20
    assert "".join(rows).replace(" ", "") == "見出し" * 9 + "漢" * 30
    names = [f"pipeline_{size}_group_of_tile_{axis}" for size in ("sub", "work") for axis in ("x", "y", "x_y")]
    for width in range(10, 40):
        short = set(shortened(names, width).values())
        assert len(short) == len(names)
        assert max(map(cell_len, short)) <= width
