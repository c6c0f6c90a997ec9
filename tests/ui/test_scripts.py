"""Another tool's results in the dashboard: re-running rows, and saying what the columns are."""

import os
import re
import stat
from pathlib import Path

from tests.reruns.scripts import COMMAND, tuned_by_script
from tests.support import having, wait_until
from tests.ui.driving import Terminal, dashboard


async def test_a_command_is_asked_for_once_and_mends_rows_in_place(project, monkeypatch):
    monkeypatch.chdir(project.root)
    results = tuned_by_script(project, (16, 32, 128, 256))
    for tile in (16, 128):
        (project.root / f"hold-{tile}").touch()
    async with dashboard(results, size=(120, 30)) as viewer:
        await viewer.press("f", "R")
        await viewer.sees("Placeholders: {tile}")
        viewer.paste("run {tiles}")
        await viewer.sees("Did you mean {tile}?")
        await viewer.press("ctrl+u")
        viewer.paste(COMMAND)
        await viewer.sees("For #1: ", "tune.py 16")
        await viewer.press("enter")
        await viewer.sees("Re-running #1 (1 of 4)", "measuring 16")
        assert re.search(r"benchmarking +16 .*\n.*queued +32 ", viewer.text)
        await viewer.press("G", "x")
        await viewer.until(lambda: re.search(r"run_error +256", viewer.text))
        (project.root / "hold-16").unlink()
        await viewer.sees("measuring 128", "125 µs")
        # The script has put the rows in another order.
        assert re.search(r"benchmarking +128 ", viewer.text)
        await viewer.press("x")
        await viewer.sees("4 rows: 1 ok, 1 whose command failed, 2 cancelled")
        await viewer.press("O")
        await viewer.sees("the command failed: RuntimeError: out of registers", "measuring 32")
        await viewer.press("y")
        assert re.match(r"\$ .*tune.py 32\n.*measuring 32", viewer.app.clipboard, re.DOTALL)
        await viewer.press("enter", "/", *"measuring", "enter")
        await viewer.sees("Match 1 of ")
    (state,) = Path(os.environ["XDG_STATE_HOME"]).glob("tuitune/paths/*")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (state, state.parent)] == [0o600, 0o700]
    async with dashboard(results) as viewer:
        await viewer.press("f", "G", "r")
        await viewer.sees("ok, 125 µs")
        await viewer.press("!", "ctrl+u", *"true", "enter")
    monkeypatch.chdir(project.folder)
    async with dashboard(results, size=(200, 30)) as viewer:
        await viewer.press("r")
        await viewer.sees(f"last ran in {project.root},", "re-run command true")


def test_leaving_asks_first_and_ends_the_command(project):
    arguments = "--rerun-command", "echo began {tile}; setsid sleep 999 & sleep 999", tuned_by_script(project)
    with Terminal(*arguments, env=project.env, cwd=project.root) as terminal:
        terminal.sees("5/5")
        terminal.send("r")
        terminal.sees("began 8")
        wait_until(lambda: len(having(project.processes(), name="sleep")) == 2)
        terminal.send("q")
        terminal.sees("Leave? [y/n]")
        terminal.send("q")
        terminal.until(lambda: not terminal.child.isalive())
    assert (terminal.child.exitstatus, project.processes()) == (0, [])


async def test_roles_are_set_on_the_spot_and_remembered_for_the_dashboard_alone(project):
    rows = [f"{case},{tile},{case * 64 / tile + 0.5},{int(tile < 32)}" for case in (3, 5) for tile in (8, 16, 32)]
    results = project.write("results.csv", "\n".join(["lot,tile,took,good", *rows, ""]))
    flags = "--workload-column lot --column good=passed --time-column took:ms"

    async def choose(viewer, column, role):
        for words in (column, role):
            page = viewer.app._pages.top
            page.index = [line.strip().split("  ")[0] for line in viewer.text.split("\n")[1:]].index(words)
            await viewer.press("enter")

    async with dashboard(project.folder / "results.csv") as viewer:
        await viewer.sees("To read results.csv, say what its columns are", "= set roles")
        await viewer.press("=")
        await choose(viewer, "took", "time")
        await viewer.sees("has no unit")
        await choose(viewer, "took", "time in ms")
        await viewer.sees("unclear")
        await viewer.press("escape")
        await viewer.sees("No row can rank", "= set roles")
        await viewer.press("=")
        await choose(viewer, "good", "passed")
        await choose(viewer, "lot", "workload")
        await viewer.sees("6 rows in 2 workloads")
        await viewer.press("y", "escape")
        assert viewer.app.clipboard == flags
        await viewer.sees(f"Read here with {flags}", "✗ 2", "12.5 ms")
    assert "--time-column" in project.tuitune("show", results, status=2).stderr
    assert project.tuitune("best", results, *flags.split(), "--workload", "lot=5").stdout.split() == ["-Dtile=16"]
    async with dashboard(results, time_column="took:us") as viewer:
        await viewer.sees("2 workloads", "✗ 2", "12.5 µs")
        results.write_text("tile,took,good\n8,7.5,1\n16,2.5,0\n")
        await viewer.sees("refused with what was set here")
        await viewer.press("=", "G", "x")
        await viewer.sees("2 rows in 1 workload")
    async with dashboard(results) as viewer:
        await viewer.sees("7.50 ms", "✗ 1")
