"""Profiling rows of a run that has ended. No result is measured again, even if the study has been edited since."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.host import Host
from tuitune.engine.local.pool import cores_for
from tuitune.engine.profiling.profiles import Profiles
from tuitune.engine.recorder import Recorder
from tuitune.engine.replica import Replica
from tuitune.model import notices
from tuitune.model.candidate import Lane, Purpose
from tuitune.model.commands import ProfileRows
from tuitune.model.errors import TuituneError
from tuitune.model.events import Event
from tuitune.model.table import Table
from tuitune.model.text import count_of
from tuitune.store.run_directory import RunDirectory, RunSettings
from tuitune.workers.jobs import Job, Result


async def serve_requests(recorder: Recorder) -> None:
    """Carries out the profile requests at the front of the inbox. The caller must hold the run's lock."""
    for command in recorder.run.inbox.take():
        if not isinstance(command, ProfileRows):
            return
        recorder.notice(notices.PROFILING, f"Profiling {count_of(len(command.ids), 'candidate')}…")
        try:
            await _profile(recorder.run, recorder.table, command, recorder.record)
        except (TuituneError, OSError) as error:
            recorder.notice(notices.PROFILER_FAILURE, f"Nothing could be profiled: {error}")
        finally:
            recorder.notice(notices.PROFILING)


def profile_here(run: RunDirectory, table: Table, command: ProfileRows, record: Callable[[Event], object]) -> None:
    asyncio.run(_profile(run, table, command, record))


async def _profile(run: RunDirectory, table: Table, command: ProfileRows, record: Callable[[Event], object]) -> None:
    async with contextlib.AsyncExitStack() as stack:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="tuitune-profile-", ignore_cleanup_errors=True)
        )
        replica = Replica(run, table, Path(scratch), Purpose.PROFILE)
        cores = cores_for(replica.plan, RunSettings())
        host = Host(replica.work_dir, cores, f"a profile of {run.path} (pid {os.getpid()})", lambda topic, text: None)
        slots: dict[Lane, CompileSlot | BenchmarkSlot] = {
            "compile": CompileSlot(host, "c1"),
            "benchmark": BenchmarkSlot(host, next(iter(cores.devices))),
        }
        turns = {lane: asyncio.Lock() for lane in slots}
        for slot in slots.values():
            stack.push_async_callback(slot.close)

        async def run_job(lane: Lane, job: Job) -> Result:
            async with turns[lane]:
                return await slots[lane].run(job)

        await Profiles(table, replica.plan, replica.work_dir, replica.job_of, run_job, record).take_asked(command)
