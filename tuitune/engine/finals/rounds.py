"""Running the finals. All the rounds of one workload run on the same device."""

import asyncio
import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tuitune.engine.finals.admission import (
    finalists_of,
    in_order_of_choice,
    is_costly,
    racing_baseline,
    standing_outcome,
)
from tuitune.engine.finals.binaries import Binaries, PostponedError
from tuitune.engine.finals.recheck import Recheck
from tuitune.engine.finals.starved import Starvation
from tuitune.engine.inputs.revision import Revision
from tuitune.engine.jobs import Binary, Done, Jobs
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.slots.slot import SlotLostError
from tuitune.engine.sweep.metrics import Metrics
from tuitune.engine.sweep.referee import Referee
from tuitune.engine.sweep.results import Results
from tuitune.engine.tasks import all_of
from tuitune.model import notices, race
from tuitune.model.candidate import Purpose, Status
from tuitune.model.conclusions import unresolved_mask
from tuitune.model.events import Decided, RoundEnded
from tuitune.model.verdict import Limits, Outcome
from tuitune.study.schema import Select
from tuitune.workers.jobs import Result

# Unless the study sets `finals_time_s`, a workload's finals get the longer of this time and this share of its sweep.
MIN_BUDGET_S = 15.0
SHARE_OF_SWEEP = 0.5
# The number of finalists is limited so that the budget covers this many rounds.
AFFORDABLE_ROUNDS = 8
SLOT_WAIT_S = 0.1
RECENT_JOBS = 200
# Where a call's own time is unknown, a job is assumed to consist of this many calls.
CALLS_IN_A_PROGRAM = 50
# A reported time below this could be just the start-up time of the program.
PLAINLY_SLOW_S = 0.5


def budget_s(select: Select, sweep_s: float) -> float:
    """Returns the time budget for the finals of a workload whose sweep took `sweep_s`."""
    return select.finals_time_s or max(MIN_BUDGET_S, SHARE_OF_SWEEP * sweep_s)


