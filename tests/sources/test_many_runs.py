"""Among many runs, the quiet ones are polled seldom, and a change to one still shows at once."""

from tests.support import wait_until
from tuitune.formats.reader import ReadOptions
from tuitune.sources import watcher
from tuitune.sources.watched_runs import WatchedRuns


def test_a_quiet_run_is_woken_by_its_files_date(tmp_path, monkeypatch):
    for number in range(watcher.MANY_SOURCES + 10):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/results.csv").write_text("tile,time_ms\n1,1.5\n2,2.5\n")
    # No poll is ever due, so only the glance can see the change.
    monkeypatch.setattr(watcher.Watcher, "_next_poll", lambda self, followed: float("inf"))
    runs = WatchedRuns([tmp_path], ReadOptions())

    def rows():
        runs.drain()
        return sum(source.table.size for source in runs.sources)

    try:
        wait_until(lambda: rows() == 2 * (watcher.MANY_SOURCES + 10))
        let_go = runs.hold_still()
        with (tmp_path / "7/results.csv").open("a") as file:
            file.write("3,0.5\n")
        wait_until(lambda: not runs._watchers[0]._queue.empty())
        assert rows() == 2 * (watcher.MANY_SOURCES + 10), "an export is reading the tables"
        let_go()
        wait_until(lambda: rows() == 2 * (watcher.MANY_SOURCES + 10) + 1)
    finally:
        runs.stop()
