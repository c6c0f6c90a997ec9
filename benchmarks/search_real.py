"""`model` against `random` on real C kernels, at equal budgets.

A search's own best time flatters it, being the least of many noisy ones, and a machine's speed drifts
between searches. So all the choices are timed again at the end, side by side, in many short rounds of
shuffled order. The statistic is the geometric mean over the seeds of random's time over model's.
"""

import argparse
import ctypes
import json
import runpy
import subprocess
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from common import TUITUNE, scratch
from scipy import stats

from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.child.measuring.buffers import Buffers
from tuitune.workers.child.measuring.pristine import Pristine

KERNELS = Path(__file__).parent / "search_kernels"
STRATEGIES = ("model", "random")
ROUNDS = 100
# The first of a round's calls warms the caches, and the least time counts.
CALLS = 3


def tuitune(*arguments: object) -> str:
    return subprocess.run([*TUITUNE, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def chosen_library(study: Path, strategy: str, seed: int, budget: int, folder: Path) -> Path:
    out = folder / f"{study.parent.name}-{strategy}-{seed}"
    tuitune("run", study, "--strategy", strategy, "--seed", seed, "--budget", budget, "--out", out)
    best = json.loads(tuitune("export", out))["verdicts"][0]["best"]
    return next(out.glob(f"candidates/{best}-*/kernel.so"))


def side_by_side_us(plan: Plan, libraries: list[Path]) -> np.ndarray:
    rng = np.random.default_rng(0)
    make_arguments = runpy.run_path(str(plan.directory / plan.study.harness))["arguments"]
    # Laid out in memory as they are in a run.
    buffers = Buffers(Pristine.of(make_arguments(plan.study.workloads[0], rng)))
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in buffers.arguments.values()]
    calls = [partial(ctypes.CDLL(str(path))[plan.backend.options.function], *pointers) for path in libraries]
    times_s = np.empty((ROUNDS, len(calls)))
    for round_s in times_s:
        for index in rng.permutation(len(calls)):
            round_s[index] = min(timeit.repeat(calls[index], repeat=CALLS, number=1))
    return 1e6 * np.median(times_s, axis=0)


def compare(study: Path, seeds: range, budget: int, folder: Path) -> None:
    plan = Plan(load_study(study))
    print(f"{study.parent.name}: {plan.spaces[0].size.points:,} points, a budget of {budget}", flush=True)
    libraries = [chosen_library(study, strategy, seed, budget, folder) for seed in seeds for strategy in STRATEGIES]
    model_us, random_us = side_by_side_us(plan, libraries).reshape(len(seeds), -1).T
    ratios = random_us / model_us
    print(f"  {'seed':14}", *(f"{each:>8}" for each in [*seeds, "geomean"]))
    for label, row, digits in (("model, µs", model_us, 1), ("random, µs", random_us, 1), ("random / model", ratios, 3)):
        print(f"  {label:14}", *(f"{each:8.{digits}f}" for each in [*row, stats.gmean(row)]))
    low, high = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval())
    print(
        f"  model is ahead in {(ratios > 1).sum()} of {len(seeds)} seeds. "
        f"The ratio's 95% interval (paired t, on logarithms) is {low:.3f} to {high:.3f}.",
        flush=True,
    )


def main() -> None:
    names = [study.parent.name for study in sorted(KERNELS.glob("*/study.toml"))]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", action="append", choices=names, help="default: all")
    parser.add_argument("--seeds", type=int, default=7)
    parser.add_argument("--budget", type=int, default=60)
    arguments = parser.parse_args()
    with scratch() as folder:
        for name in arguments.kernel or names:
            compare(KERNELS / name / "study.toml", range(arguments.seeds), arguments.budget, folder)


if __name__ == "__main__":
    main()
