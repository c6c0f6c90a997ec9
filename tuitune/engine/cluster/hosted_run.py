"""The state of one run on a host: a copy of its files, and the same slots that a local run has."""

import asyncio
import collections
import contextlib
import signal
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from tuitune.engine.cluster.messages import Delivery, Gone, Order, Refusal, Seat, Terms
from tuitune.engine.cluster.mirror import Mirror
from tuitune.engine.local.benchmark_slot import BenchmarkSlot
from tuitune.engine.local.compile_slot import CompileSlot
from tuitune.engine.local.cores import CorePlan
from tuitune.engine.local.host import Host
from tuitune.engine.slots.slot import Slot
from tuitune.model.errors import TuituneError
from tuitune.model.notices import Topic
from tuitune.trees import remove_tree
from tuitune.workers.jobs import Task

# A batch system signals all processes at once, so a kernel may die just before our own signal arrives. We wait this
# long for that signal before reporting the kernel's death.
OWN_SIGNAL_S = 0.2
_SIGNALS_FROM_OUTSIDE = (signal.SIGTERM, signal.SIGKILL, signal.SIGINT, signal.SIGHUP)

T = TypeVar("T")


class _OneOfMany(Host):
    async def await_starts(self) -> None:
        """Does not wait: a device that is missing here must not stop the run, since other hosts may have it."""


class HostedRun:
    def __init__(self, terms: Terms, parent: Path, cores: CorePlan, notice: Callable[[Topic, str], None]) -> None:
        self.terms = terms
        self.mirror = Mirror(parent)
        self._host = _OneOfMany(self.mirror.path_of(terms.work_dir), cores, terms.holder, notice)
        self._slots: dict[Seat, Slot] = {}
        self._seat_locks: dict[Seat, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._work: dict[int, asyncio.Task[Delivery]] = {}
        # An order and its cancellation are separate calls, so the cancellation may arrive first.
        self._cancelled: set[int] = set()
        self._placing = asyncio.Lock()
        self._folder_users: collections.Counter[Path] = collections.Counter()
        # Folders with no running job, which a slot may still need in order to replay a candidate.
        self._kept_folders: set[Path] = set()
        self._closed = False

    async def serve(self, order: Order) -> Delivery | Refusal | Gone:
        if self._closed or order.ticket in self._cancelled:
            return Gone()
        self._work[order.ticket] = work = asyncio.create_task(self._do(order))
        await asyncio.wait([work])
        del self._work[order.ticket]
        try:
            return Gone() if work.cancelled() else work.result()
        except (TuituneError, OSError) as error:
            return Refusal(self.mirror.text_on_runner(str(error)))

    async def cancel(self, ticket: int) -> None:
        """Cancels a job, and returns once its processes have ended."""
        if (work := self._work.get(ticket)) is None:
            self._cancelled.add(ticket)
        else:
            work.cancel()
            await asyncio.wait([work])

    async def put(self, digest: str, offset: int, data: bytes, is_last: bool) -> None:
        await asyncio.to_thread(self.mirror.put, digest, offset, data, is_last)

    async def get(self, digest: str, offset: int) -> bytes:
        return await asyncio.to_thread(self.mirror.get, digest, offset)

    async def vacate(self, seat: Seat) -> None:
        async with self._seat_locks[seat]:
            if slot := self._slots.pop(seat, None):
                await slot.close()

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*map(self.cancel, list(self._work)))
        await asyncio.gather(*map(self.vacate, list(self._slots)))
        await asyncio.to_thread(self.mirror.remove)

    async def _do(self, order: Order) -> Delivery:
        seat, job, mirror = order.seat, order.job, self.mirror
        async with self._seat_locks[seat]:
            if seat not in self._slots:
                slot_type = CompileSlot if seat.lane == "compile" else BenchmarkSlot
                self._slots[seat] = slot_type(self._host, seat.device)
            slot = self._slots[seat]
            recipe = await self._change_files(lambda: mirror.place_study(order.recipe, order.study_files))
            if job is None:
                return Delivery(prepared=await slot.prepare(recipe))
            async with self._folder(job.folder) as directory:
                if order.build_files:
                    await self._change_files(lambda: mirror.place_build(directory, order.build_files))
                result = await slot.run(replace(job, recipe=recipe))
                if result.signal in _SIGNALS_FROM_OUTSIDE:
                    await asyncio.sleep(OWN_SIGNAL_S)
                # Files that a timed kernel writes are not sent back. They can be large, and every round of the finals
                # would send them again.
                given = None if job.task is Task.MEASURE else order.build_files
                return await asyncio.to_thread(mirror.collect, result, directory, given)

    async def _change_files(self, change: Callable[[], T]) -> T:
        async def alone() -> T:
            async with self._placing:
                return await asyncio.to_thread(change)

        # A thread cannot be cancelled, so the lock stays held until it ends.
        return await asyncio.shield(alone())

    @contextlib.asynccontextmanager
    async def _folder(self, name: str) -> AsyncIterator[Path]:
        """Keeps a job's folder while a job uses it or may be replayed from it. The permanent copy is on the runner."""
        directory = self._host.work_dir / name
        if directory in self._kept_folders:
            # The new job may bring another build.
            self._kept_folders.remove(directory)
            remove_tree(directory)
        self._folder_users[directory] += 1
        try:
            yield directory
        finally:
            self._folder_users[directory] -= 1
            if not self._folder_users[directory]:
                del self._folder_users[directory]
                self._kept_folders.add(directory)
            self._remove_needless_folders()

    def _remove_needless_folders(self) -> None:
        benches = [slot for slot in self._slots.values() if isinstance(slot, BenchmarkSlot)]
        needed = {self._host.work_dir / name for slot in benches for name in slot.folders_to_keep()}
        for directory in self._kept_folders - needed:
            remove_tree(directory)
        self._kept_folders &= needed
