import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tuitune.model.errors import InputError
from tuitune.model.events import Described, Proposed, StateChanged
from tuitune.sources.opening import open_source, open_sources
from tuitune.store.journal import JournalWriter, first_line

TABLE = "tile,time_ms\n16,2\n"


def write(path, text=TABLE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def own_run(folder):
    journal = write(folder / "events.jsonl", first_line(1.0).decode())
    writer = JournalWriter(journal, journal.stat().st_size)
    writer.append([Described(name="ours", workloads=[{}]), Proposed(0, 0, {"tile": 1})])
    writer.close()
    return folder


def test_finds_runs_by_content_and_passes_over_everything_else(tmp_path):
    write(own_run(tmp_path / "ours") / "candidates/0-1/profile.csv")
    write(tmp_path / "deep/er/measurements")
    write(tmp_path / "results.json", '{"results": [{"passed": true}]}')
    write(tmp_path / "people.csv", "name,age\nAda,36\n")
    write(tmp_path / "build.log", "linking, took 12 ms\ndone, 3 ms\n")
    write(tmp_path / "events.jsonl", '{"event": "click"}\n')
    write(tmp_path / ".git/timings.csv")
    write(tmp_path / "unclear.csv", "tile,time\n1,2\n")
    os.mkfifo(tmp_path / "pipe.csv")
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    sources, notices = open_sources([tmp_path])
    assert [(source.path.name, len(source.table), source.progress) for source in sources] == [
        ("ours", 1, 1),
        ("measurements", 1, 1),
    ]
    assert len(notices) == 1 and "unclear.csv" in notices[0]
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_where_nothing_is_found_it_says_what_was_passed_over(tmp_path, monkeypatch):
    write(tmp_path / "package.json", '{"name": "app", "scripts": {"time_ms": 5}}')
    write(tmp_path / "node_modules/x/timings.csv")
    write(tmp_path / "people.csv", "name,age\nAda,36\n")
    for number in range(5):
        write(tmp_path / f"k{number}.c", "int x;")
    write(tmp_path / ("d/" * 13) / "t.csv")
    os.mkfifo(tmp_path / "events.jsonl")
    (tmp_path / "zeros.csv").symlink_to("/dev/zero")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError) as refusal:
        open_source(Path())
    assert re.fullmatch(
        r"\S+: not searched, .* limit of 12 folders deep.*\nPassed over:\n"
        r"  people.csv: a table in which no column is a time.*\n"
        r"  events.jsonl, zeros.csv: a pipe, a device.*\n"
        r"  package.json: a project's own settings\n"
        r"  k\d.c, k\d.c, k\d.c and 2 others: source code.*\n"
        r"  node_modules: a folder of packages.*",
        str(refusal.value),
    )
    assert len(open_source(Path("d")).table) == 1


@pytest.mark.parametrize("name", ["columns.npz", "runner.lock", "runner.lease"])
def test_a_pipe_among_a_run_s_own_files_does_not_hold_it_up(tmp_path, name):
    journal = own_run(tmp_path) / "events.jsonl"
    writer = JournalWriter(journal, journal.stat().st_size)
    writer.append([StateChanged("running", 1.0, runner_pid=1)])
    writer.close()
    os.mkfifo(tmp_path / name)
    assert open_source(tmp_path).table.facts.state == "interrupted"


def test_links_are_followed_but_give_no_run_twice_and_never_loop(tmp_path):
    root = tmp_path / "root"
    write(root / "a/t.csv")
    write(tmp_path / "elsewhere/u.csv")
    write(tmp_path / "above.csv")
    links = {
        "latest": "a",
        "a/up": "..",
        "top": "..",
        "self": "self",
        "t.csv": "a/t.csv",
        "gone": "x",
        "out": "../elsewhere",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(root)
    sources, notices = open_sources([root, root / "a"])
    assert ([source.path.name for source in sources], notices) == (["t.csv", "u.csv"], [])


def test_open_source_wants_exactly_one_run(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no runs or results"):
        open_source(tmp_path)
    with pytest.raises(InputError, match="No such file"):
        open_source(tmp_path / "missing")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        open_source(tmp_path / "pipe")
    with pytest.raises(InputError, match="none of the known formats"):
        open_source(write(tmp_path / "other.json", '{"a": 1}'))
    run = own_run(tmp_path / "ours")
    assert open_source(tmp_path).path == open_source(run / "events.jsonl").path == run
    write(tmp_path / "t.csv")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"holds 2 runs.*\n  ours\n  t.csv"):
        open_source(Path())


def test_our_runs_show_before_any_reader_or_watchdog_is_imported(tmp_path):
    own_run(tmp_path / "ours")
    write(tmp_path / "notes.txt", "hello")
    script = """
import pathlib, queue, sys
from tuitune.formats.reader import ReadOptions
from tuitune.sources.watcher import Watcher
wakes = queue.Queue()
watcher = Watcher([pathlib.Path(sys.argv[1])], ReadOptions(), lambda: wakes.put(list(sys.modules)))
watcher.start()
print(*wakes.get(timeout=60))
"""
    modules = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "tuitune.sources.journal_source" in modules
    assert not [name for name in modules if name.startswith(("pandas", "watchdog", "tuitune.formats.readers"))]
