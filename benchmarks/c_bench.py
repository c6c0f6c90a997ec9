"""A C study's real workers with no run round them, so that a script can time one kernel by turns with another."""

import statistics

from msgspec.structs import replace

from tuitune.engine.inputs.revision import recipe_for
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.host import Host
from tuitune.engine.local.pool import cores_for
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import load_study
from tuitune.study.plan import Plan
from tuitune.workers.jobs import Job, Task

STUDY = """
backend = "c"
harness = "harness.py"
workloads = [{ N = 1 }]
space = { KIND = [0] }
c = { source = "kernel.c", function = "kernel", flags = ["-O3", "-march=native"] }
[benchmark]
"""


class CBench:
    """The source defines `kernel`, and gets `KIND` and `N`. `keys` are further lines under [benchmark]."""

    def __init__(self, runner, folder, source, harness, keys=""):
        (study := folder / "study").mkdir(parents=True)
        for name, text in (("kernel.c", source), ("harness.py", harness), ("study.toml", STUDY + keys)):
            (study / name).write_text(text)
        plan = Plan(load_study(study))
        self._runner, self._recipe = runner, recipe_for(plan, {})
        self._host = Host(folder / "work", cores_for(plan, RunSettings()), "a benchmark", lambda *_: None)
        ((device, (self.core,)),) = self._host.cores.devices.items()
        self._compiler, self._bench = CompileSlot(self._host, "c1"), BenchmarkSlot(self._host, device)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for slot in (self._compiler, self._bench):
            self._runner.run(slot.close())

    def build(self, kind, size):
        """Returns the library's path."""
        job = self._job(kind, size)
        self._run(self._compiler, replace(job, task=Task.BUILD))
        return self._host.work_dir / job.folder / self._recipe.artifact_name

    def time_s(self, kind, size):
        return statistics.median(self._run(self._bench, self._job(kind, size)).samples_s)

    def _job(self, kind, size):
        where = {"id": kind, "params": {"KIND": kind}, "workload": {"N": size}, "folder": f"{kind}-{size}"}
        return Job(task=Task.MEASURE, recipe=self._recipe, timeout_s=60, **where)

    def _run(self, slot, job):
        result = self._runner.run(slot.run(job))
        assert result.status == "ok", result.trace
        return result
