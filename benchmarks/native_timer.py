"""Our time for C kernels from 5 ns to 5 ms, against a plain C loop round the same library. Takes about 30 seconds."""

import argparse
import asyncio
import statistics
import subprocess

from c_bench import CBench
from common import median_with_interval, scratch

from tuitune.model.text import format_time

# Each has the same arguments, so that one plain loop serves them all.
KERNELS = """
float kernel(float *restrict y, const float *restrict a, const float *restrict b) {
    float sum = 0;
#if KIND == 0
    for (int i = 0; i < N; i++) sum += a[i] * b[i];
#elif KIND == 1
    float lanes[16] = {0};
    for (int i = 0; i < N; i += 16)
        for (int j = 0; j < 16; j++) lanes[j] += a[i + j] * b[i + j];
    for (int j = 0; j < 8; j++) lanes[j] += lanes[j + 8];
    for (int j = 0; j < 4; j++) lanes[j] += lanes[j + 4];
    sum = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
#elif KIND == 2
    for (int i = 0; i < N; i++) y[i] = a[i] * b[i];
#else
    for (int i = 0; i < N; i++) y[i] += a[i] * b[i];
#endif
    return sum;
}
"""
HARNESS = """
import numpy as np

def arguments(workload, rng):
    a, b = rng.random((2, workload["N"]), np.float32)
    return {"y": np.zeros(workload["N"], np.float32), "a": a.copy(), "b": b.copy()}
"""
PLAIN_LOOP = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

int main(int argc, char **argv) {
    float (*kernel)(float *, const float *, const float *) = dlsym(dlopen(argv[1], RTLD_NOW), "kernel");
    long size = atol(argv[2]), calls = 1;
    float *arrays[3];
    for (int which = 0; which < 3; which++) {
        // Staggered as tuitune's are, since the layout is not what is compared.
        arrays[which] = (float *)aligned_alloc(4096, (4 * size / 4096 + 2) * 4096) + 256 + 64 * which;
        for (long i = 0; i < size; i++) arrays[which][i] = which ? drand48() : 0;
    }
    float *y = arrays[0], *a = arrays[1], *b = arrays[2];
    double times[100], give_up_at = now() + 0.05;
    int samples = 0;
    while (samples < 5 || (samples < 100 && now() < give_up_at)) {
        double started = now();
        for (long call = 0; call < calls; call++) kernel(y, a, b);
        double taken = now() - started;
        if (taken < 100e-6 && samples < 5) calls *= 2, samples = 0;
        else times[samples++] = taken / calls;
    }
    while (samples--) printf("%g\n", times[samples]);
}
"""
NAMES = ("dot product, in order", "dot product, 16 lanes", "y = a * b", "y += a * b")
SCALAR_DOT, VECTOR_DOT = (0, 64), (1, 64)
POINTS = [VECTOR_DOT, SCALAR_DOT, (2, 128), (3, 128), (2, 2048), (3, 2048), (2, 32768), (3, 32768)]
POINTS += [(0, size) for size in (1024, 16384, 262144, 8388608)]
MAX_ERROR_SHARE, MAX_ERROR_S = 0.1, 1e-9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=11)
    turns = parser.parse_args().turns
    with scratch() as folder, asyncio.Runner() as runner, CBench(runner, folder, KERNELS, HARNESS) as bench:
        (folder / "plain.c").write_text(PLAIN_LOOP)
        subprocess.run(["cc", "-O2", "plain.c", "-o", "plain", "-ldl"], cwd=folder, check=True)
        times_s = {}
        print(f"{'Kernel':24}{'Floats':>9}{'Ours':>11}{'Plain C':>11}   Ours over plain (95% interval)")
        for kind, size in POINTS:
            command = ["taskset", "-c", str(bench.core), folder / "plain", bench.build(kind, size), str(size)]
            pairs = [
                (bench.time_s(kind, size), statistics.median(map(float, subprocess.check_output(command).split())))
                for _ in range(turns)
            ]
            times_s[kind, size] = ours_s, plain_s = [statistics.median(each) for each in zip(*pairs, strict=True)]
            ratio, low, high = median_with_interval([ours / plain for ours, plain in pairs])
            holds = abs(ratio - 1) <= max(MAX_ERROR_SHARE, MAX_ERROR_S / plain_s)
            print(
                f"{NAMES[kind]:24}{size:9}{format_time(ours_s):>11}{format_time(plain_s):>11}   "
                f"{ratio:.3f} ({low:.3f} to {high:.3f}){'' if holds else '   beyond 10% and 1 ns'}"
            )
        ours, plain = (slow / fast for slow, fast in zip(times_s[SCALAR_DOT], times_s[VECTOR_DOT], strict=True))
        print(f"\nThe speed-up of the dot product of 64 floats: {ours:.2f} by our timer, and {plain:.2f} by plain C.")


if __name__ == "__main__":
    main()
