"""How fast other tools' results reach a table through the watcher, and in how much memory.

    python benchmarks/readers.py [CASE...]

Each case runs in a fresh process. The main thread drains the watcher as the dashboard does, and "stall" is
the longest that it went without a turn. The public cases need ../shared.
"""

import gzip
import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from tuitune.formats.reader import ReadOptions
from tuitune.sources.watcher import Watcher

SHARED = Path(__file__).parents[2] / "shared"
HEADER = "tile,time_ms\n"
DRAIN_S = 0.005
IDLE_S = 10
TRIALS = 10


class Viewer:
    def __init__(self, path: Path) -> None:
        self.woken = threading.Event()
        self.watcher = Watcher([path], ReadOptions(), self.woken.set)
        self.stall_s = 0.0
        self.started = time.perf_counter()
        self.watcher.start()

    def rows(self) -> int:
        return sum(len(source.table) for source in self.watcher.sources)

    def is_done(self) -> bool:
        sources = self.watcher.sources
        return self.watcher.scanned and bool(sources) and all(source.progress == 1 for source in sources)

    def until(self, condition: Callable[[], object]) -> float:
        """Returns the time since the start."""
        while not condition():
            before = time.perf_counter()
            self.woken.wait(0.001)
            self.woken.clear()
            if self.watcher.drain(DRAIN_S):
                self.woken.set()
            self.stall_s = max(self.stall_s, time.perf_counter() - before)
            if before - self.started > 300:
                sys.exit(f"gave up: {self.watcher.notices}")
        return time.perf_counter() - self.started


def peak_mb() -> float:
    # On Linux, getrusage would count the parent's peak too.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure_opening(path: Path) -> str:
    viewer = Viewer(path)
    first_s, all_s = viewer.until(viewer.rows), viewer.until(viewer.is_done)
    return (
        f"{viewer.rows():>9,} rows   first {first_s:5.2f} s   all {all_s:5.2f} s   "
        f"stall {viewer.stall_s * 1e3:3.0f} ms   peak {peak_mb():3.0f} MB"
    )


def measure_refusal(path: Path) -> str:
    viewer = Viewer(path)
    refused_s = viewer.until(lambda: any("limit" in notice for notice in viewer.watcher.notices.values()))
    return f"refused after {refused_s:.2f} s   peak {peak_mb():3.0f} MB"


def measure_live(folder: Path) -> str:
    viewer = Viewer(folder)
    viewer.until(lambda: viewer.watcher.scanned)

    def delay_s(path: Path, text: str, quiet_s: float) -> float:
        time.sleep(quiet_s * random.uniform(1, 1.2))
        rows, before_s = viewer.rows(), viewer.until(lambda: True)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            file.write(text)
        return viewer.until(lambda: viewer.rows() > rows) - before_s

    delays = {
        "new folder": [delay_s(folder / f"{n}/a/t.csv", HEADER + "1,2\n", 0.3) for n in range(TRIALS)],
        "append": [delay_s(folder / "9/a/t.csv", "1,2\n", 0.3) for _ in range(TRIALS)],
        "append after quiet": [delay_s(folder / f"{n}/a/t.csv", "1,2\n", 0.7) for n in range(TRIALS - 1)],
    }
    figures = [f"{name} {statistics.median(found):.2f} s (worst {max(found):.2f})" for name, found in delays.items()]
    return "   ".join(figures)


def measure_idle(folder: Path) -> str:
    viewer = Viewer(folder)
    viewer.until(viewer.is_done)
    time.sleep(6)
    before_s = time.process_time()
    time.sleep(IDLE_S)
    share = (time.process_time() - before_s) / IDLE_S
    return f"{len(viewer.watcher.sources)} runs   {share:.2%} of a core"


def make_table(folder: Path) -> None:
    rng = random.Random(0)
    points = [",".join(str(1 << rng.randrange(8)) for _ in range(10)) for _ in range(50_000)]
    with (folder / "sweep.csv").open("w") as file:
        file.write(",".join(f"p{n}" for n in range(10)) + ",time_ms,gflops,energy_j,status,error\n")
        for row in range(1_000_000):
            time_ms = rng.lognormvariate(0, 0.5)
            result = f"{time_ms:.6f},{100 / time_ms:.3f},{time_ms * 0.3:.5f},ok,"
            file.write(f"{rng.choice(points)},{result if row % 20 else f',,,compile_error,spills {row % 999}'}\n")


def make_metaschedule(folder: Path) -> None:
    name = "database_tuning_record.json"
    with (
        gzip.open(SHARED / f"results/metaschedule/resnet34_a100/{name}.gz") as packed,
        (folder / name).open("wb") as file,
    ):
        shutil.copyfileobj(packed, file)


def make_kernel_tuner(folder: Path) -> None:
    shutil.copy(SHARED / "spaces/gemm-RTX_3090.json.gz", folder)


def make_build_tree(folder: Path) -> None:
    for number in range(100_000):
        (folder / f"build{number}").mkdir()
    (folder / "t.csv").write_text(HEADER + "1,2\n")


def make_bomb(folder: Path) -> None:
    start = json.dumps({"tune_params_keys": [], "cache": {}})[:-2].encode()
    (folder / "cache.json.gz").write_bytes(gzip.compress(start) + gzip.compress(b" " * 2**20) * 20_000)


def make_runs(folder: Path) -> None:
    for number in range(20):
        (folder / str(number)).mkdir()
        (folder / f"{number}/t.csv").write_text(HEADER + "1,2\n")


CASES: dict[str, tuple[Callable[[Path], None], Callable[[Path], str]]] = {
    "csv": (make_table, measure_opening),
    "metaschedule": (make_metaschedule, measure_opening),
    "kernel-tuner": (make_kernel_tuner, measure_opening),
    "build-tree": (make_build_tree, measure_opening),
    "gzip-bomb": (make_bomb, measure_refusal),
    "live": (lambda _: None, measure_live),
    "idle": (make_runs, measure_idle),
}


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--measure"]:
        print(f"{arguments[1]:<13}{CASES[arguments[1]][1](Path(arguments[2]))}")
        return
    for name in arguments or CASES:
        with tempfile.TemporaryDirectory() as folder:
            try:
                CASES[name][0](Path(folder))
            except FileNotFoundError as error:
                print(f"{name:<13}skipped: needs {error.filename}", flush=True)
                continue
            subprocess.run([sys.executable, __file__, "--measure", name, folder], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