@dataclass
class Finals:
    recorder: Recorder
    revision: Revision
    jobs: Jobs
    results: Results
    referee: Referee
    metrics: Metrics
    binaries: Binaries
    lane: Lane
    # How long the run has been working, not counting pauses.
    elapsed_s: Callable[[], float]
    seed: int

    def __post_init__(self) -> None:
        self._table = self.recorder.table
        self._select = self.revision.plan.study.select
        self._limits = Limits(self._select.rounds, self._select.finalists, self._select.finals_time_s or 0.0)
        self._recheck = Recheck(self.recorder, self.revision, self.jobs, self.results, self.binaries)

    async def hold(self) -> bool:
        """Runs the finals of all workloads, one on each device at a time. Returns False if any was postponed."""
        if not self._select.finalists:
            return await self._recheck.leaders()
        facts, workloads, elapsed_s = self._table.facts, self.revision.indices, self.elapsed_s()
        self._budget_s = budget_s(self._select, elapsed_s / len(workloads))
        if limit_s := facts.about.time_limit_s:
            self._budget_s = min(self._budget_s, max(limit_s - elapsed_s, 0.0) / len(workloads))
        settled = {each for each, outcome in facts.outcomes.items() if not outcome.is_outgrown_by(self._limits)}
        pending = [each for each in workloads if each not in settled or each in facts.reopened]
        postponed = []

        async def serve(device: str) -> None:
            while pending:
                workload = pending.pop(0)
                try:
                    await self._decide(workload, device)
                except PostponedError:
                    postponed.append(workload)
                except SlotLostError:
                    pending.append(workload)
                    return

        while pending:
            if not self.lane.slots:
                await asyncio.sleep(SLOT_WAIT_S)
            await all_of(serve(device) for device in self.lane.slots)
        return not postponed

    async def _decide(self, workload: int, device: str) -> None:
        table = self._table
        in_workload = table.rows_of(workload)
        # If a finalist fails, those that it eliminated deserve another chance, so the race restarts without it.
        while True:
            if table.column("stale")[in_workload].any() or not await self.referee.settle([workload]):
                raise PostponedError
            if not self.referee.can_vouch_for(workload):
                return
            finalists = finalists_of(table, workload, admitted := self._affordable())
            if not finalists or (self._select.strict and unresolved_mask(table)[in_workload].any()):
                return
            standing = standing_outcome(table, workload, self._limits)
            if outcome := standing or await self._race(workload, finalists, admitted, device):
                self.recorder.record(Decided(workload, outcome))
                return

    def _affordable(self) -> int:
        spans = self._table.facts.spans[-RECENT_JOBS:]
        costs_s = [span.ended_at - span.started_at for span in spans if span.lane == "benchmark" and not span.failed]
        cost_s = max(statistics.median(costs_s or [0.0]), 1e-6)
        # A race needs at least two finalists.
        return min(
            max(self._select.finalists, 2), max(race.MIN_FINALISTS, int(self._budget_s / cost_s / AFFORDABLE_ROUNDS))
        )

    async def _race(self, workload: int, finalists: list[int], admitted: int, device: str) -> Outcome | None:
        """Runs the rounds. Returns None if a finalist failed, and the failure is then recorded on its row."""
        table, select = self._table, self._select
        if not await self.binaries.are_there(finalists, Purpose.FINALS):
            raise PostponedError
        # Finalists with long calls are rechecked after the race, and only if they were not eliminated.
        if not await self._pass_recheck(np.array(finalists)[~is_costly(table, np.array(finalists))].tolist(), device):
            return None
        binaries = {row: self.jobs.binary_of(row) for row in finalists}
        sweep = {row: float(table.objective()[row]) for row in in_order_of_choice(table, workload, finalists)}
        contest = race.Race(sweep, racing_baseline(table, workload), table.ranked_by, select.margin, self.seed)
        deadline_s, starvation = self.elapsed_s() + self._budget_s, Starvation()
        while not contest.is_settled and contest.rounds < max(select.rounds, race.ROUNDS_FOR_AN_INTERVAL):
            if contest.rounds >= race.MIN_ROUNDS and self.elapsed_s() > deadline_s:
                break
            values = {}
            for row in contest.next_round():
                started_s = self.elapsed_s()
                values[row] = await self._value_of(row, binaries[row], device, starvation)
                if table.devices[row] == device:
                    call_s = self._call_s(row, self.elapsed_s() - started_s)
                    contest.calls_s[row] = min(call_s, contest.calls_s.get(row, call_s))
            if None in values.values():
                return None
            contest.record({row: value for row, value in values.items() if value is not None})
            self.recorder.record(RoundEnded(workload, contest.rounds, device, contest.standings()))
        outcome = contest.outcome()
        self._say_starved(workload, starvation.doubt(outcome))
        if not await self._pass_recheck([outcome.best, *outcome.tied, *outcome.undecided], device):
            return None
        outcome.drift = contest.drift(since_sweep=all(table.devices[row] == device for row in finalists))
        outcome.finalists, outcome.admitted = {row: int(table.measurement[row]) for row in finalists}, admitted
        outcome.limits = self._limits
        if outcome.kind == "baseline" and (named := table.baseline_of(workload)) is not None:
            outcome.best = named
        return outcome

    async def _pass_recheck(self, rows: list[int], device: str) -> bool:
        for row in rows:
            if not await self._recheck.passes(row, device):
                return False
        return True

    def _call_s(self, row: int, job_s: float) -> float:
        """Estimates the real time that one call takes.

        A program's self-reported time may be far from that, since it may make many calls or run on a simulator.
        """
        time_s = float(self._table.time_s[row])
        least_s = max(job_s / 2, PLAINLY_SLOW_S) if self._table.reported_time[row] else 0.0
        return time_s if least_s <= time_s <= job_s else job_s / CALLS_IN_A_PROGRAM

    def _say_starved(self, workload: int, rows: list[int]) -> None:
        text = (
            f"The threads of {', '.join(f'#{row}' for row in rows)} waited for cores that other work held, so the "
            "finals could not rule them out. Re-run them on a quiet machine."
        )
        self.recorder.notice(notices.STARVED.about(str(workload)), text if rows else "")

    async def _value_of(self, row: int, binary: Binary, device: str, starvation: Starvation) -> float | None:
        done = await self._measure(row, binary, device)
        if done.result.status is Status.OK:
            if (value := self.metrics.objective_of(row, done.result)) is not None:
                starvation.note(row, done.result)
                return value
            summary = f"Gave no value for {self._select.objective} this time"
            done = Done(Result(status=Status.RUN_ERROR, summary=summary, trace=summary), device, done.inputs)
        self.results.fail_later(row, "finals", done)
        return None

    async def _measure(self, row: int, binary: Binary, device: str) -> Done:
        job = row, binary, Urgency.SWEEP, Purpose.FINALS, device
        verified = functools.partial(self.binaries.verified, row, Purpose.FINALS)
        done = await verified(self.jobs.measure(*job, self.referee.known_outputs(row)))
        done = await self.referee.hear_again(row, binary, done)
        return await self.metrics.with_profile(row, done, lambda: verified(self.jobs.profile(*job)))
