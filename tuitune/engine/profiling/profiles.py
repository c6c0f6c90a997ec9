"""Running profilers on rows, and recording their results as events.

A profiler's failure never fails a row or the run.
"""

import collections
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from tuitune.engine.tasks import all_of
from tuitune.model import notices, plugins
from tuitune.model.candidate import Lane, Status
from tuitune.model.commands import ProfileRows
from tuitune.model.cost import COSTLY_CALL_S, SLOW_CALL_S
from tuitune.model.errors import TuituneError
from tuitune.model.events import Event, Noticed, Profiled
from tuitune.model.profile import Profile
from tuitune.model.table import Table
from tuitune.study.plan import Plan
from tuitune.workers.child.messages import ProfilerOrder
from tuitune.workers.child.profiling.profiler import Profiler
from tuitune.workers.jobs import Job, Result, Task

READING_PROFILERS = ("code",)
DEFAULT_PROFILERS = (*READING_PROFILERS, "counters")
# About how many calls a profiler makes.
CALLS = 4
# Extra time for a profiler that slows down the whole process, including Python's start-up.
SLOW_START_S = 120.0


class Profiles:
    def __init__(
        self,
        table: Table,
        plan: Plan,
        work_dir: Path,
        job_of: Callable[[int], Job],
        run: Callable[[Lane, Job], Awaitable[Result]],
        record: Callable[[Event], object],
    ) -> None:
        """`job_of` returns a job that measures a row again. `record` must also apply the event to the table."""
        self._table, self._plan, self._work_dir = table, plan, work_dir
        self._job_of, self._run, self._record = job_of, run, record
        self.study_profilers = DEFAULT_PROFILERS if plan.study.profile.use is None else tuple(plan.study.profile.use)
        self._unavailable: set[str] = set()
        # The latest profile for each binary and profiler, which other rows with the same binary reuse.
        self._by_binary: dict[tuple[int, str], Profiled] = {}

    async def take(self, rows: Sequence[int], at_once: int = 1) -> None:
        """Runs those of the study's profilers that have not yet run on these rows."""
        await self._take(self.study_profilers, rows, at_once, None)

    async def take_in_passing(self, row: int) -> None:
        """Profiles a leader that may soon be overtaken. If its calls are long, the default profilers do not call it."""
        is_cheap = not self._table.time_s[row] > COSTLY_CALL_S or self._plan.study.profile.use is not None
        await self._take(self.study_profilers if is_cheap else READING_PROFILERS, [row], 1, None)

    async def take_asked(self, asked: ProfileRows) -> None:
        rows = [row for row in dict.fromkeys(asked.ids) if 0 <= row < self._table.size]
        await self._take(
            list(dict.fromkeys([*(self.study_profilers or DEFAULT_PROFILERS), *asked.use])), rows, 1, asked
        )

    async def _take(self, names: Sequence[str], rows: Sequence[int], at_once: int, asked: ProfileRows | None) -> None:
        async def serve(name: str, pending: collections.deque[int]) -> None:
            is_named = name in (*(self._plan.study.profile.use or ()), *(asked.use if asked else ()))
            while pending:
                await self._take_one(pending.popleft(), name, asked is not None, is_named)

        queues = {name: collections.deque(rows) for name in names}
        await all_of(serve(name, pending) for name, pending in queues.items() for _ in range(at_once))

    async def _take_one(self, row: int, name: str, in_depth: bool, is_named: bool) -> None:
        table, measurement = self._table, int(self._table.measurement[row])
        if table.status_of(row) is not Status.OK or table.stale[row]:
            return
        known = table.profiles_of(row).get(name)
        if (known and known.in_depth and known.metrics) or (not in_depth and (known or name in self._unavailable)):
            return
        twin = self._by_binary.get((int(table.key[row]), name)) if table.key[row] and not in_depth else None
        try:
            profile = Profile(twin.profile.metrics) if twin else await self._profile(row, name, in_depth, is_named)
        except (TuituneError, OSError) as error:
            # Such as a lost binary, which is the same for every profiler.
            self._say(notices.PROFILER_FAILURE, f"A profile could not be taken, and the results stay: {error}")
            profile = Profile(note=f"Not profiled: {error}")
        if profile is None or table.measurement[row] != measurement or table.status_of(row) is not Status.OK:
            return
        if profile.lacking:
            self._say(notices.PROFILER.about(name), profile.lacking)
            self._unavailable.update([] if profile.metrics else [name])
        # A profiler's metric must not replace a name that the study already uses.
        taken = {*table.params, *table.workloads[table.workload[row]], *table.facts.about.derived}
        taken |= self._plan.derived.inputs_of(table.facts.about.objective) | {table.facts.about.objective}
        taken |= table.metrics.keys() - table.facts.profile_metrics
        metrics = {key: value for key, value in profile.metrics.items() if key not in taken}
        event = Profiled(row, name, measurement, in_depth, profile._replace(metrics=metrics))
        self._record(event)
        if metrics:
            self._by_binary[int(table.key[row]), name] = event

    async def _profile(self, row: int, name: str, in_depth: bool, is_named: bool) -> Profile | None:
        profiler: Profiler = plugins.load("profilers", name)()
        time_s = float(self._table.time_s[row]) if self._table.time_s[row] > 0 else 0.0
        if profiler.calls_kernel and time_s > SLOW_CALL_S and not is_named:
            return None
        job = self._job_of(row)
        if reason := profiler.why_not(self._plan.backend, self._work_dir / job.folder / job.recipe.artifact_name):
            return Profile(lacking=f"The profiler '{name}' does not apply: {reason}.") if is_named else None
        package = sys.modules[type(profiler).__module__.partition(".")[0]]
        order = ProfilerOrder(plugins.registered("profilers")[name].value, str(package.__file__), in_depth, time_s)
        timeout_s = job.timeout_s + CALLS * time_s * profiler.slowdown + SLOW_START_S * (profiler.slowdown > 1)
        job = replace(job, task=Task.PROFILER, profiler=order, timeout_s=timeout_s)
        if profiler.calls_kernel:
            result = await self._run("benchmark", job)
        else:
            result = await self._run("compile", replace(job, timeout_s=self._plan.study.compile.timeout_s))
        return result.profile or self._failure(row, name, result.summary)

    def _failure(self, row: int, name: str, cause: str) -> Profile:
        self._say(
            notices.PROFILER_FAILURE.about(name), f"The profiler '{name}' failed on #{row}, whose result stays: {cause}"
        )
        return Profile(note=f"The profiler '{name}' failed: {cause}")

    def _say(self, topic: notices.Topic, text: str) -> None:
        if topic.name not in self._table.facts.hints:
            self._record(Noticed(topic.name, text, topic.kind))
