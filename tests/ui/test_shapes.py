import re

from tests.tables import shapes_events, write_run
from tests.ui.driving import dashboard
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.store.journal import JournalWriter

TIMES = {8: [1.0, 1.5, 3.0], 64: [2.0, 1.0, 1.1], 512: ["crash", 1.2, 1.0]}


def made():
    def outcome(workload, params):
        return None if (workload["M"], params["TILE"]) == (8, 2) else TIMES[workload["M"]][params["TILE"]]

    tiles = [{"TILE": tile} for tile in range(3)]
    return shapes_events([{"M": size} for size in TIMES], tiles, outcome, constraints=["M > 8 or TILE < 2"])


def rows_of(viewer):
    return [" ".join(line.split()) for line in viewer.text.splitlines() if re.match(r" +\d+ +(\d+%|none) ", line)]


async def test_the_map_is_read_sorted_and_opened_without_colour(project, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with dashboard(write_run(project.out, made()).path, size=(80, 24)) as viewer:
        await viewer.press("6")
        await viewer.sees("Keeping 3 of 3: at best 100.0%", "+ keep more")
        await viewer.press("minus", "minus")
        await viewer.sees("Keeping 1 of 3")
        # TILE=1, 2 and 0: only the first is sound everywhere.
        assert rows_of(viewer) == ["8 50% 50 / 0", "64 0% 0 10 100", "512 20% 20 0 ✗"]
        await viewer.press("s")
        assert [row.split()[0] for row in rows_of(viewer)] == ["8", "512", "64"]
        await viewer.press("l", "enter")
        await viewer.sees("a constraint excludes it", "has no candidate")
        await viewer.press("l", "j", "plus")
        # The column has moved among the kept, and the cursor with it.
        await viewer.sees("Keeping 2 of 3", "#5 · run_error · crash")
        await viewer.press("y")
        assert "Cause: crash" in viewer.app.clipboard
        await viewer.press("Y")
        assert viewer.app.clipboard == "TILE=0"
        await viewer.press("enter")
        await viewer.sees("#5 · attempt 1", "trace")
        await viewer.press("escape")
        await viewer.type("/M>8 TILE>0")
        await viewer.press("enter")
        await viewer.sees("Keeping 2 of 2")
        assert len(rows_of(viewer)) == 2


async def test_the_map_follows_the_run_from_its_start(project):
    described, *rest = made()
    run = write_run(project.out, [described])
    async with dashboard(run.path) as viewer:
        await viewer.press("6")
        await viewer.sees("No candidates yet.")
        writer = JournalWriter(run.journal, run.journal.stat().st_size)
        writer.append(rest[:1])
        await viewer.sees("Keeping 0 of 1", "#0 · queued")
        writer.append(rest[1:])
        await viewer.sees("Keeping 3 of 3")
        writer.append([events.Ended(id=3, status=Status.OK, time_s=11.0)])
        writer.close()
        await viewer.until(lambda: "900" in rows_of(viewer)[1])
