"""Running one candidate under the sanitizers, with its own binary and worker. Only the report is kept."""

import os
import tempfile
from pathlib import Path

from msgspec.structs import replace

from tuitune.engine.local.host import Host
from tuitune.model.candidate import Status
from tuitune.model.errors import RunError
from tuitune.model.sanitizers import not_run, report_on
from tuitune.workers.jobs import Job, Result, Task
from tuitune.workers.session import Session, log_name


async def sanitize(job: Job, host: Host, compiler: Session) -> Result:
    """The report is the result's trace, and a log in the attempt's folder."""
    with tempfile.TemporaryDirectory(prefix=".sanitized-", dir=host.work_dir, ignore_cleanup_errors=True) as scratch:
        (directory := Path(scratch, job.folder)).mkdir(parents=True)
        built = await compiler.run(job, directory, logged=False)
        if built.status is not Status.OK:
            report = not_run(built.summary)
        else:
            try:
                report = await _run(job, host, directory, built.variables)
            except RunError as error:
                report = not_run(str(error))
    (host.work_dir / job.folder / log_name(job)).write_text(f"{report}\n", errors="replace")
    return Result(status=Status.OK, trace=report)


async def _run(job: Job, host: Host, directory: Path, variables: dict[str, str]) -> str:
    # The sanitizer's own memory must not count against the study's limit.
    recipe = replace(job.recipe, benchmark=replace(job.recipe.benchmark, memory_mb=None))
    job = replace(job, task=Task.MEASURE, recipe=recipe, timeout_s=2 * (job.sampling_limit_s or 0), rechecks=True)
    session = Session("benchmark", host.cores.compile_cores, variables=variables)
    # A worker that measures cannot be paused as a compiler is.
    async with host.without_pauses():
        try:
            ran = await session.run(job, directory, await host.inputs.load(job, directory, session))
        finally:
            await session.close()
    log = directory / log_name(job)
    output = log.read_text(errors="replace") if log.exists() else ""
    study_dir = os.path.realpath(recipe.study_dir)

    def is_own(path: str) -> bool:
        """The C library's sources have relative paths too."""
        return not path.startswith("/") and os.path.isfile(Path(study_dir, path))  # noqa: PTH113

    return report_on(output, study_dir, is_own, "" if ran.status is Status.OK else ran.summary)
