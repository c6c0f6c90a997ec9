"""Running one job for a row, until it is known which version of each input the job saw."""

import asyncio
import collections
import math
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from tuitune.engine.inputs.revision import Revision
from tuitune.engine.inputs.tracker import InputTracker
from tuitune.engine.recorder import Recorder
from tuitune.engine.slots.lanes import Lane, Urgency
from tuitune.engine.slots.slot import BinaryLostError
from tuitune.model import sanitizers
from tuitune.model.candidate import Lane as LaneName
from tuitune.model.candidate import Purpose, Status
from tuitune.model.errors import RunError
from tuitune.model.events import MadeFrom
from tuitune.model.inputs import CHANGED
from tuitune.model.objective import Objective
from tuitune.store.run_directory import attempt_folder
from tuitune.workers.jobs import Job, Result, Task

# A file that jobs write this many times in a row is their output. Fewer times could be the user's edits.
OWN_WRITES = 3
# After so many disturbed tries, a measurement is traced to see whether it writes the file itself.
TRACE_AFTER_TRIES = 2
MAX_TRIES = 8
# So that the next try starts clearly after the file's date, which has a coarse clock.
SETTLE_S = 0.03
# A later measurement has this many times the limit, so that only a hang ends it, and not the machine's noise.
REPEAT_TIMEOUT_FACTOR = 2


@dataclass(frozen=True)
class Binary:
    """A build that is ready to be measured."""

    attempt: int
    # The hash of all that it left in the attempt's folder.
    bundle: str | None


@dataclass(frozen=True)
class Done:
    result: Result
    slot: str = ""
    # The ids of its `InputsUsed`.
    inputs: tuple[str, ...] = ()


