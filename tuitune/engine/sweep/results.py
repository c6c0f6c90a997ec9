"""Turning what the slots report into a row's result, and handing it on to the row's duplicates."""

import statistics
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from tuitune.engine.recorder import Recorder, now
from tuitune.engine.revision import Revision
from tuitune.model import samples
from tuitune.model.candidate import BUILT_IN_NAMES, FAILED, UNDER_WAY, Failure, Status
from tuitune.model.events import Ended
from tuitune.model.text import cause_of
from tuitune.workers.jobs import Result

# How many candidates must fail alike, with none sound, before the user is told.
ALIKE_FAILURES = 5


class Results:
    def __init__(self, recorder: Recorder, revision: Revision, on_ended: Callable[[int], None]) -> None:
        self._recorder = recorder
        self._table = table = recorder.table
        self._revision = revision
        self._on_ended = on_ended
        self._causes: list[str] | None = None if table.having([Status.OK]).any() else []
        # Who is measured for each key, and who has taken or waits for that result.
        self._owners: dict[int, int] = {}
        self._duplicates: dict[int, list[int]] = {}
        self._waiting: dict[int, dict[int, Result]] = {}
        current = (table.column("key") != 0) & ~table.column("stale") & ~table.having(UNDER_WAY)
        for row in np.flatnonzero(current).tolist():
            if (original := table.original_of(row)) == row:
                self._owners.setdefault(int(table.key[row]), row)
            else:
                self._duplicates.setdefault(original, []).append(row)

    def needs_measuring(self, row: int, key: int, built: Result) -> bool:
        """If not, the row has its result, or gets it when the row that it duplicates ends."""
        table = self._table
        owner = self._owners.setdefault(key, row) if key else row
        if table.forced[row] or not key:
            return True
        if owner == row:
            if keeps := bool(table.stale[row]) and table.key[row] == key:
                self._end(self._copy(self._recorder.result_of(row), row, built, duplicate_of=None))
            return not keeps
        if table.status_of(owner) in UNDER_WAY:
            self._waiting.setdefault(owner, {})[row] = built
        else:
            self._follow(row, self._recorder.result_of(owner), built)
        return False

    def forget(self, row: int) -> None:
        """The row no longer waits for another's result."""
        for waiting in self._waiting.values():
            waiting.pop(row, None)

    def end(self, row: int, built: Result, measured: Result | None, key: int, device: str | None) -> list[int]:
        """Records a job's result. Returns the rows that waited for it in vain, to be run themselves."""
        last = measured or built
        event = Ended(
            id=row,
            attempt=int(self._table.attempt[row]),
            status=last.status,
            at=now(),
            metrics={**built.metrics, **last.metrics},
            commands=[*built.commands, *(measured.commands if measured else ())],
            measured_over_built=sorted(built.metrics.keys() & measured.metrics.keys()) if measured else [],
            device=device,
            cached=built.cached,
            checked=last.checked or last.status is Status.WRONG,
            key=key,
        )
        if last.status is not Status.OK:
            stage = "benchmark" if measured and last.status is not Status.COMPILE_ERROR else "compile"
            event.error = Failure(stage, last.summary, last.trace)
        elif last.samples_s:
            event.samples_s, event.spread = last.samples_s, samples.spread(last.samples_s)
            event.time_s = statistics.median(last.samples_s)
        if last.status is Status.OK and last.summary:
            event.warnings = [last.summary]
        return self._end(self._with_derived(event))

    def cancel(self, row: int) -> list[int]:
        self.forget(row)
        return self._end(Ended(id=row, attempt=int(self._table.attempt[row]), status=Status.CANCELLED, at=now()))

    def fail_in_finals(self, row: int, failure: Result, device: str) -> None:
        status = Status.RUN_ERROR if failure.status is Status.SKIPPED else failure.status
        error = Failure("finals", failure.summary, failure.trace)
        earlier = self._recorder.result_of(row)
        failed = replace(earlier, status=status, at=now(), error=error, device=device, time_s=None, spread=None)
        self._end(replace(failed, metrics=self._reported(earlier), samples_s=[]))

    def derive_again(self, old_names: set[str]) -> None:
        """After the study's derived metrics changed."""
        for row in np.flatnonzero(self._table.having([Status.OK]) & ~self._table.column("stale")).tolist():
            event = self._recorder.result_of(row)
            event.metrics = {name: value for name, value in event.metrics.items() if name not in old_names}
            self._recorder.record(self._with_derived(event))

    def value_of(self, row: int, measured: Result) -> float | None:
        """The objective, from a further measurement of a row. A compiler's or profiler's metrics stay."""
        metrics = {**self._table.metrics_of(row), **measured.metrics}
        time_s = statistics.median(measured.samples_s) if measured.samples_s else None
        event = Ended(id=row, status=Status.OK, time_s=time_s, samples_s=measured.samples_s, metrics=metrics)
        objective = self._table.facts.about.objective
        return time_s if objective == "time_s" else self._with_derived(event).metrics.get(objective)

    def _end(self, event: Ended) -> list[int]:
        row, table = event.id, self._table
        if (old_key := int(table.key[row])) != event.key and self._owners.get(old_key) == row:
            del self._owners[old_key]
        waiting = self._waiting.pop(row, {})
        if event.status is Status.CANCELLED:
            self._owners = {key: owner for key, owner in self._owners.items() if owner != row}
        duplicates = [each for each in self._duplicates.pop(row, ()) if table.duplicate_of[each] == row]
        self._record(event)
        source = event
        for duplicate in duplicates:
            if source.key == table.key[duplicate]:
                self._follow(duplicate, source, None)
            else:
                # The row was cancelled or built something else, so its duplicates' result is now their own.
                source = replace(self._recorder.result_of(duplicate), duplicate_of=None)
                self._owners.setdefault(source.key, duplicate)
                self._record(source)
        in_vain = []
        for follower, built in waiting.items():
            if self._revision.key_of(follower, built) == event.key:
                self._follow(follower, event, built)
            else:
                in_vain.append(follower)
        return in_vain

    def _follow(self, row: int, original: Ended, built: Result | None) -> None:
        self._duplicates.setdefault(original.id, []).append(row)
        self._record(self._copy(original, row, built, duplicate_of=original.id))

    def _copy(self, original: Ended, row: int, built: Result | None, duplicate_of: int | None) -> Ended:
        event = replace(original, id=row, attempt=int(self._table.attempt[row]), at=now(), duplicate_of=duplicate_of)
        event.cached = built.cached if built else bool(self._table.cached[row])
        own = (
            {name: value for name, value in built.metrics.items() if name not in original.measured_over_built}
            if built
            else {}
        )
        event.metrics = self._reported(original) | own
        if built:
            event.commands = [*built.commands, *original.commands[len(built.commands) :]]
        return self._with_derived(event)

    def _reported(self, event: Ended) -> dict[str, float]:
        computed = {*self._revision.plan.derived.expressions, *samples.STATISTIC_NAMES}
        return {name: value for name, value in event.metrics.items() if name not in computed}

    def _with_derived(self, event: Ended) -> Ended:
        table = self._table
        known = {**table.workloads[table.workload[event.id]], **table.params_of(event.id)}
        # A command may well print its own parameters back.
        reported = self._reported(event).items()
        event.metrics = {name: value for name, value in reported if name not in known and name not in BUILT_IN_NAMES}
        if event.status is Status.OK:
            event.metrics |= samples.summary(event.samples_s)
            time = {} if event.time_s is None else {"time_s": event.time_s}
            derived, problems = self._revision.plan.derived.compute({**known, **event.metrics, **time})
            event.metrics |= derived
            for name, problem in problems.items():
                if f"metric {name}" not in table.facts.notices:
                    self._recorder.notice(f"metric {name}", problem)
        return event

    def _record(self, event: Ended) -> None:
        self._recorder.record(event)
        self._watch_for_alike_failures(event)
        self._on_ended(event.id)

    def _watch_for_alike_failures(self, event: Ended) -> None:
        if event.status is Status.OK:
            self._causes = None
            self._recorder.notice("alike")
        elif self._causes is not None and event.error and event.status in FAILED:
            self._causes.append(cause_of(event.error.summary))
            if len(self._causes) == ALIKE_FAILURES and len(set(self._causes)) == 1:
                text = f"The first {ALIKE_FAILURES} candidates all failed alike: {event.error.summary}"
                self._recorder.notice("alike", f"{text} (the fault may be in the study; the rest still run)")
            del self._causes[ALIKE_FAILURES + 1 :]
