"""How a run's costs grow: memory with the arguments, and the runner's CPU time with the workloads.

python benchmarks/growth.py memory [--gigabytes N]
python benchmarks/growth.py workloads [COUNT...]
"""

import argparse
import contextlib
import multiprocessing
import subprocess
import time

import psutil
from common import TUITUNE, scratch

import tuitune
from tuitune.engine import launch
from tuitune.store.run_directory import RunSettings
from tuitune.study.plan import Plan

KERNEL = "void twice(float *y, const float *x) { for (long i = 0; i < N; i++) y[i] = (2 + 0 * SAME) * x[i]; }"
HARNESS = """
import numpy as np
def arguments(workload, rng):
    return dict(y=np.zeros(workload["N"], np.float32), x=rng.random(workload["N"], np.float32))
def reference(arguments):
    return dict(y=2 * arguments["x"])
"""


def memory(folder, gigabytes):
    (folder / "kernel.c").write_text(KERNEL)
    (folder / "harness.py").write_text(HARNESS)
    (folder / "study.toml").write_text(
        f'backend = "c"\nharness = "harness.py"\nworkloads = [{{ N = {int(gigabytes * 1e9 / 8)} }}]\n'
        '[space]\nSAME = [0]\nLEVEL = [1, 3]\n[c]\nsource = "kernel.c"\nfunction = "twice"\nflags = ["-O${LEVEL}"]\n'
    )
    runner = psutil.Popen([*TUITUNE, "run", folder, "--headless", "--out", folder / "run"], stdout=subprocess.DEVNULL)
    peak_bytes = 0
    while runner.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [runner, *runner.children(recursive=True)]
            peak_bytes = max(peak_bytes, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.02)
    verdict = tuitune.open_run(folder / "run").verdicts()[0].kind
    print(f"{gigabytes} GB of arguments: a peak of {peak_bytes / 1e9:.2f} GB in all processes, and a {verdict}")


def runner_cpu_s(folder, count):
    """Two candidates a workload, with a baseline and finals, replayed through a real worker."""
    folder.mkdir()
    rows = "".join(f"{size},1,1.5\n{size},2,1.0\n" for size in range(count))
    (folder / "recorded.csv").write_text(f"workload.N,param.TILE,time_ms\n{rows}")
    keys = {"backend": "replay", "baseline": {"TILE": 1}, "replay": {"results": "recorded.csv"}}
    started_s = time.process_time()
    plan = Plan(tuitune.study_from_dict(keys, folder))
    table = launch.run_here(launch.create_run(plan, RunSettings(), folder / "run"), plan=plan)
    assert len(table.facts.outcomes) == count
    return time.process_time() - started_s


def workloads(folder, counts):
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        start_s = pool.apply(runner_cpu_s, (folder / "start", 1))
        for place, count in enumerate(counts):
            used_s = pool.apply(runner_cpu_s, (folder / str(place), count)) - start_s
            print(f"{count:>6,} workloads: {used_s / (2 * count - 2) * 1e3:.2f} ms of the runner's CPU a candidate")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("what", choices=["memory", "workloads"])
parser.add_argument("counts", nargs="*", type=int, default=[100, 10_000, 100])
parser.add_argument("--gigabytes", type=float, default=1)
options = parser.parse_args()
with scratch() as top:
    memory(top, options.gigabytes) if options.what == "memory" else workloads(top, options.counts)
