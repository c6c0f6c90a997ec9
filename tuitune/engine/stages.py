"""The stages that one revision of a study goes through: the sweep, the finals, profiles and `finalize`."""

import asyncio
import collections

import numpy as np

from tuitune.engine.finals.binaries import Binaries
from tuitune.engine.finals.finalize import finalize
from tuitune.engine.finals.rounds import Finals
from tuitune.engine.finals.warnings import warn_about_results
from tuitune.engine.inputs.tracker import InputTracker
from tuitune.engine.jobs import Jobs
from tuitune.engine.profiling.leaders import LeaderProfiling
from tuitune.engine.profiling.profiles import Profiles
from tuitune.engine.pruning import Pruning
from tuitune.engine.recorder import Recorder
from tuitune.engine.reloading.commit import commit
from tuitune.engine.reloading.prepare import Reload
from tuitune.engine.slots.registry import SlotRegistry
from tuitune.engine.slots.slot import Pool
from tuitune.engine.stopwatch import Stopwatch
from tuitune.engine.sweep.dispatcher import Dispatcher
from tuitune.engine.sweep.drift import DriftWatch
from tuitune.engine.sweep.metrics import Metrics
from tuitune.engine.sweep.referee import Referee
from tuitune.engine.sweep.results import Results
from tuitune.engine.sweep.scope import Scope
from tuitune.engine.tasks import all_of
from tuitune.model.commands import ProfileRows


class Stages:
    def __init__(
        self,
        reload: Reload,
        recorder: Recorder,
        inputs: InputTracker,
        slots: SlotRegistry,
        pool: Pool,
        stopwatch: Stopwatch,
        compile_only: bool,
        scope: Scope,
        asked_profiles: collections.deque[ProfileRows],
    ) -> None:
        """Commits the reload, and wires the parts together. Those of the last revision must have stopped."""
        # Whether the dispatcher is running, and so will take rows that are queued now.
        self.is_sweeping = False
        self.revision = revision = reload.revision
        proposer, self._lane = reload.proposer, slots.lanes[1]
        self._recorder, self._pool, self._elapsed_s = recorder, pool, stopwatch.elapsed_s
        metrics = Metrics(recorder.table, revision.plan.derived, recorder.result_of, recorder.notice_once)
        self._results = results = Results(recorder, metrics, proposer.ended, revision.plan.needs_time)
        self.mended = set(commit(reload, recorder, inputs, results, scope))
        self._scope = scope
        # Where the journal holds the stale results that this revision knows of.
        self._known_stale = recorder.table.column("offset")[recorder.table.column("stale")]
        proposer.begin()
        slots.recipe = revision.recipe
        self._jobs = jobs = Jobs(recorder, inputs, revision, slots.lanes)
        self._referee = referee = Referee(recorder, revision.recipe, results)
        self.dispatcher = Dispatcher(
            recorder, revision, proposer, jobs, results, referee, slots.lanes, slots.fail, compile_only, scope
        )
        self._binaries = binaries = Binaries(jobs, pool, revision.recipe.builds)
        seed = proposer.choice.seed
        self._finals = Finals(
            recorder, revision, jobs, results, referee, metrics, binaries, self._lane, self._elapsed_s, seed
        )
        self._drift = DriftWatch(recorder, jobs, results, metrics, self._lane, self.dispatcher.measured_workloads)
        plan, self._lanes = revision.plan, slots.lanes
        profiles = Profiles(recorder.table, plan, recorder.run.candidates, jobs.to_profile, jobs.aside, recorder.record)
        self._pruning = Pruning(recorder, plan.study) if revision.recipe.builds and not compile_only else None
        takes_all = plan.study.profile.candidates == "all"
        self.profiling = LeaderProfiling(recorder.table, profiles, asked_profiles, takes_all, recorder.now)

    def is_outdated(self, scope: Scope) -> bool:
        """Whether going on in this scope needs a new revision, even if the study is unchanged."""
        table = self._recorder.table
        stale = table.column("offset")[table.column("stale")]
        if scope is Scope.EVERYTHING:
            return self._scope is Scope.ASKED or bool(len(stale))
        return not np.isin(stale, self._known_stale).all()

    async def sweep(self, reloading: asyncio.Lock) -> None:
        async def dispatch() -> None:
            await self.dispatcher.sweep(reloading, self._elapsed_s)
            self.is_sweeping = False
            swept.set()

        self.is_sweeping, swept = True, asyncio.Event()
        self.dispatcher.requeue(self._binaries.take_lost())
        for row in self._referee.take_recalled():
            self.dispatcher.rerun([row], self._recorder.table.facts.timeouts_s.get(row))
        async with self.profiling.beside(follows_leaders=True):
            await all_of(
                [dispatch(), self._drift.watch(swept), *([self._pruning.watch(swept)] if self._pruning else [])]
            )

    async def hold_finals(self) -> bool:
        """Returns False if the sweep has more to do first."""
        await self._drift.finish()
        facts, workloads = self._recorder.table.facts, self.revision.indices
        async with self.profiling.beside(follows_leaders=False):
            if not (await self._referee.settle(workloads) and await self._finals.hold()):
                return False
        # A leader that failed in the finals may have changed which outputs are in the majority.
        results_before = facts.result_count
        return await self._referee.settle(workloads) and facts.result_count == results_before

    async def conclude(self) -> bool:
        """Returns False if the best's binary has to be built again first."""
        warn_about_results(self._recorder, self.revision.plan.parameters)
        await self.profiling.finish(at_once=max(len(lane.slots) for lane in self._lanes))
        command = self.revision.plan.study.select.finalize
        is_complete = await finalize(command, self._recorder, self._jobs, self._binaries, self._pool, self._lane)
        if is_complete and self._pruning:
            await self._pruning.finish()
        return is_complete
