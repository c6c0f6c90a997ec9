"""One runner's life: start the slots, sweep, hold the finals, and obey the inbox meanwhile."""

import asyncio
import contextlib
import os
import platform
from collections.abc import Callable

import numpy as np

from tuitune.engine import study_link
from tuitune.engine.finals.finalize import finalize
from tuitune.engine.finals.rounds import Finals
from tuitune.engine.finals.warnings import warn_about_results
from tuitune.engine.recorder import Recorder, now
from tuitune.engine.revision import Revision, retired_rows
from tuitune.engine.slots.registry import SlotRegistry
from tuitune.engine.slots.slot import Pool
from tuitune.engine.sweep.dispatcher import Dispatcher
from tuitune.engine.sweep.drift import DriftWatch
from tuitune.engine.sweep.proposer import Proposer, SearchChoice, choose_search
from tuitune.engine.tasks import Tasks
from tuitune.model import commands, events
from tuitune.model.candidate import ACTIVE, RunState
from tuitune.model.errors import InputError, RunError, TuituneError
from tuitune.store.run_directory import RunSettings
from tuitune.study.plan import Plan
from tuitune.study.schema import MAX_COMPILE_JOBS

INBOX_POLL_S = 0.05
SYNC_EVERY_S = 2.0
# After edits that the user did not ask to re-run for. A build that writes to its own inputs must not loop.
MAX_RESTARTS = 2


