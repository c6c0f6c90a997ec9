"""Running `select.finalize` as a command's build, in a worker that can be killed."""

from pathlib import Path

from msgspec.structs import replace

from tuitune.workers.jobs import Job, Result, Task
from tuitune.workers.session import Session

# Lowering a whole model can take hours, and `stop` ends it.
NO_TIMEOUT_S = 1e9


async def run_finalize(command: str, job: Job, directory: Path, cores: list[int]) -> Result:
    """`command` has had its placeholders filled in."""
    lane = replace(job.recipe.compile, python=None, memory_mb=None)
    recipe = replace(job.recipe, backend="command", options={"benchmark": ""}, compile=lane)
    directory.mkdir(parents=True, exist_ok=True)
    session = Session("compile", cores)
    try:
        shell_job = replace(job, task=Task.SHELL, recipe=recipe, timeout_s=NO_TIMEOUT_S, command=command)
        return await session.run(shell_job, directory)
    finally:
        await session.close()
