"""`tuitune worker`: a Dask worker that keeps a `HostedRun` for each run that joins it."""

import asyncio
import contextlib
import pickle
import platform
import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dask
import distributed.worker
import msgspec
from distributed import Worker

from tuitune.engine.cluster.address import bracketed
from tuitune.engine.cluster.connection import Route, await_scheduler, quieten_dask
from tuitune.engine.cluster.hosted_run import HostedRun
from tuitune.engine.cluster.messages import OFFER_KEY, Gone, Offer, Refusal, Terms
from tuitune.engine.local.cores import CorePlan, cgroup_cpu_limit, move_own_threads, plan_cores, usable_cores
from tuitune.engine.slots.devices import require_granted
from tuitune.engine.tasks import on_ending_signal
from tuitune.model.errors import InputError, RunError, TuituneError
from tuitune.model.notices import Topic
from tuitune.model.text import count_of
from tuitune.store.cache import CompileCache
from tuitune.study.schema import Isolation
from tuitune.workers.child.cpu import cpu_identity

RUNNER_POLL_S = 0.5
# Dask's sampling profiler would take time from the kernels, and its GPU monitor would open their devices.
_DASK_SETTINGS = {"distributed.worker.profile.enabled": False, "distributed.diagnostics.nvml": False}

Say = Callable[[str], None]


def make_offer(name: str | None, compile_jobs: int | None, devices: Sequence[str]) -> Offer:
    """Raises InputError for what this host cannot offer."""
    if len(set(devices)) < len(devices) or not all(devices):
        raise InputError("--device has a name twice, or an empty one")
    if taken := [device for device in devices if re.fullmatch(r"c\d+|compile", device)]:
        raise InputError(f"'{taken[0]}' names a compile slot, and so cannot name a device")
    if compile_jobs == 0 and not devices:
        raise InputError("a worker with --compile-jobs 0 and no --device would offer nothing")
    require_granted(devices)
    CompileCache()
    cores = _cores(devices, "auto")
    return Offer(
        version=version("tuitune"),
        name=name or platform.node().partition(".")[0] or "host",
        platform=f"{platform.system()} {platform.machine()}",
        cpu=cpu_identity(),
        compile_jobs=cores.compile_jobs if compile_jobs is None else compile_jobs,
        devices=list(devices),
    )


def _cores(devices: Sequence[str], isolation: Isolation) -> CorePlan:
    return plan_cores(devices, isolation, usable_cores(), cgroup_cpu_limit())


class HostWorker(Worker):
    def __init__(self, route: Route, offer: Offer, say: Say) -> None:
        super().__init__(
            route.address,
            host=bracketed(route.local_host),
            security=route.security,
            nthreads=1,
            memory_limit=0,
            dashboard=False,
            startup_information={OFFER_KEY: lambda worker: msgspec.to_builtins(offer)},
        )
        self.hosted_runs: dict[str, HostedRun] = {}
        self.is_leaving = False
        self._offer = offer
        self._say = say

    def start_http_server(self, *arguments: Any, **keywords: Any) -> None:
        """Dask would serve its health and metrics pages, without TLS, even with no dashboard."""

    async def join(self, terms: Terms) -> None:
        for hosted in list(self.hosted_runs.values()):
            if hosted.terms.client == terms.client:
                await self.leave(hosted.terms.visit)
        said: dict[Topic, str] = {}

        def notice(topic: Topic, text: str) -> None:
            if said.get(topic, "") != text:
                said[topic] = text
                self.log_event(f"{OFFER_KEY}-{terms.client}", [terms.visit, topic.name, text])

        cores = _cores(self._offer.devices, terms.isolation)
        self.hosted_runs[terms.visit] = HostedRun(terms, Path(self.local_directory), cores, notice)
        self._say(f"Working for {terms.holder}.")

    async def leave(self, name: str) -> None:
        if hosted := self.hosted_runs.get(name):
            await hosted.close()
            if self.hosted_runs.pop(name, None):
                self._say(f"Done with {hosted.terms.holder}.")

    async def watch_runners(self) -> None:
        """Closes the runs whose runner was killed.

        Such a runner sends nothing, but the scheduler logs its disconnection.
        """
        while True:
            await asyncio.sleep(RUNNER_POLL_S)
            for name, hosted in list(self.hosted_runs.items()):
                with contextlib.suppress(OSError):
                    events = await self.scheduler.events(topic=hosted.terms.client)
                    if any(event.get("action") == "remove-client" for _, event in events):
                        await self.leave(name)


async def answer(name: str, method: str, arguments: tuple[Any, ...], dask_worker: HostWorker) -> bytes:
    """Handles a runner's call on this host.

    The reply is pickled, so that the scheduler does not need tuitune installed.
    """
    reply: object = Gone()
    try:
        if method == "join":
            await dask_worker.join(*arguments)
            reply = None
        elif method == "leave":
            await dask_worker.leave(name)
        elif hosted := dask_worker.hosted_runs.get(name):
            reply = await getattr(hosted, method)(*arguments)
    except (TuituneError, OSError) as error:
        reply = Refusal(str(error))
    return pickle.dumps(Gone() if dask_worker.is_leaving else reply)


def serve(address: str, trusted_network: bool, offer: Offer, say: Say) -> None:
    """Runs a worker until a signal ends it. Raises RunError if the scheduler is lost."""
    quieten_dask()
    move_own_threads(_cores(offer.devices, "auto").compile_cores)
    with dask.config.set(_DASK_SETTINGS), contextlib.suppress(asyncio.CancelledError):
        asyncio.run(_serve(address, trusted_network, offer, say))


async def _serve(address: str, trusted_network: bool, offer: Offer, say: Say) -> None:
    task = asyncio.current_task()
    assert task is not None
    on_ending_signal(lambda: task.cancelling() or task.cancel())
    waits: set[str] = set()

    def on_wait(text: str) -> None:
        if text not in waits:
            waits.add(text)
            say(text)

    route = await await_scheduler(address, trusted_network, "worker", on_wait)
    # Dask would look for an IPv4 route even to an IPv6 scheduler, warn, and then look up this machine's name.
    vars(distributed.worker)["get_ip"] = lambda host: route.local_host
    worker = HostWorker(route, offer, say)
    watching = asyncio.create_task(worker.watch_runners())
    try:
        await worker
        lanes = [count_of(offer.compile_jobs, "compile slot")] * bool(offer.compile_jobs) + offer.devices
        say(f"Joined {route.address} as {offer.name}, with {', '.join(lanes)}. Listening on {worker.address}.")
        await worker.finished()
        raise RunError(f"the scheduler at {route.address} has gone")
    finally:
        worker.is_leaving = True
        watching.cancel()
        await asyncio.gather(*map(worker.leave, list(worker.hosted_runs)))
        await worker.close(executor_wait=False)
