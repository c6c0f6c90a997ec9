"""A slot's warm worker: started on demand, and replaced when it dies or its study changes."""

import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from tuitune.model import plugins
from tuitune.model.candidate import Lane, Purpose, Status
from tuitune.model.causes import last_line
from tuitune.model.errors import RunError
from tuitune.model.inputs import CHANGED, name_of
from tuitune.model.vote import OUTPUTS_NAME
from tuitune.workers.child.messages import Done, Order, Ready, Setup, Unavailable
from tuitune.workers.held_files import HeldFiles
from tuitune.workers.jobs import Job, Recipe, Result, Task
from tuitune.workers.left_logs import left_logs
from tuitune.workers.process import TimingHook, Worker
from tuitune.workers.replies import Reply, TimedOut, result_of
from tuitune.workers.secrets import Secrets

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
        output_tolerances=recipe.output_tolerances,
        scratch=recipe.scratch,
        sampling=recipe.sampling,
        needs_time=recipe.needs_time,
        measures=lane == "benchmark",
        device=device,
        cores=cores,
        without=recipe.without,
        has_candidate_arguments=recipe.has_candidate_arguments,
    )


def order_for(job: Job, directory: Path, inputs: Path | None, serial_core: Sequence[int] = ()) -> Order:
    return Order(
        task=job.task,
        id=job.id,
        params=job.params,
        workload=job.workload,
        recorded=job.recorded,
        directory=str(directory),
        work_dir=str(directory).removesuffix(f"/{job.folder}"),
        inputs=str(inputs or ""),
        outputs="" if job.known_outputs is None else str(directory / OUTPUTS_NAME),
        known_outputs=job.known_outputs or [],
        timeout_s=job.timeout_s,
        sampling_limit_s=job.sampling_limit_s or job.timeout_s,
        inputs_timeout_s=job.recipe.benchmark.startup_timeout_s,
        command=job.command,
        traced=job.traced,
        is_timed=job.purpose is not Purpose.RECHECK,
        rechecks=job.rechecks,
        tries_junk=job.tries_junk,
        serial_core=list(serial_core),
        # The finals must owe nothing to an earlier candidate, and a leak must not count against a later one.
        alone=job.task is not Task.MEASURE
        or job.purpose is not Purpose.ATTEMPT
        or job.recipe.benchmark.memory_mb is not None,
        known_s=job.known_s,
        leader_s=job.leader_s,
        profiler=job.profiler,
        stacks=job.stacks,
    )


def package_of(recipe: Recipe) -> tuple[str, str]:
    name = plugins.load("backends", recipe.backend).__module__.partition(".")[0]
    return name, str(sys.modules[name].__file__)


def environment_for(recipe: Recipe, lane: Lane, device: str) -> dict[str, str]:
    env = recipe.lane(lane).env
    return env | ({recipe.device_env: device} if device and recipe.device_env else {})


