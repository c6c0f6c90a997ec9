"""Holding each workload's finals on one device."""

import asyncio
import statistics
import time

import numpy as np

from tuitune.engine.recorder import now
from tuitune.engine.slots.lanes import Urgency
from tuitune.engine.slots.slot import SlotLostError
from tuitune.engine.sweep.dispatcher import Dispatcher
from tuitune.engine.sweep.drift import device_levels, drift_of
from tuitune.model import race
from tuitune.model.candidate import Purpose, Status
from tuitune.model.conclusions import unresolved_mask
from tuitune.model.events import Decided, RoundEnded
from tuitune.model.verdict import Outcome
from tuitune.study.plan import TIME_NAMES
from tuitune.study.schema import Select
from tuitune.workers.jobs import Result, Task

# Unless the study sets `finals_time_s`, a workload's finals may take the longer of these.
MIN_BUDGET_S = 15.0
SHARE_OF_SWEEP = 0.5
# No more are admitted than the budget could measure this many times.
AFFORDABLE_ROUNDS = 8
SLOT_WAIT_S = 0.1


def budget_s(select: Select, sweep_s: float) -> float:
    """For the finals of a workload whose sweep took so long."""
    return select.finals_time_s or max(MIN_BUDGET_S, SHARE_OF_SWEEP * sweep_s)