class Jobs:
    def __init__(self, recorder: Recorder, inputs: InputTracker, revision: Revision, lanes: tuple[Lane, Lane]) -> None:
        self._recorder = recorder
        self._table = recorder.table
        self._inputs = inputs
        self._revision = revision
        self._compile, self._benchmark = lanes
        # Under `compile.without`, by the values that reach a build. After the first, the others find it made.
        self._first_builds: dict[str, asyncio.Lock] = collections.defaultdict(asyncio.Lock)
        self._built: set[str] = set()

    def binary_of(self, row: int) -> Binary:
        """The binary that the row's result came from."""
        result = self._recorder.result_of(row)
        return Binary(result.built_in or result.attempt, result.bundle)

    def describe(self, task: Task, row: int, binary: Binary, purpose: Purpose = Purpose.ATTEMPT) -> Job:
        table, plan = self._table, self._revision.plan
        lane = plan.study.compile if task in (Task.BUILD, Task.LOCATE, Task.SANITIZE) else plan.study.benchmark
        params, workload = table.params_of(row), table.workloads[table.workload[row]]
        limit_s = table.facts.timeouts_s.get(row, lane.timeout_s)
        is_repeat = task in (Task.MEASURE, Task.PROFILE) and purpose is not Purpose.ATTEMPT
        return Job(
            task=task,
            recipe=self._revision.recipe,
            id=row,
            params=params,
            workload=workload,
            recorded=plan.recorded(workload, params),
            folder=attempt_folder(row, binary.attempt),
            timeout_s=self._repeat_timeout_s(row, limit_s) if is_repeat else limit_s,
            sampling_limit_s=limit_s,
            rechecks=purpose is Purpose.RECHECK,
            known_s=max(0.0, float(table.time_s[row])),
            may_give_up=purpose is Purpose.ATTEMPT and self._only_speed_counts(row),
            fresh=bool(table.forced[row]),
            bundle=binary.bundle,
            purpose=purpose,
        )

    def _only_speed_counts(self, row: int) -> bool:
        """Whether a slow row may get fewer samples. The baseline, and a row that the user asked for, may not."""
        table = self._table
        return table.ranked_by == Objective("time_s", "min") and not (table.baseline[row] or table.forced[row])

    def _repeat_timeout_s(self, row: int, limit_s: float) -> float:
        """The timeout for measuring again a row that passed the sweep, perhaps narrowly or under a higher limit."""
        benchmark, time_s = self._revision.plan.study.benchmark, float(self._table.time_s[row])
        calls = 1 + (benchmark.warmup or 0) + (benchmark.iterations or 1)
        return REPEAT_TIMEOUT_FACTOR * (max(limit_s, calls * time_s) if math.isfinite(time_s) else limit_s)

    async def build(self, row: int, urgency: Urgency, on_wait: Callable[[], object] = tuple) -> Done:
        """`on_wait` is called if the row waits for another row's build of the same binary, and needs no slot yet."""
        if not self._revision.recipe.builds:
            return Done(Result(status=Status.OK))
        job = self.describe(Task.BUILD, row, Binary(int(self._table.attempt[row]), None))
        if job.recipe.without and (values := repr(job.built_from)) not in self._built:
            if (turn := self._first_builds[values]).locked():
                on_wait()
            async with turn:
                if values not in self._built:
                    done = await self._run(self._compile, job, urgency, None)
                    self._built.add(values)
                    return done
        return await self._run(self._compile, job, urgency, None)

    async def measure(
        self,
        row: int,
        binary: Binary,
        urgency: Urgency,
        purpose: Purpose = Purpose.ATTEMPT,
        device: str | None = None,
        known_outputs: list[str] | None = None,
    ) -> Done:
        """Raises BinaryLostError, and for a named device SlotLostError."""
        job = replace(self.describe(Task.MEASURE, row, binary, purpose), known_outputs=known_outputs)
        measured = await self._run(self._benchmark, job, urgency, device)
        await self.locate(row, binary, measured.result)
        return measured

    async def locate(self, row: int, binary: Binary, crashed: Result) -> None:
        """Adds source lines to a crash. That needs a compile, so it runs in the compile lane."""
        if crashed.crash and crashed.crash.needs_locating and self._revision.recipe.builds:
            job = replace(
                self.describe(Task.LOCATE, row, binary, Purpose.LOCATE), stacks=[*crashed.crash.caught.stacks]
            )
            try:
                found, _ = await self._compile.run(job, Urgency.ASKED)
            except BinaryLostError:
                found = Result(status=Status.RUN_ERROR, summary="no host that compiles can read its binary.")
            crashed.add_lines(found)

    async def sanitize(self, row: int, binary: Binary) -> str:
        """The sanitizers' report on another build of the row. Nothing else of that build is kept."""
        limit_s = self.describe(Task.MEASURE, row, binary).timeout_s
        job = replace(self.describe(Task.SANITIZE, row, binary, Purpose.SANITIZE), sampling_limit_s=limit_s)
        done, _ = await self._compile.run(job, Urgency.ASKED)
        return done.trace if done.status is Status.OK else sanitizers.not_run(done.summary)

    async def profile(self, row: int, binary: Binary, urgency: Urgency, purpose: Purpose, device: str) -> Done:
        return await self._run(self._benchmark, self.describe(Task.PROFILE, row, binary, purpose), urgency, device)

    def to_profile(self, row: int) -> Job:
        return self.describe(Task.MEASURE, row, self.binary_of(row), Purpose.PROFILE)

    async def aside(self, lane: LaneName, job: Job) -> Result:
        """Runs a job that no result depends on, so its inputs are not recorded. Raises BinaryLostError."""
        return (await (self._compile if lane == "compile" else self._benchmark).run(job, Urgency.ASKED))[0]

    def is_current(self, row: int, done: Done) -> bool:
        """Whether a repeated measurement had the same inputs as the row's result. If not, it must be ignored."""
        return not self._table.stale[row] and self._table.facts.provenance.holds(done.inputs)

    def declared_inputs(self) -> MadeFrom:
        """The keys for a row that ends without a job, so that an edit queues it again."""
        nothing = Result(status=Status.CANCELLED)
        built, measured = (self._inputs.used_by(lane, nothing, self._revision) for lane in ("compile", "benchmark"))
        return MadeFrom(built, measured)

    async def _run(self, lane: Lane, job: Job, urgency: Urgency, slot_name: str | None) -> Done:
        own_writes: collections.Counter[str] = collections.Counter()
        changed: list[str] = []
        ever_changed: dict[str, None] = {}
        for tries in range(MAX_TRIES):
            traced = lane is self._benchmark and bool(changed) and tries >= TRACE_AFTER_TRIES
            result, slot = await lane.run(replace(job, traced=traced), urgency, slot_name)
            self._inputs.note_toolchain(slot.host, result.toolchain)
            written = [name for name in result.wrote if result.read.get(name) == CHANGED]
            own_writes = collections.Counter({name: own_writes[name] + 1 for name in written})
            shown = [name for name in written if traced or own_writes[name] >= OWN_WRITES]
            if changed := self._inputs.outputs.take(lane.name, result, self._revision, shown):
                ever_changed |= dict.fromkeys(changed)
                await asyncio.sleep(SETTLE_S)
            elif not traced:
                return Done(result, slot.name, self._inputs.used_by(lane.name, result, self._revision, slot.name))
        raise RunError(
            f"{', '.join(list(ever_changed)[:3])} keeps changing while jobs read it, so no result can be trusted. "
            "If one of the study's commands writes it, have that write in the candidate's own folder."
        )
