"""The compile lane and the benchmark lane. Each gives its free slots to waiting jobs, the most urgent first."""

import asyncio
import bisect
import enum
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.slot import Slot, SlotLostError, SlotRefusedError
from tuitune.engine.tasks import Tasks
from tuitune.model.candidate import Lane as LaneName
from tuitune.model.candidate import Purpose, Status
from tuitune.model.events import Queued, Sampled, SlotInfo, Started
from tuitune.workers.jobs import Job, Result

# A host can go down by chance, but if it happens this many times during one job, the candidate is to blame.
MAX_LOST_HOSTS = 3


class Urgency(enum.IntEnum):
    BASELINE = 0
    ASKED = 1
    SWEEP = 2


@dataclass(order=True)
class _Waiter:
    urgency: Urgency
    arrival: int
    slot_name: str | None = field(compare=False)
    granted: asyncio.Future[Slot] = field(compare=False)


class Lane:
    def __init__(self, name: LaneName, recorder: Recorder, tasks: Tasks) -> None:
        self.name = name
        self.slots: dict[str, Slot] = {}
        # Counts the jobs that have not asked for a slot yet, so that the recorded queue length includes them.
        self.backlog: Callable[[], int] = lambda: 0
        self._recorder = recorder
        self._tasks = tasks
        self._free: list[Slot] = []
        self._waiters: list[_Waiter] = []
        self._arrivals = itertools.count()
        self._unpaused = asyncio.Event()
        self._unpaused.set()

    def add(self, slot: Slot) -> None:
        self.slots[slot.info.name] = slot
        self._release(slot)

    def remove(self, slot: Slot) -> None:
        if self.slots.get(slot.info.name) is slot:
            del self.slots[slot.info.name]
        if slot in self._free:
            self._free.remove(slot)
            self._release(slot)
        self._grant()

    def set_paused(self, paused: bool) -> None:
        self._unpaused.clear() if paused else self._unpaused.set()
        self._grant()

    async def wait_while_paused(self) -> None:
        await self._unpaused.wait()

    async def run(self, job: Job, urgency: Urgency, slot_name: str | None = None) -> tuple[Result, SlotInfo]:
        """Runs a job, and returns its result and its slot.

        If a slot is lost, the job is retried on another. With `slot_name`, SlotLostError is raised instead.
        """
        hosts: list[str] = []
        purpose = job.purpose
        while len(hosts) < MAX_LOST_HOSTS:
            slot = await self._acquire(urgency, slot_name)
            name, result = slot.info.name, None
            try:
                waiting = len(self._waiters) + self.backlog()
                self._recorder.record(Started(job.id, self.name, name, self._recorder.now(), waiting, purpose))
                result = await slot.run(job)
                return result, slot.info
            except SlotLostError as error:
                if slot_name is not None:
                    raise
                if not isinstance(error, SlotRefusedError):
                    hosts.append(slot.info.host)
                if purpose is Purpose.ATTEMPT:
                    self._recorder.record(Queued([job.id]))
            finally:
                self._release(slot)
                if purpose is not Purpose.ATTEMPT:
                    self._recorder.record(
                        Sampled(
                            job.id,
                            name,
                            self._recorder.now(),
                            purpose,
                            result.samples_s if result and not job.traced else [],
                        )
                    )
        summary = f"Its host was lost {len(hosts)} times while it ran: {', '.join(hosts)}"
        status = Status.COMPILE_ERROR if self.name == "compile" else Status.RUN_ERROR
        return Result(status=status, summary=summary, trace=summary), slot.info

    async def _acquire(self, urgency: Urgency, slot_name: str | None) -> Slot:
        waiter = _Waiter(urgency, next(self._arrivals), slot_name, asyncio.get_running_loop().create_future())
        bisect.insort(self._waiters, waiter)
        self._grant()
        try:
            return await waiter.granted
        except asyncio.CancelledError:
            granted = waiter.granted
            if granted.done() and not granted.cancelled() and granted.exception() is None:
                self._release(granted.result())
            raise

    def _release(self, slot: Slot) -> None:
        if self.slots.get(slot.info.name) is slot:
            self._free.append(slot)
            self._grant()
        else:
            self._tasks.spawn(slot.close())

    def _grant(self) -> None:
        for waiter in self._waiters:
            if waiter.granted.done():
                continue
            if waiter.slot_name is not None and waiter.slot_name not in self.slots:
                waiter.granted.set_exception(SlotLostError(waiter.slot_name))
            elif self._free and self._unpaused.is_set():
                slot = next((each for each in self._free if waiter.slot_name in (None, each.info.name)), None)
                if slot is not None:
                    self._free.remove(slot)
                    waiter.granted.set_result(slot)
        self._waiters = [waiter for waiter in self._waiters if not waiter.granted.done()]
