"""Each view's layout, as text. After a change that is meant: UPDATE_LAYOUTS=1 pytest tests/ui/test_layouts.py"""

import os
from pathlib import Path

import pytest

from tests.tables import make_older, sweep_events, write_run
from tests.ui.driving import dashboard
from tuitune.model import events
from tuitune.model.verdict import Outcome, Standing

VIEWS = {
    "runs": "",
    "runs compared": "space c",
    "table": "escape escape g enter",
    "failed": "f",
    "details": "enter",
    "candidates compared": "escape escape g space G c",
    "failures": "escape escape 2",
    "verdict": "3",
    "effects": "4",
    "heat map": "l",
    "progress": "l",
    "distribution": "l",
    "pairs": "l",
    "lanes": "5",
    "shapes": "6",
    "help": "?",
}


def made(slowdown):
    def outcome(ROWS, COLUMNS):
        if ROWS * COLUMNS > 200:
            return "kernel.c:3:1: error: the tile does not fit"
        time_s = slowdown * (1e-3 / ROWS + 8e-3 / COLUMNS)
        samples_s = [time_s * (1 + (step % 7) / 50) for step in range(20)]
        return {"time_s": time_s, "samples_s": samples_s, "spread": 0.02, "metrics": {"registers": ROWS * COLUMNS / 4}}

    space = {"ROWS": [1, 2, 4, 8, 16], "COLUMNS": [8, 16, 24, 32, 48]}
    sweep = sweep_events(space, outcome, {"N": 96}, baseline={"ROWS": 1, "COLUMNS": 8})
    timed = [events.SlotsChanged([events.SlotInfo("cpu1", "benchmark")])]
    for event in sweep:
        if isinstance(event, events.Ended):
            timed.append(events.Started(event.id, "benchmark", "cpu1", 100.0 + event.id, 25 - event.id))
            event.at = 100.9 + event.id
        timed.append(event)
    standings = [
        Standing(14, 4.2e-4, 0),
        Standing(17, 4.6e-4, 0.1, (0.05, 0.15), 6),
        Standing(0, 2e-3, 3.8, (3.6, 4), 3),
    ]
    outcome = Outcome(
        kind="winner",
        best=14,
        value=4.2e-4 * slowdown,
        speedup=4.8,
        speedup_interval=(4.6, 5),
        rounds=6,
        measurements=18,
    )
    return [*timed, events.RoundEnded(0, 6, "cpu1", standings), events.Decided(0, outcome)]


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
async def test_layouts(tmp_path, monkeypatch, size):
    monkeypatch.chdir(tmp_path)
    paths = [write_run(Path(name), made(slowdown)).path for name, slowdown in (("before", 1), ("later", 1.5))]
    for path, days in zip(paths, (2, 1), strict=True):
        make_older(path, days * 86400)
    stored = Path(__file__).with_name("layouts") / "{}x{}.txt".format(*size)
    expected = dict(part.split("\n", 1) for part in stored.read_text().split("\n== ")[1:]) if stored.exists() else {}
    seen = {}
    async with dashboard(*paths, size=size) as viewer:
        for name, keys in VIEWS.items():
            await viewer.press(*keys.split())
            if os.environ.get("UPDATE_LAYOUTS"):
                await viewer.pilot.pause(1.5)
            else:
                await viewer.until(lambda name=name: viewer.text == expected[name])
            seen[name] = viewer.text
    if os.environ.get("UPDATE_LAYOUTS"):
        stored.write_text("".join(f"\n== {name}\n{text}" for name, text in seen.items()))
    assert len(set(seen.values())) > 10
