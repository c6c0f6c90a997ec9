"""How often the verdict is right: the real runner with default settings, on a simulated device.

python benchmarks/finals.py [--runs N]
"""

import argparse
import asyncio
import collections
import math
import shutil

import numpy as np
from common import scratch

from tuitune.analysis.comparison import compare
from tuitune.engine import launch
from tuitune.engine.recorder import Recorder
from tuitune.engine.runner import Runner
from tuitune.model.candidate import Status
from tuitune.model.conclusions import verdicts
from tuitune.model.events import SlotInfo
from tuitune.store.clock import steady_clock
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import study_from_dict
from tuitune.study.plan import Plan
from tuitune.workers.jobs import Prepared, Result

NOISE = 0.03
DRIFT_PEAK_TO_PEAK = 0.15


class Device:
    """A pool of one slot, where a measurement is one number."""

    info = SlotInfo("simulated", "benchmark")

    def __init__(self, true_times, random, heavy_tails=False, drift=DRIFT_PEAK_TO_PEAK):
        self.true_times, self.random, self.heavy_tails, self.drift = true_times.tolist(), random, heavy_tails, drift
        self.period, self.phase = random.uniform(50, 120), random.uniform(0, 2 * math.pi)
        self.measurements = 0

    async def open(self, listener):
        listener.slot_added(self)

    async def prepare(self, recipe):
        return Prepared({})

    async def run(self, job):
        self.measurements += 1
        level = 1 + self.drift / 2 * math.sin(2 * math.pi * self.measurements / self.period + self.phase)
        noise = self.random.standard_t(2) if self.heavy_tails else self.random.normal()
        return Result(status=Status.OK, samples_s=[self.true_times[job.params["X"]] * level * math.exp(NOISE * noise)])

    async def close(self):
        pass


async def tune(device, folder):
    document = {"backend": "command", "space": {"X": list(range(len(device.true_times)))}, "command": {"benchmark": ""}}
    plan, settings = Plan(study_from_dict(document, folder)), RunSettings()
    recorder = Recorder(launch.create_run(plan, settings, folder / "run"), steady_clock())
    await Runner(recorder, settings, plan, device).run()
    recorder.close()
    shutil.rmtree(folder / "run")
    return recorder.table


def spread_out(random):
    return random.permutation([1.0, 1.05, *random.uniform(1.05, 1.6, 22)])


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
    failed = collections.Counter()
    for seed in range(pairs := runs // 5):
        random = np.random.default_rng(seed)
        times = spread_out(random)
        old, same, slower = [await tune(Device(times * factor, random, drift=0), folder) for factor in (1, 1, 1.2)]
        failed.update(same=bool(compare(old, same).regressions(10)), slower=bool(compare(old, slower).regressions(10)))
    print(f"--fail-over 10 fails {failed['same']} of {pairs} equal runs, and {failed['slower']} that are 20% slower")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=1000)
with scratch() as scratch_folder:
    asyncio.run(main(parser.parse_args().runs, scratch_folder))
