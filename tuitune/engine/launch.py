"""Making a run, and starting, steering and awaiting its runner."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tuitune.engine.cluster.address import check_usable
from tuitune.engine.inputs import location
from tuitune.engine.local.pool import LocalPool, cores_for
from tuitune.engine.serving import AlreadyRunningError, Progress, serve
from tuitune.engine.slots.slot import Pool
from tuitune.engine.sweep.priors import check_priors
from tuitune.engine.sweep.proposer import choose_search
from tuitune.engine.tasks import on_ending_signal
from tuitune.model import commands
from tuitune.model.errors import InputError, RunError
from tuitune.model.table import Table
from tuitune.store import recent_runs
from tuitune.store.cache import CompileCache
from tuitune.store.clock import steady_clock
from tuitune.store.lease import GLANCE_S
from tuitune.store.run_directory import RunDirectory, RunSettings, require_utf8
from tuitune.study.document import load_study
from tuitune.study.plan import Plan

POLL_S = 0.01
# An exiting runner that finds a new command takes the lock again within this time.
HANDOVER_S = 0.3


def check_ready(plan: Plan, settings: RunSettings) -> None:
    """Raises InputError for whatever would keep a runner from starting here."""
    require_utf8(plan.directory)
    choose_search(plan, settings)
    CompileCache()
    if settings.cluster is None and settings.trusted_network:
        raise InputError("--trusted-network is about the network of --cluster, which is missing")
    if settings.cluster is None:
        cores_for(plan, settings)
    else:
        check_usable(settings.cluster, settings.trusted_network)


def create_run(plan: Plan, settings: RunSettings, out: Path | None) -> RunDirectory:
    check_ready(plan, settings)
    check_priors(settings.priors, plan)
    run = RunDirectory.claim(out, plan.name)
    begin(run, plan, settings)
    return run


def begin(run: RunDirectory, plan: Plan, settings: RunSettings) -> None:
    with run.emptied_on_error(), run.writing():
        location.link(run, settings, plan)
        run.begin_journal()
    recent_runs.remember(run.path)


def pool_for(run: RunDirectory, plan: Plan, settings: RunSettings) -> Pool:
    if settings.cluster is None:
        return LocalPool(run, plan, settings)
    from tuitune.engine.cluster.pool import ClusterPool

    return ClusterPool(run, plan, settings)


def run_here(
    run: RunDirectory, progress: Progress | None = None, plan: Plan | None = None, only: bool = False
) -> Table:
    """Runs the runner in this process until the run ends. `plan` and `only` are as for `serve`."""

    async def until_a_signal() -> Table:
        signalled = asyncio.Event()
        on_ending_signal(signalled.set)
        return await serve(run, pool_for, steady_clock(), signalled, plan, progress, only)

    return asyncio.run(until_a_signal())


def start_detached(run: RunDirectory, only: bool = False) -> None:
    """Returns once a runner has begun, in a session of its own, so that it outlives the terminal."""
    size_bytes = run.journal.stat().st_size
    with run.writing(), run.runner_log.open("wb") as log:
        # The first process only forks, so that the runner is no one's zombie when it ends.
        starter = subprocess.Popen(
            [sys.executable, "-P", "-m", "tuitune.engine.detached", str(run.path.resolve()), *["--only"] * only],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            start_new_session=True,
        )
    with starter:
        assert starter.stdout is not None
        os.set_blocking(starter.stdout.fileno(), False)
        # The pipe is never written to, and closes when the runner ends.
        while run.journal.stat().st_size == size_bytes and starter.stdout.read() != b"":
            time.sleep(POLL_S)
    if run.journal.stat().st_size == size_bytes and not run.lock.is_held():
        said = run.runner_log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise RunError(f"the runner did not start: {said}")


def steer(run: RunDirectory, command: commands.Command) -> None:
    """Sends a command. If it asks for work and the run has no runner, it starts one."""
    if isinstance(command, commands.FOR_A_LIVE_RUNNER) and not run.lock.is_held():
        return
    if isinstance(command, commands.Rerun | commands.Try):
        prepare_to_measure(run)
    run.send(command)
    if isinstance(command, commands.Rerun | commands.Try | commands.ProfileRows) and not run.lock.is_surely_held():
        start_detached(run, only=not isinstance(command, commands.Rerun) or command.only)


def prepare_to_measure(run: RunDirectory) -> None:
    """Checks the study now, so that a mistake in it reaches the user who asked."""
    settings = run.read_settings()
    settings.built_ahead |= settings.compile_only
    was_compile_only, settings.compile_only = settings.compile_only, False
    check_ready(location.load_plan(run, settings), settings)
    if was_compile_only and not run.lock.is_held():
        run.write_settings(settings)


def prepare_to_resume(
    run: RunDirectory,
    *,
    budget: int | None = None,
    fill: int | None = None,
    study: Path | None = None,
    cluster: str | None = None,
    trusted_network: bool = False,
    changes: Sequence[str] = (),
) -> Plan:
    """Records what `resume` changes. Raises InputError, with nothing changed, if it cannot go on."""
    if run.lock.is_surely_held():
        raise AlreadyRunningError(run)
    settings = run.read_settings()
    # `--trusted-network` is remembered, but only for the same address.
    settings.trusted_network = trusted_network or (settings.trusted_network and cluster == settings.cluster)
    settings.built_ahead |= settings.compile_only
    settings.compile_only, settings.cluster, settings.fill = False, cluster, fill
    if budget is not None:
        settings.budget, settings.ignores_time_limit = budget, True
    settings.changes = [*settings.changes, *changes]
    plan = Plan(load_study(study, settings.changes)) if study else location.load_plan(run, settings)
    check_ready(plan, settings)
    if study:
        _require_same_study(run, plan)
        with run.writing():
            location.link(run, settings, plan)
    run.write_settings(settings)
    return plan


def _require_same_study(run: RunDirectory, plan: Plan) -> None:
    """Refuses an unrelated study, which would outdate every row and replace the run's copy of its study."""
    # Imported late, since the readers would slow the start of every run.
    from tuitune.sources.opening import read_table

    about = read_table(run.path).facts.about
    if about.parameters and (
        about.backend != plan.study.backend or plan.parameters.keys().isdisjoint(about.parameters)
    ):
        raise InputError(
            f"{plan.label} is not this run's study, which tunes {', '.join(about.parameters)} with the back end "
            f"'{about.backend}'. For a new run of it, use `tuitune run`."
        )


def is_at_work(run: RunDirectory) -> bool:
    """Whether there is a runner, or will be one in a moment for a command that waits."""
    if run.lock.is_held():
        return True
    if run.inbox.has_other_than(commands.FOR_A_LIVE_RUNNER):
        time.sleep(HANDOVER_S)
    return run.lock.is_held()


def stop(run: RunDirectory, on_silence: Callable[[str], object] = len) -> bool:
    """Stops the runner, and returns whether there was one. `on_silence` is called if it seems suspended."""
    was_running = run.lock.is_held()
    beat_at, looks = None, 0
    while run.lock.is_held():
        # Sent again if it has left the inbox, since a runner that is starting discards old Stop commands.
        if not run.inbox.waiting():
            run.send(commands.Stop())
        time.sleep(5 * POLL_S)
        before, beat_at = beat_at, run.lock.watch.last_beat_at()
        if (looks := looks + 1 if beat_at == before else 0) == round(GLANCE_S / (5 * POLL_S)):
            on_silence(
                f"Waiting for the runner ({run.lock.watch.runner()}), which seems to be suspended. "
                "It stops once it is continued, with `fg` or `kill -CONT`."
            )
    run.inbox.discard(commands.FOR_A_LIVE_RUNNER)
    return was_running
