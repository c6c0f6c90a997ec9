"""Keeping track of the pool's slots: starting each one, adding it to its lane, and recording it in the journal."""

import asyncio
import contextlib
from collections.abc import Callable

from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.host_facts import HARMLESS_FACTS, owner_of, unlikeness
from tuitune.engine.slots.lanes import Lane
from tuitune.engine.slots.slot import Slot, SlotLostError
from tuitune.engine.tasks import Tasks
from tuitune.model import notices
from tuitune.model.errors import RunError
from tuitune.model.events import Environment, SlotInfo, SlotsChanged
from tuitune.model.notices import Topic
from tuitune.workers.jobs import Recipe

MAX_CHANGES_SAID = 5


class SlotRegistry:
    recipe: Recipe

    def __init__(
        self,
        recorder: Recorder,
        tasks: Tasks,
        fail: Callable[[BaseException], None],
        on_change: Callable[[], None],
        on_toolchain: Callable[[str, str], None],
    ) -> None:
        """`on_toolchain` is called with a host's name and the digest of its toolchain."""
        self.lanes = Lane("compile", recorder, tasks), Lane("benchmark", recorder, tasks)
        self.fail = fail
        self._recorder = recorder
        self._tasks = tasks
        self._on_change = on_change
        self._on_toolchain = on_toolchain
        self._starting_compilers: list[asyncio.Task[None]] = []
        self._slots: list[Slot] = []
        self._leaving: list[Slot] = []
        self._changes: list[str] = []
        facts = recorder.table.facts
        # If the run had different GPU models, only the last one was recorded, so there is nothing to compare with.
        were_unlike = notices.UNLIKE.about("benchmark").name in facts.notices
        self._earlier_gpu = None if were_unlike else facts.environment.get("gpu")

    @property
    def compile_slots(self) -> int:
        return sum(slot.info.lane == "compile" for slot in self._slots)

    def slot_added(self, slot: Slot) -> None:
        info = slot.info
        # Start one compile worker on each host now, to see whether the toolchain works. The others start on demand.
        is_first = not any((each.info.lane, each.info.host) == (info.lane, info.host) for each in self._slots)
        self._slots.append(slot)
        if info.lane == "benchmark":
            self._tasks.spawn(self._prepare(slot))
        elif is_first and self.recipe.builds:
            self._starting_compilers.append(self._tasks.spawn(self._prepare(slot)))
        else:
            self._lane_of(slot).add(slot)
        self._announce()

    def slot_removed(self, slot: Slot) -> None:
        self._slots.remove(slot)
        self._leaving.append(slot)
        self._lane_of(slot).remove(slot)
        self._announce()

    def notice(self, topic: Topic, text: str = "") -> None:
        # If the journal cannot be written, recording the next result will end the run.
        with contextlib.suppress(RunError):
            self._recorder.notice(topic, text)

    async def wait_for_toolchains(self) -> None:
        """Waits until each host that has joined has reported its toolchain."""
        if self._starting_compilers:
            await asyncio.wait(self._starting_compilers)

    async def close(self) -> None:
        await asyncio.gather(*(slot.close() for slot in [*self._slots, *self._leaving]))

    def _lane_of(self, slot: Slot) -> Lane:
        return self.lanes[slot.info.lane == "benchmark"]

    def _announce(self) -> None:
        self._tasks.spawn(self._record_slots())
        self._on_change()

    async def _record_slots(self) -> None:
        """Records the current slots. It runs as a task, so that many slots added at once make only one event."""
        used = [slot.info for slot in self._slots if slot.info.lane == "benchmark" or self.recipe.builds]
        if used != self._recorder.table.facts.slots:
            self._recorder.record(SlotsChanged(used))

    async def _prepare(self, slot: Slot) -> None:
        try:
            prepared = await slot.prepare(self.recipe)
        except SlotLostError:
            return
        self._on_toolchain(slot.info.host, prepared.toolchain)
        facts, known = prepared.facts, self._recorder.table.facts.environment
        self._require_same_gpu(slot.info, facts.get("gpu"))
        if warning := unlikeness(slot.info, facts, known):
            self._recorder.notice(notices.UNLIKE.about(slot.info.lane), warning)
        owner = owner_of(slot.info)
        weighty = [owner + key for key in facts if key not in HARMLESS_FACTS]
        facts = {owner + key: value for key, value in facts.items()}
        if changed := [key for key in weighty if known.get(key, facts[key]) != facts[key]]:
            self._changes += [f"The {key} is now {facts[key]}, and was {known[key]}." for key in changed]
            said = " ".join(self._changes[:MAX_CHANGES_SAID])
            self._recorder.notice(notices.ENVIRONMENT, f"{said} Earlier times may not compare with new ones.")
        if new := {key: value for key, value in facts.items() if known.get(key) != value}:
            self._recorder.record(Environment(new))
        if slot in self._slots:
            self._lane_of(slot).add(slot)
            self._on_change()

    def _require_same_gpu(self, info: SlotInfo, gpu: str | None) -> None:
        """Refuses to resume if a device is now another GPU model.

        Rows with the same device name are compared directly, which would then be wrong.
        """
        if info.host or not gpu or self._earlier_gpu in (None, gpu):
            return
        table = self._recorder.table
        if any(table.devices[row] == info.name for row in table.ranked().nonzero()[0].tolist()):
            raise RunError(
                f"This run's rows were timed on {self._earlier_gpu}, and device {info.name} is now {gpu}. "
                "Resume it on the same model, or start a new run with `tuitune run`."
            )
