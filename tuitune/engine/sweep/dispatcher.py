"""The sweep: takes each queued candidate through the compile lane and then the benchmark lane."""

import asyncio
import collections
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from tuitune.engine.inputs.revision import Revision
from tuitune.engine.jobs import Binary, Done, Jobs
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.slots.slot import BinaryLostError, SlotLostError
from tuitune.engine.sweep.proposer import Proposer
from tuitune.engine.sweep.referee import Referee
from tuitune.engine.sweep.results import Results
from tuitune.engine.sweep.scope import Scope
from tuitune.model import notices
from tuitune.model.candidate import UNDER_WAY, Gap, Params, Purpose, Status
from tuitune.model.conclusions import retired_rows, stale_left
from tuitune.model.events import Compiled, Proposed, Queued
from tuitune.workers.jobs import Result

# How many candidates may be in progress for each slot. It limits how far compiling runs ahead of benchmarking.
AHEAD_PER_SLOT = 3


class Dispatcher:
    """Schedules the candidates of one revision of the study. Each edit creates a new dispatcher."""

    def __init__(
        self,
        recorder: Recorder,
        revision: Revision,
        proposer: Proposer,
        jobs: Jobs,
        results: Results,
        referee: Referee,
        lanes: tuple[Lane, Lane],
        fail: Callable[[BaseException], None],
        compile_only: bool,
        scope: Scope,
    ) -> None:
        self.is_search_over = False
        # Workloads that have had a new measurement since their last drift probe.
        self.measured_workloads: set[int] = set()
        self._recorder = recorder
        self._table = table = recorder.table
        self._revision = revision
        self._proposer = proposer
        self._jobs = jobs
        self._results = results
        self._referee = referee
        self._compile, self._benchmark = lanes
        self._fail = fail
        self._compile_only = compile_only
        self._scope = scope
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._building: set[int] = set()
        # For each key that is being measured: the duplicate rows that wait for its result, with their builds.
        self._waiting: dict[int, dict[int, Done]] = {}
        self._changed = asyncio.Event()
        self._closed = False
        queued = np.flatnonzero(table.having([Status.QUEUED]))
        self._asked = collections.deque(queued[table.forced[queued]].tolist())
        self._backlog = collections.deque([] if scope is Scope.ASKED else queued[~table.forced[queued]].tolist())
        first_lane = self._compile if revision.recipe.builds else self._benchmark
        first_lane.backlog = lambda: len(self._asked) + len(self._backlog)

    @property
    def is_idle(self) -> bool:
        return not (self._tasks or self._asked or self._backlog)

    async def sweep(self, reloading: asyncio.Lock, elapsed_s: Callable[[], float]) -> None:
        """Runs until every row in the scope has ended. It adds no row while the `reloading` lock is held."""
        self.is_search_over = False
        while (searching := not (self.is_search_over or self._search_waits())) or not self.is_idle:
            self.admit()
            self._changed.clear()
            if searching and (self._proposer.is_eager or self._is_hungry()):
                async with reloading:
                    rows = await self._proposer.propose(elapsed_s())
                self.is_search_over = rows is None
                self._backlog.extend(rows if rows and self._scope is not Scope.ASKED else ())
            elif not self.is_idle or searching:
                await self._changed.wait()

    def rerun(self, rows: list[int], timeout_s: float | None, sanitize: bool = False) -> None:
        for row in rows:
            self._withdraw(row)
        self._recorder.record(Queued(rows, forced=True, timeout_s=timeout_s, sanitize=sanitize))
        self._asked.extend(rows)
        self.admit()

    def try_point(self, workload: int, params: Params) -> None:
        """Queues a point that the user entered. If the run already has that point, its row is measured again."""
        table, parameters = self._table, self._revision.plan.parameters
        if workload not in self._revision.indices or params.keys() != parameters.keys():
            self._recorder.notice(notices.TRY, f"Not tried: a point needs a value for each of {', '.join(parameters)}.")
            return
        params = self._revision.plan.as_candidate(params, [table.workloads[workload]])
        same = (table.column("workload") == workload) & ~retired_rows(table)
        for name, value in params.items():
            same &= table.params[name].codes[: table.size] == table.params[name].code(value)
        if not same.any():
            self._proposer.taken(workload, params)
            self._recorder.record(Proposed(table.size, workload, params, manual=True))
        self._recorder.notice(notices.TRY)
        self.rerun([int(same.argmax()) if same.any() else table.size - 1], None)

    def fill(self, gaps: Sequence[Gap]) -> bool:
        """Queues the missing candidates, outside the search and its budget. Returns whether there were any."""
        first = self._table.size
        new = [gap for gap in gaps if gap.row is None]
        for gap in new:
            self._proposer.taken(gap.workload, gap.params)
        self._recorder.record(*(Proposed(first + at, gap.workload, gap.params, True) for at, gap in enumerate(new)))
        self._backlog.extend(range(first, self._table.size))
        self.requeue([gap.row for gap in gaps if gap.row is not None])
        return bool(gaps)

    def cancel(self, rows: list[int]) -> None:
        made_from = self._jobs.declared_inputs()
        for row in rows:
            if self._table.status_of(row) in UNDER_WAY:
                self._withdraw(row)
                self._results.cancel(row, made_from)
        self.admit()

    def requeue(self, rows: list[int]) -> None:
        """Queues rows to be built again, ahead of the rest. A row keeps its result if its binary comes out the same."""
        if rows:
            self._recorder.record(Queued(rows))
            self._backlog.extendleft(reversed(rows))

    def close(self) -> list[asyncio.Task[None]]:
        """Cancels all work, and records no more results. Returns the cancelled tasks, for the caller to await."""
        self._closed = True
        for task in self._tasks.values():
            task.cancel()
        return list(self._tasks.values())

    def admit(self) -> None:
        """Starts queued candidates while a compile slot is free and not too many are already in progress."""
        self._changed.set()
        builds = self._revision.recipe.builds
        limit = AHEAD_PER_SLOT * (len(self._compile.slots) * builds + max(len(self._benchmark.slots), 1))
        while not self._closed and (not builds or len(self._building) < len(self._compile.slots)):
            # Rows that the user asked for go first, and may exceed the usual limit.
            queue = self._asked or self._backlog
            if not queue or len(self._tasks) >= limit * (2 if self._asked else 1):
                break
            row = queue.popleft()
            if self._table.status_of(row) is Status.QUEUED and row not in self._tasks:
                self._building.add(row)
                self._tasks[row] = asyncio.create_task(self._evaluate(row))
                self._tasks[row].add_done_callback(lambda task, row=row: self._done(row, task))  # type: ignore[misc]

    def _search_waits(self) -> bool:
        if self._scope is Scope.EVERYTHING or self._proposer.is_eager:
            return False
        if self._scope is Scope.SWEEP:
            # With its earlier results stale, an adaptive search would spend its budget blindly.
            return self._proposer.is_guided and bool(stale_left(self._table).any())
        # Stop once one row is queued or stale. That is enough to show that the sweep is unfinished.
        return bool((self._table.having(UNDER_WAY) | self._table.column("stale")).any())

    def _is_hungry(self) -> bool:
        """Whether a slot could start another point now.

        An adaptive search is asked as late as possible, to learn more.
        """
        compilers = len(self._compile.slots) * self._revision.recipe.builds
        has_room = len(self._tasks) < max(compilers + len(self._benchmark.slots), 1)
        return not self._backlog and has_room and (not compilers or len(self._building) < compilers)

    async def _evaluate(self, row: int) -> None:
        table, results = self._table, self._results
        urgency = Urgency.BASELINE if table.baseline[row] else Urgency.ASKED if table.forced[row] else Urgency.SWEEP
        built = await self._jobs.build(row, urgency, lambda: self._make_room(row))
        self._make_room(row)
        if built.result.status is not Status.OK:
            results.end(row, built, None)
            return
        if self._revision.recipe.builds or self._compile_only:
            self._recorder.record(Compiled(row, self._recorder.now(), built.result.cached, built.result.metrics))
        key = results.key_of(row, built.result)
        if key and not (self._compile_only or table.forced[row]) and (crash := results.crash_to_take(row, built)):
            built.result.crash = crash
            await self._jobs.locate(row, Binary(int(table.attempt[row]), built.result.bundle), built.result)
        if self._compile_only or (key and not table.forced[row] and self._shares_a_result(row, key, built)):
            return
        leads = key not in self._waiting
        self._waiting.setdefault(key, {})
        try:
            measured, report = await self._measure(row, built, urgency), ""
            if table.forced[row] and row in table.facts.to_sanitize:
                report = await self._jobs.sanitize(row, Binary(int(table.attempt[row]), built.result.bundle))
            results.end(row, built, measured, report)
            await self._referee.hear(row)
        except BinaryLostError:
            self.requeue([row])
        finally:
            if leads and not self._closed:
                waiting = self._waiting.pop(key).items()
                self.requeue([each for each, build in waiting if not results.take_another_rows(each, build)])

    def _make_room(self, row: int) -> None:
        """Notes that the row no longer needs a compile slot, so that another build can start."""
        self._building.discard(row)
        self.admit()

    def _shares_a_result(self, row: int, key: int, built: Done) -> bool:
        """Whether the row needs no measurement of its own.

        It then has a result for the same binary already, or gets one when a measurement in progress ends.
        """
        if self._results.take_another_rows(row, built):
            return True
        if key in self._waiting:
            self._waiting[key][row] = built
            return True
        return self._results.take_earlier(row, built)

    async def _measure(self, row: int, built: Done, urgency: Urgency) -> Done:
        binary = Binary(int(self._table.attempt[row]), built.result.bundle)
        measured = await self._jobs.measure(row, binary, urgency, known_outputs=self._referee.known_outputs(row))
        self.measured_workloads.add(int(self._table.workload[row]))
        if not measured.result.can_profile:
            return measured
        # The profile is a separate job, so that the timing is kept even if the profile crashes.
        try:
            profiled = await self._jobs.profile(row, binary, Urgency.BASELINE, Purpose.PROFILE, measured.slot)
        except SlotLostError:
            profiled = Done(Result(status=Status.RUN_ERROR, summary="its host was lost"))
        measured.result.metrics |= profiled.result.metrics
        if profiled.result.status is not Status.OK:
            measured.result.summary = f"The profile failed, and the timing stays: {profiled.result.summary}"
            self._recorder.notice_once(notices.PROFILE, f"#{row}: {measured.result.summary}")
        return dataclasses.replace(measured, inputs=tuple(dict.fromkeys([*measured.inputs, *profiled.inputs])))

    def _withdraw(self, row: int) -> None:
        for waiting in self._waiting.values():
            waiting.pop(row, None)
        if row in self._tasks:
            self._tasks[row].cancel()

    def _done(self, row: int, task: asyncio.Task[None]) -> None:
        del self._tasks[row]
        self._building.discard(row)
        if not task.cancelled() and (error := task.exception()):
            self._closed = True
            self._fail(error)
        elif self._table.status_of(row) is Status.QUEUED:
            # The row was queued again while this task was ending.
            self._asked.appendleft(row)
        self.admit()
