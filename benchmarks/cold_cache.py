"""A kernel that streams 256 kB, cold and warm by turns. Takes about 10 seconds.

Two more kernels get the same arguments and never touch them. Cold, they pay for the same eviction, so their times
show how much of it is inside the timing.
"""

import argparse
import asyncio
import statistics

from c_bench import CBench
from common import median_with_interval, scratch

from tuitune.model.text import format_time

KERNELS = """
unsigned kernel(const unsigned *words) {
    unsigned sum = 0;
#if KIND == 0
    for (int i = 0; i < N; i++) sum += words[i];
#elif KIND == 1
    for (int i = 0; i < 2000; i++) sum = sum * sum + i;
#endif
    return sum;
}
"""
HARNESS = """
import numpy as np

def arguments(workload, rng):
    return {"words": rng.integers(0, 1000, workload["N"], np.uint32)}
"""
NAMES = ("Streams 256 kB", "Only computes", "Does nothing")
WORDS = 256 * 1024 // 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=21)
    turns = parser.parse_args().turns
    with (
        scratch() as folder,
        asyncio.Runner() as runner,
        CBench(runner, folder / "warm", KERNELS, HARNESS) as warm,
        CBench(runner, folder / "cold", KERNELS, HARNESS, 'cache = "cold"') as cold,
    ):
        print(f"{'Kernel':16}{'Warm':>11}{'Cold':>11}   Cold less warm, in ns (95% interval)")
        for kind, name in enumerate(NAMES):
            for bench in (warm, cold):
                bench.build(kind, WORDS)
            pairs = [(warm.time_s(kind, WORDS), cold.time_s(kind, WORDS)) for _ in range(turns)]
            warm_s, cold_s = (statistics.median(each) for each in zip(*pairs, strict=True))
            more_ns, low, high = median_with_interval([(slow - quick) * 1e9 for quick, slow in pairs])
            print(
                f"{name:16}{format_time(warm_s):>11}{format_time(cold_s):>11}   {more_ns:.0f} ({low:.0f} to {high:.0f})"
            )


if __name__ == "__main__":
    main()
