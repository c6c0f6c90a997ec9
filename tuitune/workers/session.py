"""A slot's warm worker: started on demand, and replaced when it dies or its study changes."""

import sys
from pathlib import Path

from tuitune.model import plugins
from tuitune.model.candidate import Lane, Purpose, Status
from tuitune.model.errors import RunError
from tuitune.model.inputs import name_of
from tuitune.workers.child.messages import Done, Order, Ready, Setup, Unavailable
from tuitune.workers.child.tools import last_line
from tuitune.workers.jobs import Job, Recipe, Result, Task
from tuitune.workers.process import TimingHook, Worker
from tuitune.workers.replies import Reply, TimedOut, result_of

# A failure's summary is picked from English diagnostics.
_READABLE_OUTPUT = {"LANGUAGE": "en", "PYTHONIOENCODING": "utf-8:backslashreplace"}


def setup_for(recipe: Recipe, lane: Lane, device: str, cores: list[int]) -> Setup:
    return Setup(
        backend=plugins.registered("backends")[recipe.backend].value,
        options=recipe.options,
        study_dir=recipe.study_dir,
        harness=recipe.harness,
        rtol=recipe.rtol,
        atol=recipe.atol,
        sampling=recipe.sampling,
        needs_time=recipe.needs_time,
        measures=lane == "benchmark",
        device=device,
        cores=cores,
    )


def order_for(job: Job, directory: Path, inputs: Path | None) -> Order:
    return Order(
        task=job.task,
        id=job.id,
        params=job.params,
        workload=job.workload,
        recorded=job.recorded,
        directory=str(directory),
        inputs=str(inputs or ""),
        timeout_s=job.timeout_s,
        command=job.command,
        traced=job.traced,
        rechecks=job.purpose is Purpose.FINALS,
        # The finals must owe nothing to an earlier candidate, and a leak must not count against a later one.
        alone=job.task is not Task.MEASURE
        or job.purpose is not Purpose.ATTEMPT
        or job.recipe.benchmark.memory_mb is not None,
    )


def package_of(recipe: Recipe) -> tuple[str, str]:
    name = plugins.load("backends", recipe.backend).__module__.partition(".")[0]
    return name, str(sys.modules[name].__file__)


def environment_for(recipe: Recipe, lane: Lane, device: str) -> dict[str, str]:
    env = recipe.lane(lane).env
    return env | ({recipe.device_env: device} if device and recipe.device_env else {})


class Session:
    def __init__(self, lane: Lane, cores: list[int], device: str = "") -> None:
        self.lane = lane
        self.cores = cores
        self.device = device
        self.worker: Worker | None = None
        self.facts: dict[str, str] = {}
        # How many jobs had run before the last one in its process, be that the worker or a fork of it.
        self.earlier_jobs = 0
        self._uses = 0
        self._paused = False
        self._recipe: Recipe | None = None
        self._prepared_inputs: set[Path] = set()

    async def start(self, recipe: Recipe) -> Worker:
        """The running worker for this recipe. Raises RunError if there can be none."""
        if self.worker and self.worker.alive and self._recipe == recipe:
            return self.worker
        await self.close()
        lane = recipe.lane(self.lane)
        try:
            env = _READABLE_OUTPUT | environment_for(recipe, self.lane, self.device)
            self.worker = worker = Worker(lane.python, env, package_of(recipe))
        except OSError as error:
            raise RunError(f"the {self.lane} worker cannot start: {error}") from error
        self._uses, self._prepared_inputs = 0, set()
        self.set_paused(self._paused)
        setup = setup_for(recipe, self.lane, self.device, self.cores)
        reply = await worker.request(setup, timeout_s=lane.startup_timeout_s)
        if not isinstance(ready := reply.answer, Ready):
            raise await self._refusal(reply, f"the {self.lane} worker cannot start")
        self._recipe, self.facts, worker.dumps_stack = recipe, ready.facts, ready.dumps_stack
        return worker

    async def prepare_inputs(self, job: Job, directory: Path, inputs: Path) -> None:
        """Outside any candidate's timeout."""
        worker = await self.start(job.recipe)
        if inputs not in self._prepared_inputs:
            order = order_for(job, directory, inputs)._replace(task=Task.INPUTS, alone=True)
            reply = await worker.request(order, timeout_s=job.recipe.benchmark.startup_timeout_s)
            if not isinstance(reply.answer, Done):
                raise await self._refusal(reply, "the harness cannot make the inputs")
            self._prepared_inputs.add(inputs)

    async def run(
        self, job: Job, directory: Path, inputs: Path | None = None, on_timing: TimingHook | None = None
    ) -> Result:
        worker = await self.start(job.recipe)
        reply = await worker.request(
            order_for(job, directory, inputs),
            timeout_s=job.timeout_s,
            memory_mb=job.recipe.lane(self.lane).memory_mb,
            log_path=directory / log_name(job),
            on_timing=on_timing,
        )
        self.earlier_jobs = self._uses if job.recipe.shares_process else reply.aftermath.earlier_in_fork
        self._uses += 1
        if isinstance(reply.answer, Unavailable):
            raise RunError(reply.answer.reason)
        result = result_of(reply, Status.COMPILE_ERROR if job.task is Task.BUILD else Status.RUN_ERROR)
        declared, study_dir = reply.declared, job.recipe.study_dir
        result.dependencies, result.knows_dependencies = list(declared.dependencies), declared.knows_dependencies
        result.user_files = sorted({name_of(path, study_dir) for path in declared.user_files})
        result.wrote = [name_of(path, study_dir) for path in declared.written]
        return result

    def set_paused(self, paused: bool) -> None:
        self._paused = paused
        if self.worker:
            self.worker.pause() if paused else self.worker.resume()

    async def close(self) -> None:
        self._recipe = None
        if self.worker:
            await self.worker.stop()

    async def _refusal(self, reply: Reply, problem: str) -> RunError:
        await self.close()
        if isinstance(reply.answer, Unavailable):
            return RunError(reply.answer.reason)
        summary, said = result_of(reply, Status.RUN_ERROR).summary, last_line(reply.output)
        hint = " Raise startup_timeout_s if it needs longer." if isinstance(reply.answer, TimedOut) else ""
        return RunError(f"{problem}: {summary}{f' ({said})' if said and said not in summary else ''}.{hint}")


def log_name(job: Job) -> str:
    return "compile.log" if job.task is Task.BUILD else f"{job.purpose or 'benchmark'}.log"
