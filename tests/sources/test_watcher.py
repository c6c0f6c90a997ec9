import errno
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from importlib.util import find_spec

import pytest
from watchdog.observers.api import BaseObserver

from tuitune.formats.reader import ReadOptions
from tuitune.sources import finder
from tuitune.sources.watcher import Watcher

HEADER = "tile,time_ms\n"
CACHE = '{"tune_params_keys": ["x"], "cache": {'


class Viewer:
    """Drains only when woken, as the dashboard does."""

    def __init__(self, *paths):
        self._woken = threading.Event()
        self.watcher = Watcher(paths, ReadOptions(), self._woken.set)
        self.watcher.start()
        # The number of rows in each source, after every step.
        self.history = []

    def times_ms(self):
        return [[round(time_s * 1e3, 6) for time_s in source.table.column("time_s")] for source in self.watcher.sources]

    def sizes(self):
        return [len(source.table) for source in self.watcher.sources]

    def notices(self):
        return list(self.watcher.notices.values())

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert self._woken.wait(deadline - time.monotonic()), (self.sizes(), self.notices())
            self._woken.clear()
            if self.watcher.drain(0):
                self._woken.set()
            self.history.append(self.sizes())

    def until_times(self, *expected):
        self.until(lambda: self.times_ms() == list(expected))


@pytest.fixture
def watch():
    viewers = []

    def start(*paths):
        viewers.append(Viewer(*paths))
        viewers[-1].until(lambda: viewers[-1].watcher.scanned)
        return viewers[-1]

    yield start
    for viewer in viewers:
        viewer.watcher.stop()


def write(path, text, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode) as file:
        file.write(text)
    return path


def entries(*times_ms):
    return "".join(f'\n"{time}": {json.dumps({"x": time, "time": time})},' for time in times_ms)


