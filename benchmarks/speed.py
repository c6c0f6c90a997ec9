"""A whole run of the shared speed study, against the same compiles under `xargs -P`.

python benchmarks/speed.py [--pairs N] [--kernel-tuner PYTHON]
"""

import argparse
import itertools
import os
import shutil
import statistics
import tomllib
from pathlib import Path

from common import SHARED, TUITUNE, scratch, timed

STUDY = SHARED / "studies/speed"
KERNEL_TUNER = """
import sys, tomllib, numpy as np, kernel_tuner
study = tomllib.load(open(sys.argv[1] + "/study.toml", "rb"))
n = study["workloads"][0]["N"]
a, b = np.random.default_rng(0).standard_normal((2, n, n), np.float32)
flags = [*study["c"]["flags"], f"-DN={n}", "-DSELF_TIMED"]
results, _ = kernel_tuner.tune_kernel(
    "matmul", open(sys.argv[1] + "/kernel.c").read(), 1, [np.zeros_like(a), a, b], study["space"],
    lang="C", compiler_options=flags, answer=[a @ b, None, None], atol=1e-3, quiet=True,
)
assert len(results) == 144
"""


def bare_compiles(folder):
    study = tomllib.loads((STUDY / "study.toml").read_text())
    lines = [
        " ".join(
            [*(f"-D{name}={value}" for name, value in zip(study["space"], values, strict=True)), f"-o {number}.so"]
        )
        for number, values in enumerate(itertools.product(*study["space"].values()))
    ]
    compiler = ["cc", "-shared", "-fPIC", *study["c"]["flags"], f"-DN={study['workloads'][0]['N']}", STUDY / "kernel.c"]
    return timed(
        ["xargs", "-L1", f"-P{len(os.sched_getaffinity(0))}", *compiler], input="\n".join(lines).encode(), cwd=folder
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--kernel-tuner", metavar="PYTHON", help="an interpreter that has it, timed in the first pairs")
    options = parser.parse_args()
    ratios = {"empty cache": [], "warm cache": [], "Kernel Tuner": []}
    floors = []
    with scratch() as folder:
        for pair in range(options.pairs):
            shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
            # In turn before and after, so that drift favours neither.
            floor_s = bare_compiles(folder) if pair % 2 else None
            taken = {
                name: timed([*TUITUNE, "run", STUDY, "--headless", "--out", folder / f"{name}{pair}"])
                for name in ("empty cache", "warm cache")
            }
            floors.append(floor_s or bare_compiles(folder))
            if options.kernel_tuner and pair < 2:
                taken["Kernel Tuner"] = timed(
                    [Path(options.kernel_tuner).absolute(), "-c", KERNEL_TUNER, STUDY], cwd=folder
                )
            for name, taken_s in taken.items():
                ratios[name].append(taken_s / floors[-1])
    print(f"bare compiles: {statistics.median(floors):.1f} s")
    for name, values in ratios.items():
        if values:
            print(f"{name}: {statistics.median(values):.2f} times that ({', '.join(f'{each:.2f}' for each in values)})")


main()