class Session:
    def __init__(self, lane: Lane, cores: list[int], device: str = "", variables: dict[str, str] | None = None) -> None:
        self._variables = variables or {}
        self.lane = lane
        self.cores = cores
        self.device = device
        self.worker: Worker | None = None
        self.facts: dict[str, str] = {}
        # How many jobs had run before the last one in its process, be that the worker or a fork of it.
        self.earlier_jobs = 0
        self.held = HeldFiles("")
        # The files of the inputs that the present worker has loaded, by their keys.
        self.inputs: dict[str, Path] = {}
        self._secrets = Secrets({})
        self._uses = 0
        self._paused = False
        self._recipe: Recipe | None = None

    async def start(self, recipe: Recipe) -> Worker:
        """Returns a running worker for this recipe, and starts one if needed. Raises RunError if that fails."""
        if self.worker and self.worker.alive and self._recipe == recipe:
            return self.worker
        await self.close()
        lane = recipe.lane(self.lane)
        self.held = HeldFiles(recipe.study_dir, recipe.build_files if self.lane == "compile" else recipe.measure_files)
        try:
            env = _READABLE_OUTPUT | environment_for(recipe, self.lane, self.device) | self._variables
            self.worker = worker = Worker(lane.python, env, package_of(recipe))
        except OSError as error:
            raise RunError(f"the {self.lane} worker cannot start: {error}") from error
        self._uses, self.inputs, self._secrets = 0, {}, Secrets({**os.environ, **env})
        self.set_paused(self._paused)
        setup = setup_for(recipe, self.lane, self.device, self.cores)
        reply = await worker.request(setup, timeout_s=lane.startup_timeout_s)
        self.held.take(reply.file_uses)
        if not isinstance(ready := reply.answer, Ready):
            raise await self._refusal(reply, f"the {self.lane} worker cannot start")
        self._recipe, self.facts, worker.dumps_stack = recipe, ready.facts, ready.dumps_stack
        return worker

    async def load_inputs(self, job: Job, directory: Path, key: str, path: Path) -> None:
        """Has the worker load the inputs, and first make them if needed. No candidate's timeout applies."""
        worker = await self.start(job.recipe)
        order = order_for(job, directory, path)._replace(task=Task.INPUTS, alone=True)
        reply = await worker.request(order, timeout_s=job.recipe.benchmark.startup_timeout_s)
        self.held.take(reply.file_uses)
        if not isinstance(reply.answer, Done):
            raise await self._refusal(reply, "the harness cannot make the inputs")
        self.inputs[key] = path

    async def run(
        self,
        job: Job,
        directory: Path,
        inputs: Path | None = None,
        on_timing: TimingHook | None = None,
        logged: bool = True,
        serial_core: Sequence[int] = (),
    ) -> Result:
        """For a build, the result's `read` has only the dependencies that changed after the worker had read them."""
        worker = await self.start(job.recipe)
        if job.task is Task.BUILD and self.held.changed() and (failure := await self._renew(worker, job.recipe)):
            return failure
        worker = await self.start(job.recipe)
        started_ns = time.time_ns()
        log_path = directory / log_name(job) if logged else None
        reply = await worker.request(
            order_for(job, directory, inputs, serial_core),
            timeout_s=job.timeout_s,
            memory_mb=job.recipe.lane(self.lane).memory_mb,
            log_path=log_path,
            on_timing=on_timing,
        )
        self.held.take(reply.file_uses)
        self.earlier_jobs = self._uses if job.recipe.shares_process else reply.aftermath.earlier_in_fork
        self._uses += 1
        if isinstance(reply.answer, Unavailable):
            raise RunError(self._secrets.hidden(reply.answer.reason))
        failed_status = Status.COMPILE_ERROR if job.task is Task.BUILD else Status.RUN_ERROR
        result = result_of(reply, failed_status, lambda: left_logs(directory, started_ns))
        self._secrets.hide_in(result, reply.output, log_path)
        declared, study_dir = reply.declared, job.recipe.study_dir
        result.appended = [name_of(path, study_dir) for path in declared.appended]
        result.dependencies, result.knows_dependencies = list(declared.dependencies), declared.knows_dependencies
        result.wrote = sorted({*self.held.left_behind(), *(name_of(path, study_dir) for path in declared.written)})
        self.held.disown(result.wrote)
        if job.task is Task.BUILD:
            _add_dependencies(result, self.held)
        return result

    async def _renew(self, old: Worker, recipe: Recipe) -> Result | None:
        """Replaces a worker whose files were edited. An edit that does not load fails builds, and not the run."""
        self.worker, old_held = None, self.held
        try:
            await self.start(recipe)
        except RunError as error:
            failure = Result(status=Status.COMPILE_ERROR, summary=str(error), trace=str(error))
            _add_dependencies(failure, self.held)
            # The old worker stays, so the next build tries the replacement again.
            self.worker, self.held, self._recipe = old, old_held, recipe
            self.set_paused(self._paused)
            return failure
        finally:
            if self.worker is not old:
                await old.stop()
        return None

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
            return RunError(self._secrets.hidden(reply.answer.reason))
        summary, said = result_of(reply, Status.RUN_ERROR).summary, last_line(reply.output)
        hint = " Raise startup_timeout_s if it needs longer." if isinstance(reply.answer, TimedOut) else ""
        cause = self._secrets.hidden(f"{summary} ({said})" if said and said not in summary else summary)
        return RunError(f"{problem}: {cause}.{hint}")


def _add_dependencies(built: Result, held: HeldFiles) -> None:
    built.dependencies = [*built.dependencies, *(each.path for each in held.files.values())]
    built.read = dict.fromkeys([*held.changed(), *held.in_doubt()], CHANGED)


def log_name(job: Job) -> str:
    return "compile.log" if job.task is Task.BUILD else f"{job.purpose or 'benchmark'}.log"
