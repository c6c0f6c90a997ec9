"""Watching a folder for each candidate, with the dashboard in a real pseudo-terminal.

python benchmarks/folders.py [FOLDERS]

It runs twice: with this machine's limit on inotify watches, and as if that were 8,192, the default before Linux 5.11.
"""

import json
import random
import statistics
import sys
import time

import psutil
from common import TUITUNE, Pty, scratch

from tuitune.formats.records.inotify import LIMIT_FILE

TRIES = 9
IDLE_S = 30
# Until then, the dashboard polls at the rate for a live run.
SETTLING_S = 8
WITH_LIMIT = """
import pathlib, sys
from tuitune.formats.records import inotify
from tuitune.cli.main import main
inotify.LIMIT_FILE = pathlib.Path(sys.argv.pop(1))
main()
"""


def write_candidate(out, number, time_ms):
    folder = out / f"cand_{number}"
    folder.mkdir(parents=True, exist_ok=True)
    config = {f"P{place}": 1 << (number // 4**place % 4) for place in range(8)}
    (folder / "config.json").write_text(json.dumps(config))
    log = f"cc -O3 {' '.join(f'-D{name}={value}' for name, value in config.items())} kernel.c\n"
    if time_ms is None:
        log += f"kernel.c:9:2: error: needs {random.randrange(5000)} bytes of shared memory\n"
        result = {"status": "compile_failed"}
    else:
        result = {"status": "ok", "time_ms": time_ms, "metrics": {"gflops": 100 / time_ms, "registers": 32}}
    (folder / "compile.log").write_text(log)
    (folder / "result.json").write_text(json.dumps(result, indent=1))


def cpu_s(pty):
    return sum(psutil.Process(pty.child.pid).cpu_times()[:2])


def measure(command, out, count):
    failed = random.sample(range(count), count // 20)
    sound = sorted(set(range(count)) - set(failed))
    for number in random.sample(range(count), count):
        write_candidate(out, number, None if number in failed else round(random.uniform(2, 9), 4))
    pty = Pty([*command, out])
    print(f"  all rows are shown after {pty.wait_for(f'{len(sound):,} ok') - pty.started:.2f} s", end="")
    print(f", and {cpu_s(pty):.2f} s of CPU time")
    pty.idle(SETTLING_S)
    before = cpu_s(pty)
    pty.idle(IDLE_S)
    print(f"  idle: {(cpu_s(pty) - before) / IDLE_S:.2%} of a core, and {pty.peak_mb():.0f} MB at most")
    # Each change is the new best, whose time the header shows.
    best_us = 999
    changes = {"a new folder": range(count, count + TRIES), "a failure mended": failed, "a result rewritten": sound}
    for change, numbers in changes.items():
        delays_s = []
        for number in random.sample(numbers, TRIES):
            # Long enough for the dashboard to be polling at its slower rate.
            pty.idle(random.uniform(5.5, 6))
            write_candidate(out, number, (best_us := best_us - 1) / 1e3)
            written = time.perf_counter()
            delays_s.append(pty.wait_for(f"{best_us} µs") - written)
        print(f"  {change} shows after {statistics.median(delays_s):.2f} s, and at worst {max(delays_s):.2f} s")
    pty.close()


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with scratch() as folder:
        print(f"{count:,} folders of three files, with a limit of {int(LIMIT_FILE.read_text()):,} watches")
        measure(TUITUNE, folder / "first", count)
        (folder / "limit").write_text("8192")
        print("With a limit of 8,192 watches")
        measure([sys.executable, "-c", WITH_LIMIT, folder / "limit"], folder / "second", count)


if __name__ == "__main__":
    main()
