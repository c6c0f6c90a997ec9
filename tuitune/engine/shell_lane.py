"""Running the user's re-run commands like benchmarks: one at a time, supervised by keepers, and holding the devices."""

import asyncio
import collections
import contextlib
import os
import shlex
import threading
import time
from pathlib import Path

from tuitune.engine.local.cores import usable_cores
from tuitune.model.candidate import Status
from tuitune.reruns.shell_job import JobState, ShellJob
from tuitune.store.device_lock import LOCK_DIR_VARIABLE, DeviceLock, Holder, known_parts
from tuitune.workers.jobs import Job, LaneRecipe, Limit, Recipe, Result, Task
from tuitune.workers.session import Session

STARTUP_TIMEOUT_S = 300.0


class LocalShellLane:
    """It runs in its own thread, so that commands continue while the dashboard is suspended for a pager."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # An ordered set.
        self._queued: collections.OrderedDict[ShellJob, None] = collections.OrderedDict()
        self._current: tuple[ShellJob, asyncio.Task[Result]] | None = None
        self._wanted = asyncio.Event()
        self._is_closing = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._serve, name="tuitune shell lane", daemon=True)
        self._thread.start()

    # The caller's thread

    def submit(self, jobs: list[ShellJob]) -> None:
        self._loop.call_soon_threadsafe(self._enqueue, jobs)

    def cancel(self, jobs: list[ShellJob]) -> None:
        self._loop.call_soon_threadsafe(self._cancel, jobs)

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._close)
            self._thread.join()

    # The lane's thread

    def _serve(self) -> None:
        with contextlib.closing(self._loop):
            self._loop.run_until_complete(self._run_all())

    def _enqueue(self, jobs: list[ShellJob]) -> None:
        self._queued |= dict.fromkeys(jobs)
        self._wanted.set()

    def _cancel(self, jobs: list[ShellJob]) -> None:
        for job in jobs:
            if job in self._queued:
                del self._queued[job]
                job.end(JobState.CANCELLED)
            # A second cancellation would interrupt the task's clean-up.
            elif self._current and job is self._current[0] and not self._current[1].cancelling():
                self._current[1].cancel()

    def _close(self) -> None:
        self._is_closing = True
        self._cancel([*self._queued, *([self._current[0]] if self._current else [])])
        self._wanted.set()

    async def _run_all(self) -> None:
        while not self._is_closing:
            await self._wanted.wait()
            self._wanted.clear()
            while self._queued:
                job, _ = self._queued.popitem(last=False)
                self._current = job, asyncio.create_task(self._run(job))
                job.end(*await _ending_of(self._current[1]))

    async def _run(self, job: ShellJob) -> Result:
        def take_output(data: bytes) -> None:
            job.output.add(data)
            if job.on_output:
                job.on_output(data)

        def say_waiting(holder: Holder) -> None:
            job.waits_for = (holder.name or "another run") + ", which is suspended" * holder.is_suspended

        # We cannot tell which cores or devices the command will use, so it locks all of them.
        parts = known_parts() | {f"cpu{core}" for core in usable_cores()}
        lock = DeviceLock(list(parts), f"a re-run command in {self._folder} (pid {os.getpid()})")
        session, work = Session("compile", []), _job_for(job, self._folder)
        try:
            worker = await session.start(work.recipe)
            worker.on_output = take_output
            async with lock.held(say_waiting):
                job.started_at, job.waits_for, job.state = time.monotonic(), "", JobState.RUNNING
                try:
                    return await session.run(work, self._folder, logged=False)
                finally:
                    # Kill any processes that the command left behind before the devices are released.
                    await _to_the_end(session)
        finally:
            lock.close()
            await _to_the_end(session)


async def _to_the_end(session: Session) -> None:
    """Closes the session even if the job is cancelled meanwhile. The command has already ended by then."""
    try:
        await session.close()
    except asyncio.CancelledError:
        await session.close()


async def _ending_of(running: "asyncio.Task[Result]") -> tuple[JobState, str]:
    try:
        result = await running
    except asyncio.CancelledError:
        return JobState.CANCELLED, ""
    except Exception as error:  # The thread must go on, or the other jobs would be queued for ever.
        return JobState.FAILED, str(error)
    if result.status is Status.OK:
        return JobState.SUCCEEDED, ""
    return JobState.TIMED_OUT if result.limit is Limit.TIME else JobState.FAILED, result.summary


def _job_for(job: ShellJob, folder: Path) -> Job:
    # Without this, Python would buffer a script's output until it ends.
    lane = LaneRecipe(None, {"PYTHONUNBUFFERED": "1"}, None, STARTUP_TIMEOUT_S)
    recipe = Recipe(
        backend="command",
        options={"benchmark": ""},
        study_dir=str(folder),
        files={},
        build_files=[],
        measure_files=[],
        harness=None,
        rtol=None,
        atol=None,
        output_tolerances={},
        scratch=[],
        sampling={},
        needs_time=False,
        device_env=None,
        compile=lane,
        benchmark=lane,
        builds=False,
        cacheable=False,
        artifact_name="",
        shares_process=False,
    )
    command = _preamble() + job.command
    return Job(
        task=Task.SHELL,
        recipe=recipe,
        id=0,
        params={},
        workload={},
        folder="",
        timeout_s=job.timeout_s,
        command=command,
    )


def _preamble() -> str:
    """Returns shell code to run before the user's command.

    It restores the user's TMPDIR, since the worker's is deleted with the worker. It also sets a separate lock folder: a
    script that calls `tuitune run` would otherwise wait for ever for the device locks that we hold on its behalf.
    """
    own = os.environ.get("TMPDIR")
    restore = "unset TMPDIR" if own is None else f"TMPDIR={shlex.quote(own)}"
    return f'export {LOCK_DIR_VARIABLE}="$TMPDIR/locks"; {restore}; '
