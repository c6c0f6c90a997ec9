"""Makes the manual's pictures again, from the real dashboard on a real run of the demo: `make samples`."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tuitune.cli.dashboard import EngineController
from tuitune.formats.reader import ReadOptions
from tuitune.sources.watched_runs import WatchedRuns
from tuitune.ui.app import Dashboard

PICTURES = Path(__file__).resolve().with_name("pictures")


async def take() -> None:
    app = Dashboard(WatchedRuns([Path("demo")], ReadOptions()), EngineController())
    async with app.run_test(size=(110, 32)) as pilot:

        def save(name: str) -> None:
            # With no web font, the picture fetches nothing.
            picture = re.sub(
                r"@font-face \{.*?\}", "", app.export_screenshot(title="tuitune", simplify=True), flags=re.S
            )
            (PICTURES / f"{name}.svg").write_text(picture)

        while not (
            app.selection and app.selection.table.counts()["ok"] >= 12 and app.selection.table.counts()["wrong"]
        ):
            await pilot.pause(0.05)
        save("table")
        while app.selection.table.facts.is_live:
            await pilot.pause(0.2)
        for name, key, size in (("failures", "2", (110, 24)), ("verdict", "3", (110, 32)), ("insight", "4", (150, 44))):
            await pilot.resize_terminal(*size)
            await pilot.press(key)
            await pilot.pause(1.5)
            save(name)
        await pilot.resize_terminal(110, 40)
        await pilot.press("1", "g", "c")
        while "hot&#160;loops" not in app.export_screenshot() or app.selection.table.facts.notices.get("profiling"):
            await pilot.pause(0.2)
        save("compare")


PICTURES.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    os.environ |= dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"), scratch)
    subprocess.run([sys.executable, "-m", "tuitune", "demo", "--detach", "--out", "demo"], check=True)
    asyncio.run(take())