class Runner:
    def __init__(self, recorder: Recorder, settings: RunSettings, plan: Plan, pool: Pool) -> None:
        self.recorder = recorder
        self._table = recorder.table
        self._settings = settings
        self._first_plan = plan
        self._pool = pool
        self._tasks = Tasks(self._fail)
        self._slots = SlotRegistry(recorder, self._tasks, self._fail, self._slots_changed)
        self._dispatcher: Dispatcher | None = None
        self._work: asyncio.Task[None] | None = None
        self._concluding = False
        self._restarts_left = MAX_RESTARTS
        # Set to the final state, or to the error that ended the run.
        self._ending: asyncio.Future[RunState] = asyncio.get_running_loop().create_future()

    async def run(self) -> RunState:
        """Raises RunError if the run itself fails. Either way the journal says how it ended, if it can."""
        state: RunState = "interrupted"
        problem = ""
        try:
            self._change_state("running")
            # A runner that was killed could not take back what it said it was waiting for.
            for topic in [topic for topic in self._table.facts.notices if topic.startswith("wait ")]:
                self.recorder.notice(topic)
            self._revise(self._first_plan)
            self._take_commands()
            await self._pool.open(self._slots)
            self._tasks.spawn(self._watch_inbox())
            self._tasks.spawn(self._sync_journal())
            state = await self._ending
        except (TuituneError, OSError) as error:
            problem = str(error)
            raise RunError(problem) from error
        except Exception as error:
            problem = f"tuitune itself failed: {error!r}"
            raise
        finally:
            await self._shut_down()
            with contextlib.suppress(*([RunError, OSError] if problem else [])):
                self.recorder.record(events.StateChanged(state, now(), error=problem))
                self.recorder.sync()
        return state

    def stop(self) -> None:
        if not self._ending.done():
            self._ending.set_result("interrupted")

    @property
    def _present(self) -> Dispatcher:
        assert self._dispatcher is not None
        return self._dispatcher

    def _fail(self, error: BaseException) -> None:
        if not self._ending.done():
            self._ending.set_exception(error)

    async def _shut_down(self) -> None:
        if self._dispatcher:
            self._tasks.adopt(self._dispatcher.close())
        await self._tasks.close()
        await self._slots.close()
        await self._pool.close()

    def _change_state(self, state: RunState) -> None:
        self.recorder.record(events.StateChanged(state, now(), os.getpid(), platform.node()))
        for lane in self._slots.lanes:
            lane.set_paused(state == "paused")

    def _slots_changed(self) -> None:
        if self._dispatcher:
            self._dispatcher.admit()

    def _revise(self, plan: Plan) -> bool:
        """Goes on with the study as it now stands. Returns whether it had changed."""
        recorder, table, settings = self.recorder, self._table, self._settings
        choice, revision = choose_search(plan, settings), Revision(recorder, settings, plan)
        if (old := self._dispatcher) is not None:
            if old.revision.plan.study == plan.study and not revision.changed_files():
                return False
            self._tasks.adopt(old.close())
            if in_hand := np.flatnonzero(table.having(ACTIVE)).tolist():
                recorder.record(events.Queued(in_hand))
        derived_before = table.facts.about.derived
        revision.adopt()
        recorder.notice("edited")
        proposer = Proposer(recorder, revision, settings, choice)
        recorder.record(_describe(revision, choice, proposer))
        self._slots.recipe = revision.recipe
        self._dispatcher = Dispatcher(
            recorder, revision, proposer, self._slots.lanes, self._fail, settings.compile_only
        )
        if table.facts.about.derived != derived_before:
            self._dispatcher.results.derive_again(set(derived_before))
        moved = study_link.uses_copy(recorder.run, plan) and settings.study_dir != settings.copy_dir
        advice = "The study is not where it was, so the run uses its own copy. `resume --study` finds it again."
        recorder.notice("moved", advice if moved else "")
        self._start_work()
        return True

    def _reload(self) -> bool | None:
        """None if the study now has a mistake. The run then goes on with the last good one."""
        try:
            changed = self._revise(study_link.load_plan(self.recorder.run, self._settings))
        except InputError as error:
            self.recorder.notice("study", f"Nothing was re-run: {error}")
            return None
        self.recorder.notice("study")
        return changed

    def _start_work(self) -> None:
        if self._work:
            self._work.cancel()
        self._concluding = False
        self._work = self._tasks.spawn(self._sweep_and_conclude(self._present))

    async def _sweep_and_conclude(self, dispatcher: Dispatcher) -> None:
        drift = DriftWatch(dispatcher)
        watching = self._tasks.spawn(drift.watch())
        try:
            await dispatcher.sweep()
        finally:
            # Not in the middle of a measurement, which would cost a new worker.
            drift.stop()
            if not dispatcher.is_idle:
                watching.cancel()
        self._concluding = True
        await watching
        # An edit during the sweep has mixed old results with new.
        if edited := dispatcher.revision.edited_files():
            self._restarts_left -= 1
            if self._restarts_left >= 0 and self._reload():
                return
            self.recorder.record(events.Outdated(edited))
            self.recorder.notice(
                "edited", f"{edited[0]} changed during the sweep, so the rows are stale. Resume the run."
            )
        if not self._settings.compile_only:
            await drift.finish()
            await Finals(dispatcher, dispatcher.proposer.seed).hold()
            warn_about_results(self.recorder)
            await finalize(dispatcher)
        this_work = self._work
        self._take_commands()
        if self._work is this_work and not self._ending.done():
            self._ending.set_result("interrupted" if self._settings.compile_only else "finished")

    async def _watch_inbox(self) -> None:
        while True:
            await asyncio.sleep(INBOX_POLL_S)
            self._take_commands()

    async def _sync_journal(self) -> None:
        while True:
            await asyncio.sleep(SYNC_EVERY_S)
            await asyncio.to_thread(self.recorder.sync)

    def _take_commands(self) -> None:
        if self._ending.done():
            return
        for command in self.recorder.run.inbox.take():
            self._obey(command)

    def _obey(self, command: commands.Command | None) -> None:
        match command:
            case commands.Stop():
                self.stop()
            case commands.Pause():
                self._change_state("paused")
            case commands.Resume():
                self._change_state("running")
            case commands.Resize(by):
                self._pool.resize(min(max(self._slots.compile_slots + by, 1), MAX_COMPILE_JOBS))
            case commands.Cancel(ids):
                self._present.cancel(self._rows(ids))
            case commands.Rerun(ids, timeout_s):
                self._add_work(lambda dispatcher: dispatcher.rerun(self._rows(ids), timeout_s))
            case commands.Try(workload, params):
                self._add_work(lambda dispatcher: dispatcher.try_point(workload, params))
            case None:
                self.recorder.notice("inbox", "A command in the inbox could not be read, and was dropped.")

    def _rows(self, ids: list[int]) -> list[int]:
        retired = retired_rows(self._table)
        return [row for row in dict.fromkeys(ids) if 0 <= row < self._table.size and not retired[row]]

    def _add_work(self, add: Callable[[Dispatcher], None]) -> None:
        self._restarts_left = MAX_RESTARTS
        if self._reload() is not None:
            add(self._present)
            if self._concluding:
                self._start_work()


def _describe(revision: Revision, choice: SearchChoice, proposer: Proposer) -> events.Described:
    plan, study = revision.plan, revision.plan.study
    sizes = {index: space.size for index, space in zip(revision.indices, plan.spaces, strict=True)}
    indices = range(len(revision.workloads))
    return events.Described(
        name=plan.name,
        backend=study.backend,
        parameters=list(plan.parameters),
        workloads=revision.workloads,
        objective=study.select.objective,
        direction=study.select.direction,
        margin=study.select.margin,
        strict=study.select.strict,
        strategy=choice.strategy,
        constraints=study.constraints,
        planned=[proposer.planned(index) for index in indices],
        space_sizes=[min(sizes[index].points, 2**63 - 1) if index in sizes else 0 for index in indices],
        space_sizes_exact=all(size.exact and size.points < 2**63 for size in sizes.values()),
        time_limit_s=choice.time_limit_s,
        derived={name: expression.text for name, expression in plan.derived.expressions.items()},
        baseline=study.baseline,
    )
