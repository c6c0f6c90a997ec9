"""A slot on a host, as the dispatcher sees it."""

import asyncio
import contextlib
import itertools
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from tuitune.engine.cluster.compatibility import MachineKind
from tuitune.engine.cluster.link import FileChangedError, HostError, Link
from tuitune.engine.cluster.messages import Delivery, Files, Order, Seat
from tuitune.engine.cluster.received_builds import Build, ReceivedBuilds
from tuitune.engine.cluster.study_files import StudyFiles
from tuitune.engine.slots.lanes import MAX_LOST_HOSTS
from tuitune.engine.slots.slot import SlotLostError, SlotRefusedError
from tuitune.model.candidate import Lane, Purpose, Status
from tuitune.model.events import SlotInfo
from tuitune.store.hashing import hash_source
from tuitune.workers.jobs import Job, Prepared, Recipe, Result, Task

COMPILER_WAIT_S = 0.1
_numbers = itertools.count()


class Cluster(Protocol):
    """What a slot needs of its pool."""

    received: ReceivedBuilds
    machines: MachineKind
    slots: dict[str, "RemoteSlot"]
    # How many hosts were lost under each job, by its folder and lane.
    losses: dict[tuple[str, Lane], int]
    rebuilding: asyncio.Lock

    def study_files(self, recipe: Recipe) -> StudyFiles: ...

    def arrange(self) -> None: ...

    def give_up(self, slot: "RemoteSlot", reason: str) -> None: ...


class RemoteSlot:
    def __init__(self, cluster: Cluster, link: Link, lane: Lane, device: str) -> None:
        self.info = SlotInfo(f"{link.label}/{device}", lane, link.label)
        self.link = link
        self._cluster = cluster
        self._seat = Seat(next(_numbers), lane, device)
        self._is_taken = False

    async def prepare(self, recipe: Recipe) -> Prepared:
        delivery = await self._guarded(recipe, None, {})
        assert delivery.prepared is not None
        return delivery.prepared

    async def run(self, job: Job) -> Result:
        cluster = self._cluster
        if job.task is Task.BUILD:
            # The finals time the very binary that the sweep did.
            kept = cluster.received.builds.get(job.folder)
            if kept and job.purpose and kept.recipe == job.recipe and self._is_usable(job, kept):
                return kept.result
            return await self._run(job, {})
        if not job.recipe.builds:
            return await self._run(job, {})
        if not self._is_usable(job, cluster.received.builds[job.folder]):
            built = await self._rebuild(job)
            if built.status is not Status.OK:
                return built
        return await self._run(job, cluster.received.builds[job.folder].files)

    async def close(self) -> None:
        if self._is_taken:
            self._is_taken = False
            await self.link.tell("vacate", self._seat)

    def _is_usable(self, job: Job, build: Build) -> bool:
        machines, directory = self._cluster.machines, self._cluster.received.folder / job.folder
        return machines.kind_of(build.built_on) == machines.kind_of(self.link.offer) and all(
            hash_source(str(directory / name)) == file.digest for name, file in build.files.items()
        )

    async def _rebuild(self, job: Job) -> Result:
        """The run has moved to another kind of machine since the build, or the build's files are gone."""
        cluster = self._cluster
        async with cluster.rebuilding:
            while not self._is_usable(job, build := cluster.received.builds[job.folder]):
                if cluster.slots.get(self.info.name) is not self:
                    raise SlotRefusedError(self.info.name)
                compiler = next((each for each in cluster.slots.values() if each.info.lane == "compile"), None)
                if compiler is None:
                    await asyncio.sleep(COMPILER_WAIT_S)
                    continue
                try:
                    again = replace(
                        job, task=Task.BUILD, timeout_s=build.timeout_s, purpose=Purpose.ATTEMPT, bundle=None
                    )
                    if (built := await compiler.run(again)).status is not Status.OK:
                        return built
                except SlotLostError:
                    continue
            return build.result

    async def _run(self, job: Job, build_files: Files) -> Result:
        losses, key = self._cluster.losses, (job.folder, self.info.lane)
        try:
            # Before its last chance, so that a job is never blamed for what its neighbour did.
            async with self.link.turn(alone=losses.get(key, 0) >= MAX_LOST_HOSTS - 1):
                delivery = await self._guarded(job.recipe, job, build_files)
        except SlotLostError as error:
            losses[key] = losses.get(key, 0) + (not isinstance(error, SlotRefusedError))
            self._cluster.arrange()
            raise
        assert delivery.result is not None
        return delivery.result

    async def _guarded(self, recipe: Recipe, job: Job | None, build_files: Files) -> Delivery:
        try:
            delivery = await self._order(await self._supply(recipe, job, build_files))
            if job is not None:
                await self._cluster.received.keep(job, delivery, self.link)
        except HostError as error:
            self._cluster.give_up(self, str(error))
            raise SlotRefusedError(self.info.name) from error
        return delivery

    async def _supply(self, recipe: Recipe, job: Job | None, build_files: Files) -> Order:
        """Sends what the host lacks. A host that is lost meanwhile never saw the job."""
        directory = self._cluster.received.folder / (job.folder if job else "")
        study = self._cluster.study_files(recipe)
        try:
            await self.link.send({file.digest: directory / name for name, file in build_files.items()})
            while True:
                study_files = await asyncio.to_thread(study.now)
                with contextlib.suppress(FileChangedError):
                    await self.link.send({file.digest: Path(path) for path, file in study_files.items()})
                    return Order(next(_numbers), self._seat, recipe, job, study_files, build_files)
        except (SlotLostError, FileChangedError) as error:
            raise SlotRefusedError(self.info.name) from error

    async def _order(self, order: Order) -> Delivery:
        self._is_taken = True
        try:
            delivery: Delivery = await self.link.call("serve", order)
        except asyncio.CancelledError:
            await asyncio.shield(self.link.tell("cancel", order.ticket))
            raise
        return delivery
