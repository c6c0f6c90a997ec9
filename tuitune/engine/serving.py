"""Holding a run's lock, and running it for as long as there is work or a command."""

import asyncio
import shlex
from collections.abc import Callable

from tuitune.engine.inputs import location
from tuitune.engine.profiling.on_request import serve_requests
from tuitune.engine.recorder import Recorder
from tuitune.engine.runner import Runner
from tuitune.engine.slots.slot import Pool
from tuitune.engine.sweep.scope import Scope
from tuitune.engine.tasks import cancel_all
from tuitune.model.commands import FOR_A_LIVE_RUNNER, ProfileRows
from tuitune.model.errors import InputError
from tuitune.model.table import Table
from tuitune.store.clock import Clock
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.study.plan import Plan

PROGRESS_EVERY_S = 0.2

Progress = Callable[[Table], None]


class AlreadyRunningError(InputError):
    def __init__(self, run: RunDirectory) -> None:
        watch = f"tuitune {shlex.quote(str(run.path))}"
        super().__init__(f"{run.path} already has a runner. Watch it with `{watch}`, or stop it first.")


async def serve(
    run: RunDirectory,
    pool_for: Callable[[RunDirectory, Plan, RunSettings], Pool],
    clock: Clock,
    stopping: asyncio.Event,
    plan: Plan | None = None,
    progress: Progress | None = None,
    only: bool = False,
) -> Table:
    """Runs until the run ends or `stopping` is set. `plan` saves loading the study again.

    With `only`, it does no more than the commands in the inbox ask for.
    """
    with run.writing():
        if not run.lock.acquire(clock()):
            raise AlreadyRunningError(run)
    while True:
        try:
            run.inbox.discard(FOR_A_LIVE_RUNNER)
            if only and not run.inbox.has_other_than((ProfileRows,)):
                recorder = Recorder(run, clock)
                await _profile(recorder, stopping)
            else:
                settings = run.read_settings()
                plan = plan or location.load_plan(run, settings)
                pool, recorder = pool_for(run, plan, settings), Recorder(run, clock)
                runner = Runner(recorder, settings, plan, pool, Scope.ASKED if only else Scope.EVERYTHING)
                await _run(runner, recorder, stopping, progress)
        finally:
            run.lock.release()
        # A viewer that sent a command while we held the lock started no runner, so check the inbox again.
        if stopping.is_set() or not run.inbox.has_other_than(FOR_A_LIVE_RUNNER) or not run.lock.acquire(clock()):
            return recorder.table
        plan, only = None, True


async def _profile(recorder: Recorder, stopping: asyncio.Event) -> None:
    async def told_to_stop() -> None:
        await stopping.wait()

    tasks = [asyncio.create_task(serve_requests(recorder)), asyncio.create_task(told_to_stop())]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        ended.pop().result()
    finally:
        await cancel_all(tasks)
        recorder.close()


async def _run(runner: Runner, recorder: Recorder, stopping: asyncio.Event, progress: Progress | None) -> None:
    async def stop_when_told() -> None:
        await stopping.wait()
        runner.stop()

    async def report() -> None:
        while progress:
            await asyncio.sleep(PROGRESS_EVERY_S)
            progress(recorder.table)

    helpers = [asyncio.create_task(stop_when_told()), asyncio.create_task(report())]
    try:
        await runner.run()
    finally:
        await cancel_all(helpers)
        recorder.close()
