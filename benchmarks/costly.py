"""The time to a confirmed verdict, for kernels whose calls are costly.

python benchmarks/costly.py matmul --kernel-tuner PYTHON
python benchmarks/costly.py twenty|slow|late
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import numpy as np
from common import TUITUNE, scratch, timed

import tuitune

# Each loop order with each block. The inner loop goes along rows or down columns, which sets them far apart.
MATMUL = """
#include <string.h>
#include <time.h>
#define OVER(v) for (int v = v##0; v < v##0 + BLOCK && v < N; v++)
#define NEST(x, y, z) OVER(x) OVER(y) OVER(z) c[i * N + j] += a[i * N + k] * b[k * N + j]
#ifdef __cplusplus
#define restrict __restrict__
extern "C"
#endif
RETURNS matmul(float *restrict c, const float *restrict a, const float *restrict b) {
#ifdef SELF_TIMED
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
#endif
    memset(c, 0, sizeof(float) * N * N);
    for (int i0 = 0; i0 < N; i0 += BLOCK)
        for (int k0 = 0; k0 < N; k0 += BLOCK)
            for (int j0 = 0; j0 < N; j0 += BLOCK) {
                if (ORDER == 0) NEST(i, k, j);
                if (ORDER == 1) NEST(k, i, j);
                if (ORDER == 2) NEST(i, j, k);
                if (ORDER == 3) NEST(j, i, k);
                if (ORDER == 4) NEST(j, k, i);
                if (ORDER == 5) NEST(k, j, i);
            }
#ifdef SELF_TIMED
    clock_gettime(CLOCK_MONOTONIC, &to);
    return (to.tv_sec - from.tv_sec) * 1e3 + (to.tv_nsec - from.tv_nsec) / 1e6;
#endif
}
"""
N = 768
SPACE = {"ORDER": list(range(6)), "BLOCK": [4, 8, 16, 32, 48, 64, 128, 256, 384, 768]}
FLAGS = ["-O3", "-march=native"]
MATMUL_HARNESS = f"""
import numpy as np
def arguments(workload, rng):
    a, b = rng.standard_normal((2, {N}, {N}), np.float32)
    return dict(c=np.zeros_like(a), a=a.copy(), b=b.copy())
def reference(arguments):
    return dict(c=arguments["a"] @ arguments["b"])
"""
KERNEL_TUNER = f"""
import json, numpy as np, kernel_tuner
a, b = np.random.default_rng(0).standard_normal((2, {N}, {N}), np.float32)
results, _ = kernel_tuner.tune_kernel(
    "matmul", open("kernel.c").read(), 1, [np.zeros_like(a), a, b], {SPACE}, lang="C", quiet=True,
    compiler_options={[*FLAGS, f"-DN={N}", "-DSELF_TIMED", "-DRETURNS=float"]}, answer=[a @ b, None, None], atol=1e-2,
)
best = min(results, key=lambda result: result["time"])
print(json.dumps({{name: best[name] for name in {list(SPACE)}}}))
"""
# It sleeps, so that the sum of one call of each is known exactly.
SLEEPER = """
#include <unistd.h>
void kernel(float *y, const float *x) {
    static int calls;
    usleep(1000L * MS * (MS == LATE && !calls++ ? 100 : 1));
    for (int i = 0; i < 64; i++) y[i] = 2 * x[i];
}
"""
SLEEPER_HARNESS = """
import numpy as np
def arguments(workload, rng):
    return dict(y=np.zeros(64, np.float32), x=rng.random(64, np.float32))
def reference(arguments):
    return dict(y=2 * arguments["x"])
"""


def run(folder, kernel, function, harness, space, flags):
    folder.mkdir()
    (folder / "kernel.c").write_text(kernel)
    (folder / "harness.py").write_text(harness)
    values = "".join(f"{name} = {listed}\n" for name, listed in space.items())
    (folder / "study.toml").write_text(
        f'backend = "c"\nharness = "harness.py"\n[space]\n{values}'
        f'[c]\nsource = "kernel.c"\nfunction = "{function}"\nflags = {flags}\n'
    )
    taken_s = timed([*TUITUNE, "run", folder, "--headless", "--out", folder / "run"])
    return taken_s, tuitune.open_run(folder / "run")


def sleepers(folder, times_ms, late_ms=0):
    taken_s, ran = run(folder, SLEEPER, "kernel", SLEEPER_HARNESS, {"MS": times_ms}, ["-O1", f"-DLATE={late_ms}"])
    one_each_s = sum(times_ms) / 1000
    print(f"{taken_s:.1f} s, {taken_s / one_each_s:.2f} times one call of each: {ran.verdicts()[0].kind} {ran.best()}")


def matmul(folder, python):
    flags = [*FLAGS, f"-DN={N}", "-DRETURNS=void"]
    taken_s, ran = run(folder, MATMUL, "matmul", MATMUL_HARNESS, SPACE, flags)
    verdict, times_s = ran.verdicts()[0], ran.to_frame()["time_s"]
    top = [ran.candidate(row).params for row in (verdict.best, *verdict.tied)]
    print(f"calls of {times_s.min():.3f} to {times_s.max():.2f} s, {times_s.sum():.0f} s in all")
    print(f"tuitune: {taken_s:.0f} s, {verdict.kind} {top}")
    started = time.perf_counter()
    theirs = json.loads(subprocess.check_output([Path(python).absolute(), "-c", KERNEL_TUNER], cwd=folder))
    theirs_s = time.perf_counter() - started
    print(f"Kernel Tuner: {theirs_s:.0f} s, {theirs}, {'' if theirs in top else 'not '}among those")
    print(f"ours over theirs: {taken_s / theirs_s:.2f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("what", choices=["matmul", "twenty", "slow", "late"])
parser.add_argument("--kernel-tuner", metavar="PYTHON", help="an interpreter that has it")
options = parser.parse_args()
with scratch() as top_folder:
    if options.what == "matmul":
        matmul(top_folder / "study", options.kernel_tuner)
    elif options.what == "twenty":
        even, geometric = (spaced(10, 400, 20).round().astype(int) for spaced in (np.linspace, np.geomspace))
        shuffled = np.random.default_rng(0).permutation
        for name, times_ms in (
            ("evenly spaced, shuffled", shuffled(even)),
            ("evenly spaced, slowest first", even[::-1]),
            ("geometric, shuffled", shuffled(geometric)),
        ):
            print(name, end=": ")
            sleepers(top_folder / name, times_ms.tolist())
    elif options.what == "slow":
        sleepers(top_folder / "study", [10_000, 5000])
    else:
        sleepers(top_folder / "study", [60, 40, 20, 80], late_ms=20)
