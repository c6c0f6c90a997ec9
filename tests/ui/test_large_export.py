"""A large export is written in the background."""

import threading

from tests.ui.driving import dashboard
from tuitune.report import saving


async def test_keys_are_answered_and_the_table_holds_still_meanwhile(tmp_path, monkeypatch):
    (path := tmp_path / "results.csv").write_text("tile,time_ms\n" + "".join(f"{n},{n}.5\n" for n in range(900)))
    may_write, write_export = threading.Event(), saving.write_export
    monkeypatch.setattr(saving, "write_export", lambda *given: may_write.wait(90) and write_export(*given))
    monkeypatch.chdir(tmp_path)
    async with dashboard(path) as viewer:
        await viewer.press("E", "down", "enter", "ctrl+u", *"out.csv", "enter")
        await viewer.sees("Writing 900 candidates")
        with path.open("a") as file:
            file.write("900,0.1\n")
        await viewer.press("space")
        await viewer.sees("1 marked")
        may_write.set()
        await viewer.sees("Wrote 900 candidates", "901")
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 901
