"""A slot's warm worker: started on demand, and replaced when it dies or its study changes."""

import os
import sys
from pathlib import Path

import msgspec

from tuitune.model import plugins
from tuitune.model.candidate import Lane, Status
from tuitune.model.errors import RunError
from tuitune.model.inputs import name_of
from tuitune.workers.child.capped import capped_text
from tuitune.workers.child.channel import Message
from tuitune.workers.child.tools import MAX_SUMMARY_CHARS, describe_exit, last_line
from tuitune.workers.jobs import Job, Limit, Recipe, Result
from tuitune.workers.process import Reply, TimingHook, Worker

# Of each end, in the journal. The candidate's log keeps more.
TRACE_END_CHARS = 1 << 13
# A failure's summary is picked from English diagnostics.
_READABLE_OUTPUT = {"LANGUAGE": "en", "PYTHONIOENCODING": "utf-8:backslashreplace"}
# Last words that explain a death better than the signal does.
_TELLING_WORDS = (
    "assert",
    "corrupt",
    "free()",
    "malloc",
    "smashing",
    "overflow",
    "what()",
    "fatal:",
    "error:",
)


def setup_for(recipe: Recipe, lane: Lane, device: str, cores: list[int]) -> Message:
    names = ("options", "study_dir", "harness", "rtol", "atol", "sampling", "needs_time")
    backend = plugins.registered("backends")[recipe.backend].value
    return {name: getattr(recipe, name) for name in names} | {
        "backend": backend,
        "lane": lane,
        "device": device,
        "cores": cores,
        "limits_memory": recipe.lane(lane).memory_mb is not None,
    }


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
        # How many candidates have run in the present worker.
        self.uses = 0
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
        self.uses, self._prepared_inputs = 0, set()
        self.set_paused(self._paused)
        setup = setup_for(recipe, self.lane, self.device, self.cores)
        reply = await worker.request(setup, timeout_s=lane.startup_timeout_s)
        await self._require_ok(reply, f"the {self.lane} worker cannot start")
        self._recipe, self.facts = recipe, reply.message["facts"]
        worker.dumps_stack = reply.message["dumps_stack"]
        return worker

    async def prepare_inputs(self, job: Job, directory: Path, inputs: Path) -> None:
        """Outside any candidate's timeout."""
        worker = await self.start(job.recipe)
        if inputs not in self._prepared_inputs:
            message = job_message(job, directory, inputs) | {"task": "inputs"}
            reply = await worker.request(message, timeout_s=job.recipe.benchmark.startup_timeout_s)
            await self._require_ok(reply, "the harness cannot make the inputs")
            self._prepared_inputs.add(inputs)

    async def run(
        self, job: Job, directory: Path, inputs: Path | None = None, on_timing: TimingHook | None = None
    ) -> Result:
        worker = await self.start(job.recipe)
        self.uses += 1
        reply = await worker.request(
            job_message(job, directory, inputs),
            timeout_s=job.timeout_s,
            memory_mb=job.recipe.lane(self.lane).memory_mb,
            log_path=directory / log_name(job),
            on_timing=on_timing,
        )
        if "unavailable" in reply.message:
            raise RunError(reply.message["unavailable"])
        result = _result_of(reply, self.lane)
        inside = f"{job.recipe.study_dir}/"
        result.user_files = sorted({os.path.normpath(path).removeprefix(inside) for path in result.user_files})
        result.wrote = [name_of(path, job.recipe.study_dir) for path in result.wrote]
        return result

    def set_paused(self, paused: bool) -> None:
        self._paused = paused
        if self.worker:
            self.worker.pause() if paused else self.worker.resume()

    async def close(self) -> None:
        self._recipe = None
        if self.worker:
            await self.worker.stop()

    async def _require_ok(self, reply: Reply, problem: str) -> None:
        if reply.message.get("status") == "ok":
            return
        await self.close()
        if "unavailable" in reply.message:
            raise RunError(reply.message["unavailable"])
        summary, said = _result_of(reply, self.lane).summary, last_line(reply.output)
        hint = " Raise startup_timeout_s if it needs longer." if "timed_out" in reply.message else ""
        raise RunError(f"{problem}: {summary}{f' ({said})' if said and said not in summary else ''}.{hint}")


def log_name(job: Job) -> str:
    return "compile.log" if job.task == "build" else f"{job.purpose or 'benchmark'}.log"


def job_message(job: Job, directory: Path, inputs: Path | None) -> Message:
    fields = {
        name: getattr(job, name)
        for name in ("task", "id", "params", "workload", "timeout_s", "purpose", "traced", "command", "recorded")
    }
    return fields | {"directory": str(directory), "inputs": str(inputs)}


def _result_of(reply: Reply, lane: Lane) -> Result:
    message = reply.message
    try:
        result = msgspec.convert(message, Result) if "status" in message else _result_of_death(reply, lane)
    except msgspec.ValidationError:
        result = _result_of_death(reply, lane)
    result.commands = reply.commands
    if result.status is not Status.OK:
        # Whatever is cut from the middle, the cause stays.
        output, own = (capped_text(part.strip("\n"), TRACE_END_CHARS // 2) for part in (reply.output, result.trace))
        said = any(result.summary[:60] in part for part in (output, own))
        result.trace = "\n".join(filter(str.strip, [output, "" if said else result.summary, own]))
    return result


def _result_of_death(reply: Reply, lane: Lane) -> Result:
    message, status = reply.message, Status.COMPILE_ERROR if lane == "compile" else Status.RUN_ERROR
    exit_status = message.get("crashed", message.get("died"))
    if "timed_out" in message:
        status, cause = Status.TIMEOUT, f"Timed out after {message['timed_out']:g} s"
    elif "over_memory" in message:
        cause = f"Used more memory than the limit of {message['over_memory']:g} MB (memory_mb)"
    elif isinstance(exit_status, int):
        cause = describe_exit(exit_status)
    else:
        cause = "Killed its worker" if "died" in message else "Wrote to a descriptor that is not its own"
    summary = f"{cause} {reply.phase}".strip()
    said = last_line(reply.output.partition("Fatal Python error")[0])
    if exit_status is not None and any(word in said.lower() for word in _TELLING_WORDS):
        summary = f"{summary}: {said}"[:MAX_SUMMARY_CHARS]
    limit = Limit.TIME if "timed_out" in message else Limit.MEMORY if "over_memory" in message else None
    return Result(status=status, summary=summary, trace=summary, limit=limit, unforeseen=exit_status is not None)
