"""Building and measuring one candidate outside any run, for `check` and `repro`."""

import asyncio
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from tuitune.engine.inputs.revision import recipe_for
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.host import Host
from tuitune.engine.local.pool import cores_for
from tuitune.model.candidate import Params, Purpose, Status, Workload
from tuitune.model.notices import NoticeKind, Topic
from tuitune.store.files import PRIVATE_FILE, write_whole
from tuitune.store.run_directory import RunSettings
from tuitune.study.plan import Plan
from tuitune.workers.child.messages import encode
from tuitune.workers.jobs import Job, Result, Task
from tuitune.workers.process import worker_command
from tuitune.workers.session import environment_for, order_for, package_of, setup_for


@dataclass
class Trial:
    directory: Path
    params: Params
    workload: Workload
    built: Result = field(default_factory=lambda: Result(status=Status.OK))
    measured: Result | None = None
    build_s: float = 0.0
    measure_s: float = 0.0
    compile_jobs: int = 1
    devices: int = 1
    # `foreground_command` runs the built candidate with no supervisor. `environment` is the prefix that sets its
    # environment variables.
    environment: str = ""
    foreground_command: str = ""


def try_candidate(
    plan: Plan,
    row: int,
    params: Params,
    workload: Workload,
    work_dir: Path,
    on_wait: Callable[[str], None],
    timeout_s: float | None = None,
    measures: bool = True,
) -> Trial:
    """Builds the candidate without the cache, and measures it.

    `on_wait` gets a message if the device is in use. Raises RunError if a worker cannot start.
    """
    recipe = replace(recipe_for(plan, {}), cacheable=False)
    study = plan.study
    job = Job(task=Task.BUILD, recipe=recipe, id=row, params=params, workload=workload, folder=str(row), timeout_s=0)
    job = replace(job, recorded=plan.recorded(workload, params))
    build = replace(job, timeout_s=timeout_s or study.compile.timeout_s)
    measure = replace(job, task=Task.MEASURE, timeout_s=timeout_s or study.benchmark.timeout_s, purpose=Purpose.FINALS)
    return asyncio.run(_try(plan, build, replace(measure, rechecks=True) if measures else None, work_dir, on_wait))


async def _try(plan: Plan, build: Job, measure: Job | None, work_dir: Path, on_wait: Callable[[str], None]) -> Trial:
    told = {""}

    def tell(topic: Topic, text: str) -> None:
        if topic.kind is NoticeKind.WAITING and text not in told:
            told.add(text)
            on_wait(text)

    cores, recipe = cores_for(plan, RunSettings()), build.recipe
    host = Host(work_dir, cores, f"a single candidate of {plan.name} (pid {os.getpid()})", tell)
    device = next(iter(cores.devices))
    compiler, bench = CompileSlot(host, "c1"), BenchmarkSlot(host, device)
    trial = Trial(
        work_dir / build.folder,
        build.params,
        build.workload,
        compile_jobs=plan.study.compile.jobs or cores.compile_jobs,
    )
    trial.devices = len(cores.devices)
    try:
        if recipe.builds:
            await compiler.prepare(recipe)
            started = time.monotonic()
            trial.built = await compiler.run(build)
            trial.build_s = time.monotonic() - started
        if measure and trial.built.status is Status.OK:
            await bench.prepare(recipe)
            started = time.monotonic()
            trial.measured = await bench.run(measure)
            trial.measure_s = time.monotonic() - started
            if (crash := trial.measured.crash) and crash.needs_locating and recipe.builds:
                trial.measured.add_lines(
                    await compiler.run(replace(build, task=Task.LOCATE, stacks=[*crash.caught.stacks]))
                )
            job_file = work_dir / "job.json"
            device = bench.device_for(recipe)
            setup = setup_for(recipe, "benchmark", device, [])
            job_file.write_bytes(encode(setup) + encode(order_for(measure, trial.directory, None)))
            trial.environment = _launcher(environment_for(recipe, "benchmark", device), work_dir / "with-env.sh")
            command = [*worker_command(recipe.benchmark.python, package_of(recipe)), str(job_file)]
            trial.foreground_command = shlex.join(command)
    finally:
        await asyncio.gather(compiler.close(), bench.close())
        host.clean()
    return trial


def _launcher(variables: dict[str, str], script: Path) -> str:
    """Returns a command prefix that sets the variables.

    Their values go into a private script, since the command is printed and may be pasted anywhere.
    """
    if not variables:
        return ""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    write_whole(script, os.fsencode(f'{exports}exec "$@"\n'), permissions=PRIVATE_FILE)
    return shlex.join(["sh", str(script)])
