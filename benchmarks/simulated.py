"""The real runner, with default settings, on a simulated device."""

import math
import shutil

from tuitune.engine import launch
from tuitune.engine.recorder import Recorder
from tuitune.engine.runner import Runner
from tuitune.engine.sweep.scope import Scope
from tuitune.model.candidate import Status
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
        time_s = self.true_times[job.params["X"]] * level * math.exp(NOISE * noise)
        return Result(status=Status.OK, samples_s=[time_s], reported_time=True)

    async def close(self):
        pass


async def tune(device, folder):
    document = {"backend": "command", "space": {"X": list(range(len(device.true_times)))}, "command": {"benchmark": ""}}
    plan, settings = Plan(study_from_dict(document, folder)), RunSettings()
    recorder = Recorder(launch.create_run(plan, settings, folder / "run"), steady_clock())
    await Runner(recorder, settings, plan, device, Scope.EVERYTHING).run()
    recorder.close()
    shutil.rmtree(folder / "run")
    return recorder.table


def spread_out(random):
    return random.permutation([1.0, 1.05, *random.uniform(1.05, 1.6, 22)])
