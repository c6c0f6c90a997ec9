"""`model` against `random` on a real C kernel, at equal budgets.

A search's own best time flatters it, being the least of many noisy ones. So each search's choice is
measured again at the end, all in the same rounds, and the table has the median of those times.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tuitune.engine.trial import try_candidate
from tuitune.study.document import load_study
from tuitune.study.plan import Plan

STUDY = Path(__file__).parent / "search_kernel" / "study.toml"
STRATEGIES = ("model", "random")
ROUNDS = 3


def tuitune(*arguments: object) -> str:
    command = [sys.executable, "-m", "tuitune", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def choice_of(strategy: str, seed: int, budget: int, folder: Path) -> dict:
    out = folder / f"{strategy}-{seed}"
    tuitune("run", STUDY, "--strategy", strategy, "--seed", seed, "--budget", budget, "--out", out)
    run = json.loads(tuitune("export", out))
    return run["candidates"][run["verdicts"][0]["best"]]["params"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=7)
    parser.add_argument("--budget", type=int, default=60)
    arguments = parser.parse_args()
    plan, seeds = Plan(load_study(STUDY)), range(arguments.seeds)
    print(f"{plan.spaces[0].size.points:,} points, a budget of {arguments.budget}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        choices = {
            (strategy, seed): choice_of(strategy, seed, arguments.budget, Path(folder))
            for seed in seeds
            for strategy in STRATEGIES
        }
        times_s = {search: [] for search in choices}
        for _ in range(ROUNDS):
            for search, params in choices.items():
                trial = try_candidate(plan, 0, params, plan.study.workloads[0], Path(tempfile.mkdtemp(dir=folder)))
                times_s[search].append(statistics.median(trial.measured.samples_s))
    print(f"{'µs':8}", *(f"{f'seed {seed}':>8}" for seed in seeds), f"{'geomean':>8}")
    for strategy in STRATEGIES:
        times_us = [1e6 * statistics.median(times_s[strategy, seed]) for seed in seeds]
        print(f"{strategy:8}", *(f"{each:8.1f}" for each in [*times_us, statistics.geometric_mean(times_us)]))


if __name__ == "__main__":
    main()
