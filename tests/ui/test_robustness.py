"""Every view, with awkward runs, hostile text and random keys."""

import random

import pytest

from tests.kernels import command_study, reports
from tests.tables import sweep_events, write_run
from tests.ui.driving import Terminal, dashboard
from tuitune.model.candidate import Status
from tuitune.ui.app import Dashboard
from tuitune.ui.config.keys import Action

HOSTILE = "[/] [bold]x[i] \x1b[2J\x1b]0;owned\x07 \x00 \u202e 漢字"
RUNS = {
    "no rows": sweep_events({}, None),
    "one row": sweep_events({"A": [1]}, lambda A: 1.0),
    "only failures": sweep_events({"A": [1, 2, 3], "B": [1, 2]}, lambda A, B: "no"),
    "no values": sweep_events({"A": [1, 2], "B": [1, 2]}, lambda A, B: {"status": Status.OK}),
    "odd values": sweep_events(
        {"A": [0, -1, 1e300], "B": [True, "x"]},
        lambda A, B: {"time_s": 0.0, "metrics": {"m": A} if B is True else {}},
        objective="m",
        direction="max",
        baseline={"A": 0, "B": True},
    ),
    "40 parameters": sweep_events(
        {f"PARAMETER_{number}": [1, 2] if number < 4 else [number] for number in range(40)},
        lambda **point: 1.0 + point["PARAMETER_0"],
    ),
    "long and hostile text": sweep_events(
        {HOSTILE: [HOSTILE, "v" * 100_000], "B": [1, 2]},
        lambda B, **_: HOSTILE + "x" * 5_000_000 if B == 1 else {"time_s": 1.0, "metrics": {HOSTILE: 1}},
        {HOSTILE: HOSTILE},
    ),
}
TOUR = "l l h s G enter G escape g space G c escape escape 2 3 G 4 l a b l l l a b 5 1 C escape ? escape 0 enter"


@pytest.mark.parametrize("name", RUNS)
async def test_every_view_holds_up(tmp_path, name):
    async with dashboard(write_run(tmp_path / "run", RUNS[name]).path, size=(80, 24)) as viewer:
        for size in ((80, 24), (160, 48), (12, 4)):
            await viewer.pilot.resize_terminal(*size)
            for key in TOUR.split():
                await viewer.press(key)
                assert not set(viewer.text) & set("\x1b\x00\x07\u202e")
        await viewer.pilot.resize_terminal(80, 24)
        await viewer.sees("made · c · finished", "1 table")


def test_a_kernels_output_reaches_the_terminal_as_text(project):
    noise = "printf 'error: [/] [red]x[i] \\033]0;owned\\007\\033[2J \\377\\376 end\\n'"
    noise += "; head -c 5000000 /dev/zero | tr '\\0' y"
    command_study(project, f"({noise}) >&2; exit 1", "X = [1]")
    project.run(status=1)
    with Terminal(project.out) as terminal:
        terminal.sees("error: [/] [red]x[i]  \ufffd\ufffd end")
        terminal.send("\r")
        terminal.sees("trace", "yyyy")
        terminal.send("/left out\r")
        terminal.sees("the middle is left out", "Match 1 of")
        assert b"owned" not in terminal.raw


@pytest.mark.parametrize("seed", [0, 1])
async def test_random_keys_during_a_live_run(project, monkeypatch, seed):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("TUITUNE_TEST_MARK", project.env["TUITUNE_TEST_MARK"])
    measure = "test $(( {X} % 5 )) != 0 && " + reports("time_s", "{X}")
    top = "workloads = [{ N = 1 }, { N = 2 }]\nbaseline = { X = 1, Y = 1 }"
    command_study(project, measure, "X = { min = 1, max = 100 }\nY = [1, 2, 3]", "echo {X} > {artifact}", "", top)
    project.run("--detach")
    chance = random.Random(seed)
    keys = [action.default_keys.split()[0] for action in Action if action not in (Action.QUIT, Action.NEW_RUN)]
    # The command palette can still choose to leave.
    monkeypatch.setattr(Dashboard, "exit", lambda self: None)
    async with dashboard(project.out, size=(90, 26)) as viewer:
        for _ in range(200):
            await viewer.press(chance.choice([*keys, "escape", "escape", "enter", "y"]))
            if chance.random() < 0.03:
                await viewer.pilot.resize_terminal(chance.randint(5, 170), chance.randint(2, 50))
        assert viewer.app.is_running
    project.tuitune("stop", project.out)
    assert not any(event.get("error") for event in project.events("state_changed"))
