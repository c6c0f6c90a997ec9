"""How often the verdict is right: the real runner with default settings, on a simulated device.

python benchmarks/finals.py [--runs N]
"""

import argparse
import asyncio
import collections

import numpy as np
from common import scratch
from simulated import Device, spread_out, tune

from tuitune.model.conclusions import verdicts


def close_behind(random):
    return random.permutation([1.0] + [1.05] * 23)


CASES = {
    "best 5% ahead, the rest up to 60% behind": (spread_out, False),
    "best 5% ahead of all 23": (close_behind, False),
    "the first, with heavy tails (t, 2 d.f.)": (spread_out, True),
    "the second, with heavy tails": (close_behind, True),
    "24 equal": (lambda random: np.ones(24), False),
    "2 equal": (lambda random: np.ones(2), False),
}


async def main(runs, folder):
    print(f"{'':42}{'one pass':>9}{'finals':>8}{'winner':>8}{'false':>7}{'measurements':>14}")
    for name, (make_times, heavy_tails) in CASES.items():
        counts = collections.Counter()
        for seed in range(runs):
            random = np.random.default_rng(seed)
            device = Device(times := make_times(random), random, heavy_tails)
            table = await tune(device, folder)
            (verdict,) = verdicts(table)
            is_true_best = times == times.min() if np.ptp(times) else np.zeros(len(times), bool)
            counts.update(
                one_pass=int(is_true_best[np.argmin(table.objective())]),
                finals=int(is_true_best[verdict.best]),
                winner=int(verdict.kind == "winner"),
                false=int(verdict.kind == "winner" and not is_true_best[verdict.best]),
                cost=device.measurements - len(times),
            )
        shares = [counts[key] / runs for key in ("one_pass", "finals", "winner", "false")]
        print("{:42}{:>9.1%}{:>8.1%}{:>8.1%}{:>7.1%}{:>14.0f}".format(name, *shares, counts["cost"] / runs), flush=True)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=1000)
with scratch() as scratch_folder:
    asyncio.run(main(parser.parse_args().runs, scratch_folder))
