"""Filter, inspect, mend and re-run, and steering a live run."""

import json

from tests.kernels import c_study, command_study, gate, reports
from tests.support import wait_until
from tests.ui.driving import Terminal, dashboard

CASES = ["", "#error the tile is too large", "out[0] = 9;", "#error the tile is too large"]
TIMED = reports("time_s", "{X}")


def attempts(project):
    return [row["attempt"] for row in project.candidates()]


async def test_filter_inspect_mend_and_rerun(project):
    c_study(project, CASES)
    project.run()
    async with dashboard(project.out) as viewer:
        await viewer.press("f")
        await viewer.sees("3 of 4", "error: #error the tile is too large")
        await viewer.press("space", "space", "r")
        await viewer.until(lambda: attempts(project) == [1, 2, 1, 2] and project.export()["run"]["state"] == "finished")
        await viewer.type("/differ")
        await viewer.sees("1 of 4")
        await viewer.press("enter", "enter")
        await viewer.sees("attempt 1", "out[0] is 9", "-DCASE=2")
        project.edit("kernel.c", "out[0] = 9;", "")
        await viewer.press("r")
        await viewer.sees("▸ attempt 2  ✓ ok", "attempt 1  ✗ wrong")
        await viewer.press("h")
        await viewer.sees("▸ attempt 1", "The largest differences")
        await viewer.press("escape")
        await viewer.sees("1 of 4", "✓ ok", "finished")
        project.edit("kernel.c", "#error", "//")
        await viewer.press("escape", "2")
        await viewer.sees("2 candidates: #1, #3")
        await viewer.press("r")
        await viewer.sees("No failure is left", "✓ 4", "finished")
    project.wait()


def test_the_same_in_a_real_terminal_with_an_editor(project):
    c_study(project, CASES[:2])
    editor = project.write("editor", '#!/bin/sh\nsed -i "${1#+}d" "$2"\n')
    editor.chmod(0o755)
    env = project.env | {"EDITOR": f"'{editor}'", "VISUAL": ""}
    with Terminal("run", project.study, "--out", project.out, env=env) as terminal:
        terminal.sees("finished", "✓ 1", "✗ 1")
        terminal.send("/tile\r")
        terminal.sees("1 of 2", "#1 · attempt 1 · compile")
        terminal.send("e")
        terminal.until(lambda: "#error" not in (project.folder / "kernel.c").read_text())
        terminal.until(lambda: terminal.raw.count(b"\x1b[?1049h") == 2)
        terminal.sees("kernel.c changed: r re-runs")
        terminal.send("r")
        terminal.sees("✓ 2", "finished", "#1 · attempt 2 · ok", "U measures the other 1")
        terminal.send("U")
        terminal.until(lambda: attempts(project) == [2, 2] and "stale" not in terminal.text)
        project.wait()
        terminal.send("q")
        terminal.sees("Look closer with")
        assert terminal.child.wait() == 0


def test_closing_the_terminal_leaves_the_run_going_and_two_can_watch(project):
    command_study(project, f"{gate('go')}; {TIMED}")
    with Terminal("run", project.study, "--out", project.out, env=project.env) as terminal:
        terminal.sees("running", "benchmarking")
    with Terminal(project.out) as first, Terminal(project.out) as second, Terminal(project.out) as leaving:
        for terminal in (first, second, leaving):
            terminal.sees("running", "0/3")
        leaving.send("q")
        leaving.sees("The run goes on. Come back with: tuitune")
        project.write("go", "")
        for terminal in (first, second):
            terminal.sees("finished", "3/3")


async def test_steering_a_live_run(project):
    command_study(
        project, f"echo waiting for {{X}}; {gate('go')}; {TIMED}", compile="true", extra="[compile]\njobs = 1\n"
    )
    project.run("--detach")
    async with dashboard(project.out) as viewer:
        await viewer.sees("benchmarking")
        await viewer.press("enter")
        await viewer.sees("benchmark.log", "waiting for 1")
        await viewer.press("escape", "x")
        await viewer.sees("cancelled")
        await viewer.press("5", "+", "+", "-")
        await viewer.sees("compile · 2 slots")
        await viewer.press("1", "p")
        await viewer.sees("paused")
        await viewer.press("p", "X", "n")
        await viewer.sees("· running")
        await viewer.press("X", "y")
        await viewer.sees("interrupted")
        await viewer.until(lambda: not viewer.app.selection.source.run.lock.is_held())
        project.write("go", "")
        await viewer.press("U")
        await viewer.sees("finished", "winner", "1 unresolved")
        await viewer.press("i", "ctrl+u")
        await viewer.type("X=fast")
        await viewer.press("enter")
        await viewer.sees("X takes numbers")
        await viewer.press("ctrl+u")
        await viewer.type("X=0.5")
        await viewer.press("enter")
        await viewer.sees("winner: #3, 500 ms", "finished")
        await viewer.press("t", "9", "enter")
        await viewer.until(lambda: any(event.get("timeout_s") == 9 for event in project.events("queued")))
    project.wait()


async def test_a_large_rerun_asks_first_and_a_mistake_in_the_study_is_shown(project):
    command_study(project, TIMED, "X = { min = 1, max = 60 }")
    project.run()
    async with dashboard(project.out) as viewer:
        await viewer.press("R")
        await viewer.sees("Re-run 60 candidates? [y/n]")
        await viewer.press("n")
        project.edit("study.toml", "[space]", "[spaces]")
        await viewer.press("r")
        await viewer.sees("'spaces'")
    assert attempts(project) == [1] * 60


async def test_an_empty_folder_fills_by_itself_and_a_run_starts_from_a_study(project, monkeypatch):
    monkeypatch.chdir(project.root)
    command_study(project, TIMED)
    (results := project.root / "results").mkdir()
    async with dashboard(results) as viewer:
        await viewer.sees("No runs here yet", "tuitune demo")
        table = project.write("../results/new/sweep.csv", "tile,time_ms\n8,2.5\n")
        await viewer.sees("2.50 ms")
        with table.open("a") as file:
            file.write("16,1.25\n")
        await viewer.sees("1.25 ms", "2/2")
        await viewer.press("i")
        await viewer.sees("read-only", "--from")
        await viewer.press("E", "enter", "ctrl+u", *"a.json", "enter")
        await viewer.sees("Wrote 2 candidates")
        assert len(json.loads((project.root / "a.json").read_text())["candidates"]) == 2
        await viewer.press("N")
        await viewer.sees("study/study.toml")
        await viewer.press("enter")
        await viewer.sees("command · finished", "3/3")
        await viewer.press("escape")
        await viewer.sees("2 runs in")


async def test_a_killed_runner_shows_as_interrupted(project):
    command_study(project, gate("go"))
    runner = project.start("run", project.study, "--out", project.out)
    wait_until(lambda: project.statuses()["benchmarking"])
    async with dashboard(project.out) as viewer:
        await viewer.sees("running")
        runner.kill()
        await viewer.sees("interrupted", "○ 3")
