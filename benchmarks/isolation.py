"""One candidate's timing on an idle machine, beside busy compilers, and beside a dashboard that is watching.

python benchmarks/isolation.py [--rounds N]
"""

import argparse
import asyncio
import dataclasses
import itertools
import os
import random
import signal
import time

import numpy as np
from common import SHARED, TUITUNE, Pty, median_with_interval, scratch
from msgspec.structs import replace

from tuitune.engine.inputs.revision import recipe_for
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.host import Host
from tuitune.engine.local.pool import cores_for
from tuitune.engine.recorder import Recorder
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.store.clock import steady_clock
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.jobs import Job, Task

CONDITIONS = ("idle", "compiling, as shipped", "compiling, no isolation", "dashboard watching")
# Long enough for the compilers to be well under way, and for the dashboard to be drawing.
LEAD_S = 0.08


async def measure(folder, rounds):
    study = load_study(SHARED / "studies/speed")
    study.benchmark.warmup, study.benchmark.iterations = 3, 100
    plan = Plan(study)
    cores, recipe = cores_for(plan, RunSettings()), replace(recipe_for(plan, {}), cacheable=False)
    host = Host(folder, cores, "the isolation benchmark", lambda topic, text: None)
    compilers = [CompileSlot(host, f"c{number}") for number in range(cores.compile_jobs)]
    bench = BenchmarkSlot(host, next(iter(cores.devices)))
    params = {"ROWS": 1, "COLUMNS": 32, "UNROLL": 1}
    job = Job(
        task=Task.BUILD, recipe=recipe, id=0, params=params, workload=study.workloads[0], folder="0", timeout_s=60
    )
    await compilers[0].run(job)

    run = RunDirectory.claim(folder / "watched", "")
    run.begin_journal()
    run.lock.acquire(time.time())
    recorder = Recorder(run, steady_clock())
    recorder.record(
        events.Described(name="watched", workloads=[{}]), events.StateChanged("running", recorder.now(), os.getpid())
    )
    dashboard = Pty([*TUITUNE, run.path])
    dashboard.wait_for("running")
    dashboard.drain_in_background()
    numbers, busy = itertools.count(1), False

    async def compile_while_busy(slot):
        while busy:
            await slot.run(replace(job, params={"ROWS": 8, "COLUMNS": 64, "UNROLL": 4}, folder=str(next(numbers))))

    samples = {condition: [] for condition in CONDITIONS}
    for _ in range(rounds):
        for condition in random.sample(CONDITIONS, len(CONDITIONS)):
            host.cores = dataclasses.replace(cores, pauses=cores.pauses and "no isolation" not in condition)
            dashboard.child.kill(signal.SIGCONT if "dashboard" in condition else signal.SIGSTOP)
            busy = "compiling" in condition
            tasks = [asyncio.create_task(compile_while_busy(slot)) for slot in compilers]
            row = len(recorder.table)
            recorder.record(
                events.Proposed(row, 0, params), events.Ended(id=row, status=Status.OK, time_s=random.random())
            )
            await asyncio.sleep(LEAD_S * random.uniform(0.5, 1.5))
            samples[condition].append((await bench.run(replace(job, task=Task.MEASURE))).samples_s)
            busy = False
            await asyncio.gather(*tasks)
    await asyncio.gather(bench.close(), *(slot.close() for slot in compilers))
    dashboard.child.kill(signal.SIGKILL)
    return cores.isolation, {condition: np.array(taken) for condition, taken in samples.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=80)
    with scratch() as folder:
        isolation, samples = asyncio.run(measure(folder, parser.parse_args().rounds))
    idle = np.median(samples["idle"], axis=1)
    print(f"isolation: {isolation}; idle median {np.median(idle) * 1e6:.0f} µs")
    print(f"{'':26}{'median shift (95% interval)':32}{'over 1.5 × idle':18}mean shift")
    for condition, taken in samples.items():
        shift, low, high = median_with_interval(np.median(taken, axis=1) / idle - 1)
        slow = np.mean(taken > 1.5 * np.median(idle))
        mean_shift = taken.mean() / samples["idle"].mean() - 1
        print(f"{condition:26}{f'{shift:+.1%} ({low:+.1%} to {high:+.1%})':32}{slow:<18.1%}{mean_shift:+.1%}")


main()
