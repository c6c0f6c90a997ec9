"""A study's slots with their real workers and no engine, so that a test can edit files between two jobs."""

import asyncio
import contextlib
import itertools

from msgspec.structs import replace

from tests.support import wait_until
from tuitune.engine.inputs.revision import recipe_for
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.host import Host
from tuitune.engine.local.pool import cores_for
from tuitune.store.hashing import hash_file
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.jobs import Job, Task


class Slots:
    def __init__(self, project, runner):
        plan = Plan(load_study(project.study))
        self.recipe = recipe_for(plan, {})
        self._folder, self._runner = project.folder, runner
        self._host = Host(project.out / "candidates", cores_for(plan, RunSettings()), "a test", lambda *_: None)
        self._compiler = CompileSlot(self._host, "c1")
        self.benches = [BenchmarkSlot(self._host, next(iter(self._host.cores.devices))) for _ in range(2)]
        self._numbers = itertools.count()

    def build(self, case, folder=None):
        return self._runner.run(self._compiler.run(self._job(Task.BUILD, case, folder or next(self._numbers), 60)))

    def measure(self, case, bench=0, timeout_s=60):
        folder = f"case-{case}"
        if self.recipe.builds:
            assert self.build(case, folder).status == "ok"
        return self._runner.run(self.benches[bench].run(self._job(Task.MEASURE, case, folder, timeout_s)))

    def cancel_measuring(self, case, when):
        async def cancel():
            job = asyncio.create_task(self.benches[0].run(self._job(Task.MEASURE, case, f"case-{case}", 60)))
            await asyncio.to_thread(wait_until, when)
            job.cancel()
            await asyncio.wait([job])
            assert job.cancelled()

        self._runner.run(cancel())

    def reload(self):
        self.recipe = replace(self.recipe, revision=self.recipe.revision + 1)

    def digests(self, *names):
        return {name: hash_file(self._folder / name) for name in names}

    def close(self):
        for slot in (self._compiler, *self.benches):
            self._runner.run(slot.close())

    def _job(self, task, case, folder, timeout_s):
        where = {"id": case, "params": {"CASE": case}, "workload": {}, "folder": str(folder)}
        return Job(task=task, recipe=self.recipe, timeout_s=timeout_s, **where)


@contextlib.contextmanager
def slots_of(project):
    with asyncio.Runner() as runner, contextlib.closing(Slots(project, runner)) as slots:
        yield slots


def python_study(project, kernel, harness, options='function = "kernel"', cases=2, extra=""):
    project.write("kernel.py", kernel)
    project.write("harness.py", harness)
    project.write(
        "study.toml",
        f'backend = "python"\nharness = "harness.py"\n[space]\nCASE = {list(range(cases))}\n'
        f'[python]\nsource = "kernel.py"\n{options}\n[benchmark]\nwarmup = 0\niterations = 1\n{extra}',
    )
