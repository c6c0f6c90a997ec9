"""The dashboard's speed and memory, in a real pseudo-terminal of 160 by 48.

python benchmarks/dashboard.py [ROWS...]
"""

import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
from common import TUITUNE, Pty, scratch

from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.store.journal import JournalWriter
from tuitune.store.run_directory import RunDirectory

SAMPLE = Path(__file__).parents[1] / "sample_runs/demo"
EMPTY_APP = """
import numpy
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("first frame")
Empty().run()
"""
# With the status and the time, 15 columns.
PARAMETERS = [f"P{number}" for number in range(10)]
METRICS = ("gflops", "watts", "registers")
FILTERS = ["P0>=4", "failed", "time<1.5ms P3=2", '"shared memory"', "!failed gflops>500", "status:ok P1<8"]
UPDATES_PER_S = 1000


def candidate(row):
    params = {name: 1 << (row // 4**place % 4) for place, name in enumerate(PARAMETERS)}
    if random.random() < 0.05:
        return params, None, f"kernel.c:9: error: needs {random.randrange(5000)} bytes of shared memory"
    return params, round(random.lognormvariate(-6, 1), 8), {name: round(random.uniform(1, 999), 2) for name in METRICS}


def ended(row):
    _, time_s, rest = candidate(row)
    if time_s is None:
        return events.Ended(id=row, status=Status.RUN_ERROR, at=1.0, error=Failure("benchmark", rest, rest))
    return events.Ended(
        id=row, status=Status.OK, at=1.0, time_s=time_s, samples_s=[time_s] * 7, metrics=rest, device="cpu1"
    )


def csv_line(row):
    params, time_s, rest = candidate(row)
    tail = ["failed", "", "", "", "", rest] if time_s is None else ["ok", time_s, *rest.values(), ""]
    return ",".join(map(str, [*params.values(), *tail])) + "\n"


def write_journal(path, rows):
    run = RunDirectory.claim(path, "")
    run.begin_journal()
    writer = JournalWriter(run.journal, run.journal.stat().st_size)
    writer.append([events.Described(name="large", parameters=PARAMETERS, workloads=[{}])])
    for row in range(rows):
        compiling, timing = (events.Started(row, lane, lane, 1.0) for lane in ("compile", "benchmark"))
        writer.append(
            [events.Proposed(row, 0, candidate(row)[0]), compiling, events.Compiled(row, 1.0), timing, ended(row)]
        )
    writer.append([events.StateChanged("finished", 1.0)])


def write_csv(path, rows):
    with path.open("w") as file:
        file.write(",".join([*PARAMETERS, "status", "time_s", *METRICS, "error"]) + "\n")
        file.writelines(map(csv_line, range(rows)))


def update_for_ever(path, rows):
    """New results for a journal's rows, and new rows for a table."""
    if path.is_dir():
        run = RunDirectory(path)
        run.lock.acquire(time.time())
        writer = JournalWriter(run.journal, run.journal.stat().st_size)
        writer.append([events.StateChanged("running", time.time(), os.getpid())])
    due = time.monotonic()
    while True:
        chosen = [random.randrange(rows) for _ in range(UPDATES_PER_S // 50)]
        if path.is_dir():
            writer.append(list(map(ended, chosen)))
        else:
            with path.open("a") as file:
                file.write("".join(map(csv_line, chosen)))
        time.sleep(max((due := due + 0.02) - time.monotonic(), 0))


def key_times(pty, count):
    """Space marks a row and moves on, which redraws the table, the pane and the header."""
    taken_s = []
    for marked in range(1, count + 1):
        pty.idle(random.uniform(0.02, 0.1))
        pressed = pty.send(" ")
        taken_s.append(pty.wait_for(f" {marked} marked") - pressed)
    pty.send("\x1b")
    pty.idle(0.3)
    return taken_s


def respond(pty, label):
    keys, sorts, filters = key_times(pty, 100), [], []
    for _ in range(8):
        pty.idle(0.1)
        pressed = pty.send("s")
        sorts.append(pty.wait_for("Sorted by") - pressed)
        pty.send("j")
    for number, text in enumerate(FILTERS):
        # All at once, and at two human speeds.
        for letter in f"/\x15{text}":
            pty.idle((0, 0.03, 0.12)[number % 3])
            pressed = pty.send(letter)
        filters.append(pty.wait_for(f" {text} ·") - pressed)
        pty.send("\r")
    pty.idle(0.2)
    pty.send("\x1b")
    pty.idle(0.5)
    figures = np.percentile(keys, 95) * 1e3, max(sorts) * 1e3, max(filters) * 1e3
    print(
        "  {:16}key {:.0f} ms (95th percentile), sort {:.0f} ms, filter {:.0f} ms (slowest)".format(label, *figures),
        flush=True,
    )


def export(pty, path):
    pty.send(f"E\r\x15{path}")
    pty.idle(0.5)
    started = pty.send("\r")
    pty.wait_for("Writing")
    keys = key_times(pty, 100)
    is_running = not path.exists()
    while not path.exists():
        pty.idle(0.2)
    print(
        f"  an export as JSON takes {time.perf_counter() - started:.0f} s, and the slowest of 100 keys "
        f"{max(keys) * 1e3:.0f} ms{'' if is_running else ' (it ended before the last key)'}"
    )
    path.unlink()


def large(path, rows):
    pty = Pty([*TUITUNE, path])
    first_s = pty.wait_for("✓ ok") - pty.started
    loading = np.percentile(key_times(pty, 20), 95) * 1e3
    # The progress line is drawn again on a resize, in case it was finished already.
    pty.child.setwinsize(48, 161)
    whole_s = pty.wait_for(f"{rows:,}/{rows:,}") - pty.started
    print(f"{rows:,} rows from {'our journal' if path.is_dir() else 'a CSV'}")
    print(f"  first rows {first_s:.2f} s, all within {whole_s:.1f} s, a key meanwhile {loading:.0f} ms")
    pty.idle(1)
    respond(pty, "at rest")
    if path.is_dir():
        export(pty, path.with_name("export.json"))
        again = Pty([*TUITUNE, path])
        print(f"  opens again in {again.wait_for(f'{rows:,}/{rows:,}') - again.started:.2f} s")
        again.close()
    updater = subprocess.Popen([sys.executable, __file__, "--update", path, str(rows)])
    try:
        pty.wait_for("running")
        respond(pty, "under updates")
    finally:
        updater.kill()
        updater.wait()
    print(f"  peak memory {pty.peak_mb():.0f} MB")
    pty.close()


def start_and_idle():
    def start_s(command, text):
        pty = Pty(command)
        taken_s = pty.wait_for(text) - pty.started
        pty.close()
        return taken_s

    pairs = [
        (start_s([*TUITUNE, SAMPLE], "✓ ok"), start_s([sys.executable, "-c", EMPTY_APP], "first frame"))
        for _ in range(9)
    ]
    ours_s, empty_s = np.median(pairs, axis=0)
    ratio = statistics.median(ours / empty for ours, empty in pairs)
    print(f"first rows of a sample run: {ours_s:.2f} s, {ratio:.2f} times an empty app's {empty_s:.2f} s")
    pty = Pty([*TUITUNE, SAMPLE])
    pty.idle(3)
    process = psutil.Process(pty.child.pid)
    before_s = sum(process.cpu_times()[:2])
    pty.idle(10)
    print(f"idle: {(sum(process.cpu_times()[:2]) - before_s) / 10:.1%} of a core", flush=True)
    pty.close()


if sys.argv[1:2] == ["--update"]:
    update_for_ever(Path(sys.argv[2]), int(sys.argv[3]))
with scratch() as folder:
    start_and_idle()
    for count in map(int, sys.argv[1:] or (100_000, 1_000_000)):
        for write, name in ((write_journal, f"run{count}"), (write_csv, f"table{count}.csv")):
            write(folder / name, count)
            large(folder / name, count)
