"""How often `compare --fail-over 5` is right, with and without --race.

python benchmarks/gate.py simulated [--pairs N]
python benchmarks/gate.py demo [--pairs N]
"""

import argparse
import asyncio
import collections
import json
import statistics
import subprocess
import time
import types

import numpy as np
from common import TUITUNE, scratch, timed
from simulated import Device, spread_out, tune

import tuitune
from tuitune.analysis.comparison import compare
from tuitune.engine.rematch.duel import duel
from tuitune.engine.rematch.race import BUDGET_S
from tuitune.examples import copy_example
from tuitune.report.gate import Gate

PERCENT = 5
# What the simulated clock charges for a measurement.
MEASUREMENT_S = 0.1
# Half of each of 72 rows is computed twice, which is 15% of the 240.
MORE_WORK = {
    "for (int y = 0; y < HEIGHT; y += ROWS)": "for (int step = 0; step < HEIGHT + 72; step += ROWS)",
    "COLUMNS) <= WIDTH; x += COLUMNS) {": "COLUMNS) <= (step < HEIGHT ? WIDTH : WIDTH / 2); x += COLUMNS) {\n"
    "const int y = step < HEIGHT ? step : step - HEIGHT;",
}


class SimulatedSide:
    def __init__(self, device, table, first):
        self.device, self.table, self.first = device, table, first

    async def restart(self):
        pass

    async def measure(self, row):
        job = types.SimpleNamespace(params={"X": self.first + self.table.params_of(row)["X"]})
        return (await self.device.run(job)).samples_s[0]


def show(name, results):
    counts = collections.Counter(results)
    shares = (f"{counts[result]:>5} {result}" for result in ("pass", "regression", "unknown"))
    print(f"{name:52}{'  '.join(shares)}", flush=True)


async def simulated_pair(seed, factor, heavy_tails, folder):
    random = np.random.default_rng(seed)
    times = spread_out(random)
    old, new = [await tune(Device(times * each, random, heavy_tails), folder) for each in (1, factor)]
    result = compare(old, new)
    stored = Gate.of(result, PERCENT, True).result
    # One device, with one drift, holds both runs' candidates.
    device = Device(np.concatenate([times, times * factor]), random, heavy_tails)
    sides = SimulatedSide(device, old, 0), SimulatedSide(device, new, len(times))
    result.bests[0] = await duel(
        result.bests[0], sides, new.ranked_by, PERCENT, BUDGET_S, lambda: device.measurements * MEASUREMENT_S
    )
    return stored, Gate.of(result, PERCENT, True).result, result.bests[0].rounds


async def simulated(pairs, folder):
    for heavy_tails in (False, True):
        for name, factor in (("equal", 1.0), ("10% slower", 1.1)):
            outcomes = [await simulated_pair(seed, factor, heavy_tails, folder) for seed in range(pairs)]
            stored, raced, rounds = zip(*outcomes, strict=True)
            name += ", heavy tails" * heavy_tails
            show(name, stored)
            show(f"{name}, --race ({statistics.median(rounds):g} rounds)", raced)


def demo(pairs, folder):
    for name in ("equal", "slower"):
        copy_example("demo", folder / name)
    source = (kernel := folder / "slower/kernel.c").read_text()
    for old, new in MORE_WORK.items():
        assert old in source
        source = source.replace(old, new)
    kernel.write_text(source)
    for number in range(pairs):
        for name in ("equal", "slower"):
            timed([*TUITUNE, "run", folder / name, "--headless", "--out", folder / f"{name}-{number}"])
    for name, label in (("equal", "equal"), ("slower", "15% more work")):
        runs = [(folder / f"equal-{number}", folder / f"{name}-{(number + 1) % pairs}") for number in range(pairs)]
        everyone = [(old, new) for old, _ in runs for _, new in runs if old != new]
        stored = [tuitune.compare(*pair) for pair in everyone]
        show(f"{label}, all {len(everyone)} pairs", [Gate.of(each, PERCENT, True).result for each in stored])
        started, reports = time.perf_counter(), []
        for pair in runs:
            command = [*TUITUNE, "compare", *pair, "--race", "--fail-over", str(PERCENT), "--format", "json"]
            reports.append(json.loads(subprocess.run(command, capture_output=True, check=False).stdout))
        show(f"{label}, --race", [report["gate"]["result"] for report in reports])
        changes = sorted(report["bests"][0]["worse_by"] for report in reports)
        print(
            f"  raced from {changes[0]:+.1%} to {changes[-1]:+.1%}, median {statistics.median(changes):+.1%}; "
            f"{(time.perf_counter() - started) / pairs:.0f} s a race"
        )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("device", choices=["simulated", "demo"])
parser.add_argument("--pairs", type=int)
chosen = parser.parse_args()
with scratch() as scratch_folder:
    if chosen.device == "demo":
        demo(chosen.pairs or 20, scratch_folder)
    else:
        asyncio.run(simulated(chosen.pairs or 500, scratch_folder))