class Finals:
    def __init__(self, dispatcher: Dispatcher, seed: int) -> None:
        self._dispatcher = dispatcher
        self._recorder = dispatcher.recorder
        self._table = table = dispatcher.recorder.table
        self._select = dispatcher.revision.plan.study.select
        self._seed = seed
        workloads, elapsed_s = len(dispatcher.revision.indices), table.facts.elapsed_s(now())
        self._budget_s = budget_s(self._select, elapsed_s / workloads)
        if limit_s := table.facts.about.time_limit_s:
            self._budget_s = min(self._budget_s, max(limit_s - elapsed_s, 0.0) / workloads)

    async def hold(self) -> None:
        """Workloads race side by side, one a device."""
        facts = self._table.facts
        pending = [
            each for each in self._dispatcher.revision.indices if each not in facts.outcomes or each in facts.reopened
        ]

        async def serve(device: str) -> None:
            while pending:
                workload = pending.pop(0)
                try:
                    await self._decide(workload, device)
                except SlotLostError:
                    pending.append(workload)
                    return

        while pending and self._select.finalists:
            if not self._dispatcher.benchmark.slots:
                await asyncio.sleep(SLOT_WAIT_S)
            tasks = [asyncio.create_task(serve(device)) for device in self._dispatcher.benchmark.slots]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    async def _decide(self, workload: int, device: str) -> None:
        table = self._table
        # A finalist that fails takes its wins with it, so the race starts again without it.
        while finalists := self._finalists(workload):
            if self._select.strict and (unresolved_mask(table) & (table.column("workload") == workload)).any():
                return
            outcome = table.facts.outcomes.get(workload)
            if outcome is None or not self._still_holds(outcome, workload):
                outcome = await self._race(workload, finalists, device)
            if outcome is not None:
                self._recorder.record(Decided(workload, outcome))
                return

    def _finalists(self, workload: int, most: int | None = None) -> list[int]:
        table = self._table
        loss = table.loss()
        rows = np.flatnonzero(np.isfinite(loss) & (table.column("workload") == workload))
        # A binary does not race itself.
        originals = np.where(table.duplicate_of[rows] < 0, rows, table.duplicate_of[rows])
        rows = rows[(originals == rows) | (loss[originals] != loss[rows])]
        if self._select.objective == "time_s":
            # Nor does one that was measured twice, because the user re-ran a duplicate.
            _, firsts = np.unique(table.key[rows], return_index=True)
            rows = rows[(table.key[rows] == 0) | np.isin(np.arange(len(rows)), firsts)]
        if len(levels := device_levels(table, workload)) > 1:
            typical = statistics.median(levels.values())
            slowness = np.array([levels.get(name, typical) / typical for name in table.devices.values] + [1.0])
            loss = loss / slowness[table.devices.codes[: table.size]] ** np.sign(loss)
        finalists = race.admit(rows, loss[rows], most or self._affordable(), drift_of(table, workload))
        baseline = self._baseline(workload)
        return finalists + ([baseline] if baseline is not None and baseline not in finalists else [])

    def _affordable(self) -> int:
        spans = self._table.facts.spans
        costs_s = [span.ended_at - span.started_at for span in spans if span.lane == "benchmark" and not span.failed]
        cost_s = max(statistics.median(costs_s or [0.0]), 1e-6)
        # One finalist would have no one to beat.
        return min(
            max(self._select.finalists, 2), max(race.MIN_FINALISTS, int(self._budget_s / cost_s / AFFORDABLE_ROUNDS))
        )

    def _baseline(self, workload: int) -> int | None:
        table = self._table
        if (baseline := table.baseline_of(workload)) is None or not table.ranked()[baseline]:
            return None
        original = table.original_of(baseline)
        return original if table.objective()[original] == table.objective()[baseline] else baseline

    def _still_holds(self, outcome: Outcome, workload: int) -> bool:
        """Whether nothing that was re-run or added since could change it."""
        table, ranked = self._table, self._table.ranked()
        if not all(ranked[row] and table.attempt[row] == attempt for row, attempt in outcome.attempts.items()):
            return False
        return set(self._finalists(workload, outcome.admitted)) <= outcome.attempts.keys()

    async def _race(self, workload: int, finalists: list[int], device: str) -> Outcome | None:
        table, select, dispatcher = self._table, self._select, self._dispatcher
        admitted, baseline = self._affordable(), self._baseline(workload)
        builds = await asyncio.gather(*(dispatcher.build(row, Urgency.SWEEP, Purpose.FINALS) for row in finalists))
        built = dict(zip(finalists, builds, strict=True))
        sweep = {row: float(table.objective()[row]) for row in finalists}
        contest = race.Race(sweep, baseline, table.ranked_by, select.margin, self._seed)
        deadline = time.monotonic() + self._budget_s
        while not contest.is_settled and contest.rounds < select.rounds:
            if contest.rounds >= race.MIN_ROUNDS and time.monotonic() > deadline:
                break
            values = {row: await self._measure(row, built[row], device) for row in contest.next_round()}
            if None in values.values():
                return None
            contest.record({row: value for row, value in values.items() if value is not None})
            self._recorder.record(RoundEnded(workload, contest.rounds, device, contest.standings()))
        outcome = contest.outcome()
        outcome.attempts, outcome.admitted = {row: int(table.attempt[row]) for row in finalists}, admitted
        if outcome.kind == "baseline" and (named := table.baseline_of(workload)) is not None:
            outcome.best = named
        return outcome

    def _needs_profile(self, row: int, built: Result, measured: Result) -> bool:
        """Whether the objective comes from the profile, which varies as a time does."""
        table, plan = self._table, self._dispatcher.revision.plan
        known = {*TIME_NAMES, *table.params, *table.workloads[table.workload[row]], *built.metrics, *measured.metrics}
        return not plan.derived.inputs_of(self._select.objective) <= known

    async def _measure(self, row: int, built: Result, device: str) -> float | None:
        """None if the finalist failed, which its row then shows."""
        dispatcher, result = self._dispatcher, built
        if built.status is Status.OK:
            job = dispatcher.revision.job(Task.MEASURE, row, built, purpose=Purpose.FINALS)
            result, _ = await dispatcher.benchmark.run(job, Urgency.SWEEP, device)
        if result.status is Status.OK and result.can_profile and self._needs_profile(row, built, result):
            job = dispatcher.revision.job(Task.PROFILE, row, built, purpose=Purpose.FINALS)
            profiled, _ = await dispatcher.benchmark.run(job, Urgency.SWEEP, device)
            result.metrics |= profiled.metrics
            result = result if profiled.status is Status.OK else profiled
        if result.status is Status.OK:
            if (value := dispatcher.results.value_of(row, result)) is not None:
                return value
            summary = f"Gave no value for {self._select.objective} this time"
            result = Result(status=Status.RUN_ERROR, summary=summary, trace=summary)
        dispatcher.results.fail_in_finals(row, result, device)
        return None
