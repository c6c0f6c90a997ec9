"""A slot on a host, as the dispatcher sees it."""

import asyncio
import contextlib
import itertools
import os
from pathlib import Path
from typing import Protocol

from tuitune.engine.cluster.compatibility import MachineKind
from tuitune.engine.cluster.link import FileChangedError, HostError, Link
from tuitune.engine.cluster.messages import Delivery, Files, Order, Seat
from tuitune.engine.cluster.received_builds import ReceivedBuilds
from tuitune.engine.cluster.study_files import StudyFiles
from tuitune.engine.slots.lanes import MAX_LOST_HOSTS
from tuitune.engine.slots.slot import BinaryLostError, SlotLostError, SlotRefusedError
from tuitune.model.candidate import Lane
from tuitune.model.events import SlotInfo
from tuitune.workers.jobs import Job, Prepared, Recipe, Result, Task

_numbers = itertools.count()


class Cluster(Protocol):
    """What a slot needs of its pool."""

    received: ReceivedBuilds
    machines: MachineKind
    # How many times a host was lost while it ran a job, keyed by the job's folder and lane.
    losses: dict[tuple[str, Lane], int]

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
        if job.task is Task.BUILD or not job.recipe.builds:
            return await self._run(job, {})
        cluster = self._cluster
        files = await asyncio.to_thread(cluster.received.files_for, job, cluster.machines, self.link.offer)
        if files is None:
            raise BinaryLostError(job.folder)
        return await self._run(job, files)

    async def close(self) -> None:
        if self._is_taken:
            self._is_taken = False
            await self.link.tell("vacate", self._seat)

    async def _run(self, job: Job, build_files: Files) -> Result:
        losses, key = self._cluster.losses, (job.folder, self.info.lane)
        try:
            # A job's last try has the host to itself, so that it is not blamed when another job takes the host down.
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
            delivery = await self._order(order := await self._supply(recipe, job, build_files))
            if job is not None and delivery.result is not None:
                delivery.result.read = _known_here(delivery.result.read, order)
                await self._cluster.received.keep(job, delivery, self.link)
        except HostError as error:
            self._cluster.give_up(self, str(error))
            raise SlotRefusedError(self.info.name) from error
        return delivery

    async def _supply(self, recipe: Recipe, job: Job | None, build_files: Files) -> Order:
        """Sends the files that the host lacks. If the host is lost meanwhile, that does not count against the job."""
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


def _known_here(read: dict[str, str], order: Order) -> dict[str, str]:
    """Keeps only the files that the runner sent, since it cannot watch any others.

    The host's own files are covered by the host's cache and its toolchain digest.
    """
    study_dir = order.recipe.study_dir
    return {name: read[name] for name in read if os.path.normpath(Path(study_dir, name)) in order.study_files}
