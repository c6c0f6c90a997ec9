"""One runner's life: start the slots, take the study through its stages, and obey the inbox meanwhile."""

import asyncio
import collections
import contextlib
import functools
from collections.abc import Callable, Collection

from tuitune.engine.inputs.revision import recipe_for
from tuitune.engine.inputs.study_copy import StudyCopy
from tuitune.engine.inputs.tracker import InputTracker
from tuitune.engine.local.prebuilt import is_of_the_toolchain
from tuitune.engine.recorder import Recorder
from tuitune.engine.reloading.prepare import Reload, Reloader
from tuitune.engine.slots.registry import SlotRegistry
from tuitune.engine.slots.slot import Pool
from tuitune.engine.stages import Stages
from tuitune.engine.stopwatch import Stopwatch
from tuitune.engine.sweep.scope import Scope
from tuitune.engine.tasks import Tasks, cancel_all
from tuitune.model import commands, events, notices
from tuitune.model.candidate import UNDER_WAY, RunState
from tuitune.model.conclusions import retired_rows, stale_left
from tuitune.model.errors import InputError, RunError, TuituneError
from tuitune.store.room import Place
from tuitune.store.run_directory import RunSettings
from tuitune.study.plan import Plan
from tuitune.study.schema import MAX_COMPILE_JOBS

INBOX_POLL_S = 0.05
SYNC_EVERY_S = 2.0
# The most passes through the stages with no user command, so that ever-changing inputs cannot loop.
MAX_PASSES = 8
# A further fill is needed only if all the filled-in configurations failed on some workload.
MAX_FILLS = 4
_MOVED = "The study is not where it was, so the run uses its own copy. `resume --study` finds it again."