@pytest.mark.parametrize("only", ["hints", "rescans"])
def test_a_result_in_a_new_subfolder_appears_and_grows(tmp_path, watch, monkeypatch, only):
    def at_the_limit(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    if only == "hints":
        monkeypatch.setattr(finder, "RESCAN_S", 1e6)
    else:
        monkeypatch.setattr(BaseObserver, "schedule", at_the_limit)
    viewer = watch(tmp_path)
    write(tmp_path / "a/b/empty at first.csv", "")
    path = write(tmp_path / "a/b/t.csv", HEADER + "1,5\n")
    viewer.until_times([5])
    table = viewer.watcher.sources[0].table
    write(path, "2,6\n", "a")
    write(tmp_path / "a/b/empty at first.csv", HEADER + "1,7\n")
    viewer.until_times([5, 6], [7])
    assert viewer.watcher.sources[0].table is table, "an append must not read the file again"
    viewer.until(lambda: table.facts.state == "running")


def test_a_line_that_counted_before_it_ended_is_replaced(tmp_path, watch):
    path = write(tmp_path / "t.csv", HEADER + "1,5")
    viewer = watch(path)
    viewer.until_times([5])
    write(path, "5\n2,6", "a")
    viewer.until_times([55, 6])
    write(path, "6\n3,7\n", "a")
    viewer.until_times([55, 66, 7])


def test_files_rewritten_edited_and_renamed_into_place(tmp_path, watch):
    path = write(tmp_path / "t.csv", HEADER + "1,5\n2,6\n")
    viewer = watch(tmp_path)
    viewer.until_times([5, 6])
    write(path, HEADER + "1,7\n2,6\n3,1\n", "r+")
    viewer.until_times([7, 6, 1])
    write(tmp_path / "t.csv.tmp", HEADER + "1,8\n").rename(path)
    viewer.until_times([8])
    assert [0] not in viewer.history[viewer.history.index([2]) :]
    write(path, CACHE + entries(3, 4))
    viewer.until_times([3, 4])
    assert not viewer.notices()


def test_a_half_written_file_keeps_the_last_good_rows(tmp_path, watch):
    whole = json.dumps({"results": [{"command": "a", "mean": 0.001}, {"command": "b", "mean": 0.002}]})
    cache, export = write(tmp_path / "a.json", CACHE + entries(1, 2, 3)), write(tmp_path / "b.json", whole)
    viewer = watch(tmp_path)
    viewer.until_times([1, 2, 3], [1, 2])
    viewer.history.clear()
    write(cache, CACHE + entries(4, 5)[:-9])
    write(export, whole[:-20])
    viewer.until(lambda: viewer.notices() and "rewritten" in viewer.watcher.sources[0].table.facts.notices)
    assert viewer.times_ms() == [[1, 2, 3], [1, 2]] and all(sizes == [3, 2] for sizes in viewer.history)
    write(cache, entries(4, 5)[-9:-1] + "}}", "a")
    write(export, whole.replace("0.002", "0.009"))
    viewer.until(lambda: viewer.times_ms() == [[4, 5], [1, 9]] and not viewer.notices())


def test_a_root_that_is_missing_then_made_deleted_and_made_again(tmp_path, watch):
    root = tmp_path / "root"
    viewer = watch(root)
    assert "Waiting" in viewer.notices()[0]
    for time_ms in (5, 6):
        write(root / "a/t.csv", f"{HEADER}1,{time_ms}\n")
        viewer.until(lambda time_ms=time_ms: viewer.times_ms() == [[time_ms]] and not viewer.notices())
        shutil.rmtree(root)
        viewer.until_times()


def test_one_unreadable_file_is_one_notice_until_it_is_mended(tmp_path, watch):
    bad = write(tmp_path / "bad.csv", "tile,time\n1,2\n")
    write(tmp_path / "good.csv", HEADER + "1,5\n")
    viewer = watch(tmp_path)
    viewer.until(lambda: viewer.times_ms() == [[5]] and list(viewer.watcher.notices) == [bad])
    write(bad, HEADER + "1,2\n")
    viewer.until(lambda: viewer.times_ms() == [[5], [2]] and not viewer.notices())


def test_a_huge_file_shows_rows_early_and_does_not_starve_a_small_one(tmp_path, watch):
    write(tmp_path / "a.json", CACHE + entries(*range(1, 100_001)))
    write(tmp_path / "b.csv", HEADER + "1,5\n")
    viewer = watch(tmp_path)
    viewer.until(lambda: sorted(viewer.sizes())[:1] == [1] and len(viewer.sizes()) == 2)
    huge = max(viewer.watcher.sources, key=lambda source: len(source.table))
    assert len(huge.table) < 100_000 and 0 < huge.progress < 1
    viewer.until(lambda: huge.progress == 1)
    assert len(huge.table) == 100_000


@pytest.mark.skipif(not shutil.which("hyperfine"), reason="needs hyperfine")
def test_a_real_hyperfine_while_it_runs(tmp_path, watch):
    viewer, gates = watch(tmp_path), tmp_path / ".git"
    write(gates / "1", "")
    (tmp_path / "new").mkdir()
    command = f"until [ -e {gates}/{{n}} ]; do sleep 0.02; done; [ {{n}} != 2 ]"
    arguments = [
        "hyperfine",
        "-i",
        "-r",
        "2",
        "-L",
        "n",
        "1,2,3",
        "--export-json",
        tmp_path / "new/h.json",
        command,
    ]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        try:
            for count in (1, 2, 3):
                viewer.until(lambda count=count: viewer.sizes() == [count])
                write(gates / str(count + 1), "")
        finally:
            write(gates / "2", ""), write(gates / "3", "")
    table = viewer.watcher.sources[0].table
    assert [(table.params_of(row)["n"], table.status_of(row)) for row in range(3)] == [
        (1, "ok"),
        (2, "run_error"),
        (3, "ok"),
    ]


KERNEL_TUNER_PYTHON = os.environ.get("KERNEL_TUNER_PYTHON") or (find_spec("kernel_tuner") and sys.executable)
TUNE = """
import kernel_tuner
source = 'extern "C" float work() { return 1.0f * n; }'
# A metric runs after each measurement, so this one holds the tuner until the test has seen the last row.
metrics = {"gate": lambda result: len(input()) if result["n"] > 1 else 0}
space = {"n": [1, 2, 3]}
kernel_tuner.tune_kernel("work", source, 1, [], space, lang="C", cache="cache.json", metrics=metrics)
"""


@pytest.mark.skipif(not KERNEL_TUNER_PYTHON, reason="needs Kernel Tuner")
def test_a_real_kernel_tuner_while_it_runs(tmp_path, watch):
    viewer = watch(tmp_path)
    (tmp_path / "new").mkdir()
    with subprocess.Popen(
        [KERNEL_TUNER_PYTHON, "-c", TUNE], cwd=tmp_path / "new", stdin=subprocess.PIPE, bufsize=0
    ) as tuner:
        viewer.until_times([1])
        assert viewer.watcher.sources[0].table.facts.state != "interrupted"
        tuner.stdin.write(b"\n")
        viewer.until_times([1, 2])
        tuner.stdin.write(b"\n" * 10)
        viewer.until_times([1, 2, 3])
        viewer.until(lambda: viewer.watcher.sources[0].table.facts.state == "finished")
    assert tuner.returncode == 0
