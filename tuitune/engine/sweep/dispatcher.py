"""The sweep: takes each queued candidate through the compile lane and then the benchmark lane."""

import asyncio
import collections
from collections.abc import Callable

import numpy as np

from tuitune.engine.recorder import Recorder, now
from tuitune.engine.revision import Revision, retired_rows
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.slots.slot import SlotLostError
from tuitune.engine.sweep.proposer import Proposer
from tuitune.engine.sweep.results import Results
from tuitune.model.candidate import UNDER_WAY, Params, Purpose, Status
from tuitune.model.events import Compiled, Proposed, Queued
from tuitune.workers.jobs import Result, Task

# How many candidates a slot may be in hand at once. It bounds how far the compiles run ahead.
AHEAD_PER_SLOT = 3


class Dispatcher:
    """Lives for one revision of the study."""

    def __init__(
        self,
        recorder: Recorder,
        revision: Revision,
        proposer: Proposer,
        lanes: tuple[Lane, Lane],
        fail: Callable[[BaseException], None],
        compile_only: bool,
    ) -> None:
        self.recorder = recorder
        self.revision = revision
        self.proposer = proposer
        self.compile, self.benchmark = lanes
        self.results = Results(recorder, revision, proposer.ended)
        # Workloads with a measurement that the drift check has not yet followed.
        self.measured_workloads: set[int] = set()
        self._table = table = recorder.table
        self._fail = fail
        self._compile_only = compile_only
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._building: set[int] = set()
        self._changed = asyncio.Event()
        self._closed = False
        queued = np.flatnonzero(table.having([Status.QUEUED]))
        self._asked = collections.deque(queued[table.forced[queued]].tolist())
        self._backlog = collections.deque(queued[~table.forced[queued]].tolist())
        first_lane = self.compile if revision.recipe.builds else self.benchmark
        first_lane.backlog = lambda: len(self._asked) + len(self._backlog)

    @property
    def is_idle(self) -> bool:
        return not (self._tasks or self._asked or self._backlog)

    async def sweep(self) -> None:
        """Returns when the search is over and every candidate has ended."""
        searching = True
        while searching or not self.is_idle:
            self.admit()
            self._changed.clear()
            if searching and (self.proposer.is_eager or self._is_hungry()):
                rows = await self.proposer.propose()
                searching = rows is not None
                self._backlog.extend(rows or ())
            elif not self.is_idle or searching:
                await self._changed.wait()

    def rerun(self, rows: list[int], timeout_s: float | None) -> None:
        for row in rows:
            self._withdraw(row)
        self.recorder.record(Queued(rows, forced=True, timeout_s=timeout_s))
        self._asked.extend(rows)
        self.admit()

    def try_point(self, workload: int, params: Params) -> None:
        """A point that the run already has is measured again."""
        table, parameters = self._table, self.revision.plan.parameters
        if workload not in self.revision.indices or params.keys() != parameters.keys():
            self.recorder.notice("try", f"Not tried: a point needs a value for each of {', '.join(parameters)}.")
            return
        same = (table.column("workload") == workload) & ~retired_rows(table)
        for name, value in params.items():
            same &= table.params[name].codes[: table.size] == table.params[name].code(value)
        if not same.any():
            self.proposer.taken(workload, params)
            self.recorder.record(Proposed(table.size, workload, params, manual=True))
        self.recorder.notice("try")
        self.rerun([int(same.argmax()) if same.any() else table.size - 1], None)

    def cancel(self, rows: list[int]) -> None:
        for row in rows:
            if self._table.status_of(row) in UNDER_WAY:
                self._withdraw(row)
                self._requeue(self.results.cancel(row))
        self.admit()

    def close(self) -> list[asyncio.Task[None]]:
        """Stops at once, and records nothing more. Returns the tasks, which end soon."""
        self._closed = True
        for task in self._tasks.values():
            task.cancel()
        return list(self._tasks.values())

    async def build(self, row: int, urgency: Urgency, purpose: Purpose = Purpose.ATTEMPT) -> Result:
        if not self.revision.recipe.builds:
            return Result(status=Status.OK)
        built, _ = await self.compile.run(self.revision.job(Task.BUILD, row, purpose=purpose), urgency)
        self.revision.note_files(built)
        return built

    def admit(self) -> None:
        """Starts queued candidates, while a slot is there for them and the lanes are not too far apart."""
        self._changed.set()
        builds = self.revision.recipe.builds
        limit = AHEAD_PER_SLOT * (len(self.compile.slots) * builds + max(len(self.benchmark.slots), 1))
        while not self._closed and (not builds or len(self._building) < len(self.compile.slots)):
            # What the user asked for need not wait for room.
            queue = self._asked or self._backlog
            if not queue or len(self._tasks) >= limit * (2 if self._asked else 1):
                break
            row = queue.popleft()
            if self._table.status_of(row) is Status.QUEUED and row not in self._tasks:
                self._building.add(row)
                self._tasks[row] = asyncio.create_task(self._evaluate(row))
                self._tasks[row].add_done_callback(lambda task, row=row: self._done(row, task))  # type: ignore[misc]

    def _is_hungry(self) -> bool:
        """A search that learns is asked no sooner than a slot could take its answer."""
        compilers = len(self.compile.slots) * self.revision.recipe.builds
        has_room = len(self._tasks) < max(compilers + len(self.benchmark.slots), 1)
        return not self._backlog and has_room and (not compilers or len(self._building) < compilers)

    async def _evaluate(self, row: int) -> None:
        table, revision = self._table, self.revision
        urgency = Urgency.BASELINE if table.baseline[row] else Urgency.ASKED if table.forced[row] else Urgency.SWEEP
        built = await self.build(row, urgency)
        self._building.discard(row)
        self.admit()
        if built.status is not Status.OK:
            self._requeue(self.results.end(row, built, None, 0, None))
            return
        if revision.recipe.builds or self._compile_only:
            self.recorder.record(Compiled(row, now(), built.cached, built.metrics))
        key = revision.key_of(row, built)
        if self._compile_only or not self.results.needs_measuring(row, key, built):
            return
        measured, device = await self.benchmark.run(revision.job(Task.MEASURE, row, built), urgency)
        revision.note_files(measured)
        if measured.can_profile:
            await self._profile(row, built, measured, device)
        self.measured_workloads.add(int(table.workload[row]))
        self._requeue(self.results.end(row, built, measured, key, device))

    async def _profile(self, row: int, built: Result, measured: Result, device: str) -> None:
        """A job of its own, so that not even a crash in it costs the timing."""
        job = self.revision.job(Task.PROFILE, row, built, Purpose.PROFILE)
        try:
            profiled, _ = await self.benchmark.run(job, Urgency.BASELINE, device)
        except SlotLostError:
            profiled = Result(status=Status.RUN_ERROR, summary="its host was lost")
        measured.metrics |= profiled.metrics
        if profiled.status is not Status.OK:
            measured.summary = f"The profile failed, and the timing stays: {profiled.summary}"
            if "profile" not in self._table.facts.notices:
                self.recorder.notice("profile", f"#{row}: {measured.summary}")

    def _withdraw(self, row: int) -> None:
        self.results.forget(row)
        if row in self._tasks:
            self._tasks[row].cancel()

    def _requeue(self, rows: list[int]) -> None:
        if rows:
            self.recorder.record(Queued(rows))
            self._backlog.extendleft(reversed(rows))

    def _done(self, row: int, task: asyncio.Task[None]) -> None:
        del self._tasks[row]
        self._building.discard(row)
        if not task.cancelled() and (error := task.exception()):
            self._closed = True
            self._fail(error)
        elif self._table.status_of(row) is Status.QUEUED:
            # It was asked for again while this task was ending.
            self._asked.appendleft(row)
        self.admit()