class Runner:
    def __init__(self, recorder: Recorder, settings: RunSettings, plan: Plan, pool: Pool, scope: Scope) -> None:
        self._recorder = recorder
        self._table = recorder.table
        self._settings = settings
        self._first_plan = plan
        self._pool = pool
        self._scope = scope
        self._place = Place(recorder.run.path)
        self._tasks = Tasks(self._fail)
        self._stopwatch = Stopwatch(recorder)
        self._copy = StudyCopy(recorder.run, settings)
        self._inputs = InputTracker(recorder, self._copy)
        self._slots = SlotRegistry(recorder, self._tasks, self._fail, self._slots_changed, self._inputs.note_toolchain)
        self._reloader = Reloader(recorder, settings)
        # Held from the start of a reload until it is committed or refused.
        self._reloading = asyncio.Lock()
        self._stages: Stages | None = None
        self._has_compiled = False
        self._asked_profiles: collections.deque[commands.ProfileRows] = collections.deque()
        self._fills = 0
        self._work: asyncio.Task[None] | None = None
        # Set to the final state, or to the error that ended the run.
        self._ending: asyncio.Future[RunState] = asyncio.get_running_loop().create_future()

    async def run(self) -> RunState:
        """Raises RunError if the run itself fails. Either way the journal says how it ended, if it can."""
        state: RunState = "interrupted"
        problem = ""
        try:
            if self._table.facts.is_live:
                # The last runner was killed. Its time ends at its last event, even if we have its process id.
                self._recorder.record(events.StateChanged("interrupted", self._table.facts.last_at))
            self._change_state("running")
            # A killed runner could not withdraw its notices that it was waiting.
            for said in list(self._table.facts.notices.values()):
                if said.kind is notices.NoticeKind.WAITING:
                    self._recorder.notice(notices.Topic(said.topic))
            for work in (self._control(), self._stopwatch.keep_ticking(), self._sync_journal()):
                self._tasks.spawn(work)
            state = await self._ending
        except (TuituneError, OSError) as error:
            problem = self._place.moved_message if self._place.has_moved() else str(error)
            raise RunError(problem) from error
        except Exception as error:
            problem = f"tuitune itself failed: {error!r}"
            raise
        finally:
            await self._shut_down()
            with contextlib.suppress(*([RunError, OSError] if problem else [])):
                if self._stages:
                    self._inputs.outputs.record_as_left(self._stages.revision.plan.directory)
                ended = events.StateChanged(state, self._recorder.now(), error=problem, compiled=self._has_compiled)
                self._recorder.record(ended)
                self._recorder.sync()
        return state

    def stop(self) -> None:
        self._end("interrupted")

    @property
    def _present(self) -> Stages:
        assert self._stages is not None
        return self._stages

    def _end(self, state: RunState) -> None:
        if not self._ending.done():
            self._ending.set_result(state)

    def _fail(self, error: BaseException) -> None:
        if not self._ending.done():
            self._ending.set_exception(error)

    async def _shut_down(self) -> None:
        if self._stages:
            self._tasks.adopt(self._stages.dispatcher.close())
        await self._tasks.close()
        await self._slots.close()
        await self._pool.close()

    def _change_state(self, state: RunState) -> None:
        self._stopwatch.change_state(state)
        for lane in self._slots.lanes:
            lane.set_paused(state == "paused")

    def _slots_changed(self) -> None:
        if self._stages:
            self._stages.dispatcher.admit()

    async def _sync_journal(self) -> None:
        while True:
            await asyncio.sleep(SYNC_EVERY_S)
            await asyncio.to_thread(self._recorder.sync)

    async def _control(self) -> None:
        self._inputs.name_changes(self._inputs.outputs.look_for_edits(self._first_plan.directory))
        if self._settings.built_ahead and not self._settings.compile_only and self._first_plan.backend.builds:
            await self._look_for_compiler()
        self._commit(await self._reloader.first(self._first_plan))
        await self._take_commands()
        await self._pool.open(self._slots)
        await self._start_work()
        while True:
            assert self._work is not None
            ended, _ = await asyncio.wait([self._work], timeout=INBOX_POLL_S)
            await self._take_commands()
            if self._work in ended:
                self._work.result()
                await self._present.profiling.take_asked()
                self._has_compiled = self._settings.compile_only
                is_unfinished = self._settings.compile_only or self._table.having(UNDER_WAY).any()
                return self._end("interrupted" if is_unfinished else "finished")

    async def _look_for_compiler(self) -> None:
        today = self._table.facts.provenance
        recipe = recipe_for(self._first_plan, {}, today.outputs())
        if problem := await self._pool.do_without_compiler(recipe, today.read_by("compile")):
            built_from = {name for used in today.used.values() if used.lane == "compile" for name in used.files}
            self._reloader.unheeded = set(filter(is_of_the_toolchain, built_from - today.read_by("benchmark")))
            text = f"The builds are measured as they were made, since this machine cannot compile: {problem}"
            self._recorder.notice(notices.NO_COMPILER, text)

    # The stages

    async def _start_work(self) -> None:
        await cancel_all(filter(None, [self._work]))
        self._work = self._tasks.spawn(self._go_through_stages())

    async def _go_through_stages(self) -> None:
        for _ in range(MAX_PASSES):
            await self._present.sweep(self._reloading)
            is_search_over = self._present.dispatcher.is_search_over
            await self._slots.wait_for_toolchains()
            if await self._take_edits():
                continue
            if self._settings.compile_only or self._leaves_rows():
                return
            if not is_search_over:
                continue
            are_decided = await self._present.hold_finals()
            if not await self._take_edits() and are_decided and not await self._fill() and await self._conclude():
                return
        raise RunError(f"the study's inputs changed during the sweep {MAX_PASSES} times in a row.")

    async def _fill(self) -> bool:
        """Queues what `resume --fill` asks for, and returns whether there was any."""
        if self._settings.fill is None or self._fills >= MAX_FILLS:
            return False
        # Imported late, since it would slow the start of every run.
        from tuitune.analysis.dispatch.gaps import gaps_to_fill

        async with self._reloading:
            self._fills += 1
            return self._present.dispatcher.fill(
                await asyncio.to_thread(gaps_to_fill, self._table, self._settings.fill)
            )

    def _leaves_rows(self) -> bool:
        """Whether a partial re-run leaves rows unmeasured. The finals must then wait, or they would omit those."""
        unmeasured = self._table.column("stale") | self._table.having(UNDER_WAY)
        return self._scope is not Scope.EVERYTHING and bool(unmeasured.any())

    async def _conclude(self) -> bool:
        is_done, revision = await self._present.conclude(), self._present.revision
        if revision.plan.study.select.finalize:
            self._inputs.outputs.add_created("benchmark", await self._reloader.newly_matched(revision))
        return is_done

    async def _take_edits(self) -> bool:
        """Applies edits to the study, between two stages. Returns whether the run must go back to its sweep."""
        async with self._reloading:
            present, table = self._present.revision, self._table
            self._inputs.outputs.note_appeared(await self._reloader.newly_matched(present))
            is_outdated = self._present.is_outdated(self._scope)
            try:
                reload = await self._reloader.if_changed(present, is_outdated)
                self._recorder.notice(notices.STUDY)
            except InputError as error:
                self._recorder.notice(notices.STUDY, f"The run goes on with the study as it last was: {error}")
                reload = await self._reloader.if_files_changed(present, is_outdated)
            if reload is not None:
                results_before = table.facts.result_count
                self._commit(reload)
                has_work = table.facts.result_count != results_before or not self._present.dispatcher.is_idle
                return has_work or reload.revision.plan is not present.plan or self._scope is not Scope.EVERYTHING
            self._inputs.say_what_is_stale()
            # A host that has just joined may have another toolchain.
            return self._present.is_outdated(self._scope)

    def _commit(self, reload: Reload) -> None:
        settings, scope = self._settings, self._scope
        if self._stages:
            self._stages.dispatcher.close()
        self._stages = Stages(
            reload,
            self._recorder,
            self._inputs,
            self._slots,
            self._pool,
            self._stopwatch,
            settings.compile_only,
            scope,
            self._asked_profiles,
        )
        has_moved = self._copy.holds(reload.revision.plan) and settings.study_dir != settings.copy_dir
        self._recorder.notice(notices.MOVED, _MOVED if has_moved else "")

    # Commands

    async def _take_commands(self) -> None:
        self._place.require_unmoved()
        self._recorder.run.lock.require_kept()
        for command in self._recorder.run.inbox.take():
            if self._ending.done():
                # It stays in the inbox, for the next runner.
                return
            await self._obey(command)
        self._present.mended.clear()

    async def _obey(self, command: commands.Command | None) -> None:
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
                self._present.dispatcher.cancel(self._rows(ids))
            case commands.Rerun():
                await self._add_work(functools.partial(self._rerun, command), command.only)
            case commands.Try(workload, params):
                await self._add_work(lambda stages: stages.dispatcher.try_point(workload, params), only=True)
            case commands.ProfileRows():
                self._asked_profiles.append(command)
            case None:
                self._recorder.notice(notices.INBOX, "A command in the inbox could not be read, and was dropped.")

    def _rerun(self, asked: commands.Rerun, stages: Stages) -> None:
        rows = self._rows(asked.ids, () if asked.sanitize else stages.mended)
        stages.dispatcher.rerun(rows, asked.timeout_s, asked.sanitize)

    def _rows(self, ids: list[int], mended: Collection[int] = ()) -> list[int]:
        """The valid rows among `ids`. Those in `mended` got their earlier result back from an undone edit."""
        retired = retired_rows(self._table)
        known = [row for row in dict.fromkeys(ids) if 0 <= row < self._table.size]
        return [row for row in known if not retired[row] and row not in mended]

    async def _add_work(self, add: Callable[[Stages], None], only: bool) -> None:
        async with self._reloading:
            scope = Scope.EVERYTHING if not only else Scope.ASKED if self._scope is Scope.ASKED else Scope.SWEEP
            try:
                reload = await self._reloader.if_changed(self._present.revision, self._present.is_outdated(scope))
            except InputError as error:
                self._recorder.notice(notices.STUDY, f"Nothing was re-run: {error}")
                return
            self._recorder.notice(notices.STUDY)
            self._inputs.outputs.note_command()
            restarts = self._work is not None and (reload is not None or not self._present.is_sweeping)
            if restarts or reload:
                await cancel_all([*filter(None, [self._work]), *(self._present.dispatcher.close() if reload else ())])
            self._scope = scope
            if reload:
                self._commit(reload)
            add(self._present)
            if scope is Scope.SWEEP and not stale_left(self._table).any():
                # No stale row is left, so the run goes on with its whole scope.
                self._scope = Scope.EVERYTHING
            if restarts:
                await self._start_work()
