"""The IREE and TVM examples against their baselines, and our timer against each toolchain's own.

    python benchmarks/toolchains.py [iree] [tvm] [--rounds N]

It needs the `iree` and `tvm` extras. Each example runs unchanged. Its best binary is then timed by turns
with tuitune's timer and the toolchain's, each time in a new process on the same core.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import tuitune
from tuitune.engine.trial import try_candidate
from tuitune.examples import copy_example
from tuitune.study.plan import Plan

# The toolchains' timers report a mean. Over few calls, the median of those is comparable with ours.
CALLS = 5
REPEATS = 30
TIME_EVALUATOR = f"""
import sys, numpy, tvm
m, n, k = map(int, sys.argv[2:])
arrays = [numpy.random.rand(*shape).astype("float32") for shape in ((m, k), (k, n), (m, n))]
timer = tvm.runtime.load_module(sys.argv[1]).time_evaluator("main", tvm.cpu(), number={CALLS}, repeat={REPEATS})
print(timer(*map(tvm.runtime.tensor, arrays)).median)
"""


def output_of(command: list[str]) -> str:
    def pin() -> None:
        if sys.platform == "linux":
            os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])

    return subprocess.run(command, check=True, capture_output=True, text=True, preexec_fn=pin).stdout


def iree_benchmark_module_s(directory: Path, m: int, n: int, k: int) -> float:
    command = [
        str(Path(sys.executable).with_name("iree-benchmark-module")),
        *(f"--module={directory / 'module.vmfb'}", "--device=local-sync", "--function=matmul"),
        *(f"--input={m}x{k}xf32=1", f"--input={k}x{n}xf32=1", "--benchmark_format=json", "--time_unit=us"),
        *(f"--benchmark_repetitions={REPEATS}", f"--benchmark_min_time={CALLS}x"),
    ]
    rows = [row for row in json.loads(output_of(command))["benchmarks"] if row["run_type"] == "iteration"]
    assert {row["time_unit"] for row in rows} == {"us"}
    return statistics.median(row["real_time"] for row in rows) / 1e6


def time_evaluator_s(directory: Path, m: int, n: int, k: int) -> float:
    arguments = map(str, (directory / "kernel.so", m, n, k))
    return float(output_of([sys.executable, "-c", TIME_EVALUATOR, *arguments]))


TIMERS: dict[str, tuple[str, Callable[[Path, int, int, int], float]]] = {
    "iree": ("iree-benchmark-module", iree_benchmark_module_s),
    "tvm": ("time_evaluator", time_evaluator_s),
}


def compare(name: str, folder: Path, rounds: int) -> None:
    copy_example(name, folder)
    run = tuitune.run(folder / "study.toml", folder / "run")
    (verdict,) = run.verdicts()
    assert verdict.best is not None
    best = run.candidate(verdict.best)
    shown = subprocess.run([sys.executable, "-m", "tuitune", "show", run.path], capture_output=True, text=True)
    print(f"{name}: {shown.stdout.split(os.linesep * 2)[1]}")

    plan = Plan(tuitune.load_study(folder / "study.toml"))
    trial = try_candidate(plan, best.id, best.params, best.workload, folder / "best", print)
    timer_name, timer = TIMERS[name]
    ours_s, theirs_s = [], []
    for _ in range(rounds):
        ours_s.append(float(output_of(shlex.split(trial.foreground_command)).split()[-2]))
        theirs_s.append(timer(trial.directory, *(int(str(best.workload[key])) for key in "MNK")))
    for label, times_s in (("tuitune", ours_s), (timer_name, theirs_s)):
        low, middle, high = (1e6 * pick(times_s) for pick in (min, statistics.median, max))
        print(f"  {label:<22} {middle:7.1f} µs   (from {low:.1f} to {high:.1f}, in {rounds} processes)")
    ratios = [ours / theirs for ours, theirs in zip(ours_s, theirs_s, strict=True)]
    low, middle, high = (pick(ratios) for pick in (min, statistics.median, max))
    print(f"  {'ours / theirs':<22} {middle:7.3f}      (from {low:.3f} to {high:.3f})\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(TIMERS), metavar="iree|tvm")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = root
        for name in options.names:
            compare(name, Path(root, name), options.rounds)


if __name__ == "__main__":
    main()
