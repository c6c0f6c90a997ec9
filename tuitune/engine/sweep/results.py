"""Turning what the slots report into a row's result, and sharing it among rows with the same binary."""

import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator

import msgspec
import numpy as np
from msgspec.structs import replace

from tuitune.engine.jobs import Done
from tuitune.engine.recorder import Recorder
from tuitune.engine.sweep.alike_failures import AlikeFailures
from tuitune.engine.sweep.history import History, is_wrong_by_itself
from tuitune.engine.sweep.metrics import Metrics
from tuitune.engine.sweep.silence import Silence
from tuitune.model import samples, sanitizers
from tuitune.model.candidate import RETIRED, UNDER_WAY, Failure, Status
from tuitune.model.columns import MISSING
from tuitune.model.crash import Crash
from tuitune.model.events import Ended, MadeFrom
from tuitune.store.hashing import hash_of
from tuitune.workers.jobs import Result

# 52 bits, which any JSON reader keeps exactly.
_KEY_HEX_DIGITS = 13
# The stage of a failure that is carried over from an earlier attempt.
_RECALLED = "earlier attempt"
_WRONG_BEFORE_ADVICE = (
    "A candidate that was once wrong stays wrong until its binary or its inputs change. "
    "If you have mended a file that the study does not name, add that file to `inputs`."
)


class Results:
    def __init__(self, recorder: Recorder, metrics: Metrics, on_ended: Callable[[int], None], needs_time: bool) -> None:
        self._recorder = recorder
        self._table = table = recorder.table
        self._metrics = metrics
        self._on_ended = on_ended
        self._history = History(recorder)
        self._silence = Silence(table, needs_time)
        self._alike = AlikeFailures(recorder)
        # `_originals` has the rows that were measured for each key, and `_duplicates` the rows that share each one's
        # result. Both may contain outdated entries.
        self._originals: dict[int, dict[int, None]] = {}
        self._duplicates: dict[int, dict[int, None]] = {}
        # As `_originals`, but by key and status, so that many re-runs of one binary do not take quadratic time.
        self._by_status: dict[tuple[int, Status], dict[int, None]] = {}
        for row in np.flatnonzero((table.column("key") != 0) & ~table.having(UNDER_WAY)).tolist():
            self._index(row)

    def key_of(self, row: int, built: Result) -> int:
        """Returns a key that is equal for duplicates. It is 0 if there is no binary to compare."""
        if built.bundle is None:
            return 0
        table = self._table
        at_run_time = [(name, table.params[name][row]) for name in sorted(table.facts.about.run_time_parameters)]
        digest = hash_of(built.bundle, built.launch, int(table.workload[row]), *at_run_time)
        return int(digest[:_KEY_HEX_DIGITS], 16) or 1

    def take_another_rows(self, row: int, built: Done) -> bool:
        """Ends the row with the result of one that has the same binary, if there is one."""
        original = next(self._measured(self.key_of(row, built.result)), None)
        return original is not None and self._take(self._recorder.result_of(original), row, built, original)

    def take_earlier(self, row: int, built: Done) -> bool:
        """Ends the row with an earlier result of its own for the same binary, if there is one."""
        earlier = self._history.measurement_of(row, self.key_of(row, built.result))
        return earlier is not None and self._take(earlier, row, built, None)

    def crash_to_take(self, row: int, built: Done) -> Crash | None:
        """Returns the crash in the result that the row would share, so that it can be located in the row's source."""
        key = self.key_of(row, built.result)
        others = map(self._recorder.result_of, self._measured(key))
        result = next(others, None) or self._history.measurement_of(row, key)
        return result.crash if result else None

    def _take(self, measured: Ended, row: int, built: Done, duplicate_of: int | None) -> bool:
        if measured.crash and measured.crash.needs_locating and built.result.crash is None:
            return False
        self._end(_with_own_lines(self._with_build(measured, row, built, duplicate_of), built.result.crash))
        return True

    def restore(self, rows: Iterable[int]) -> None:
        """Restores each row's latest result whose inputs match the current ones, if it has one."""
        found = [earlier for row in rows if (earlier := self._history.current_again(row)) and not earlier.built_outside]
        for earlier in sorted(found, key=lambda result: result.duplicate_of is not None):
            row, table = earlier.id, self._table
            same = [each for each in self._measured(earlier.key) if table.measurement[each] == earlier.measurement]
            restored = replace(earlier, attempt=self._next_attempt(row), built_in=earlier.built_in or earlier.attempt)
            self._end(replace(restored, duplicate_of=next((each for each in same if each != row), None)))

    def end(self, row: int, built: Done, measured: Done | None, sanitizers_report: str = "") -> None:
        last = (measured or built).result
        event = Ended(
            id=row,
            attempt=int(self._table.attempt[row]),
            status=last.status,
            metrics={**built.result.metrics, **last.metrics},
            commands=[*built.result.commands, *(last.commands if measured else ())],
            measured_over_built=sorted(built.result.metrics.keys() & last.metrics.keys()) if measured else [],
            built_metrics=sorted(built.result.metrics.keys() - last.metrics.keys()),
            device=measured.slot if measured else None,
            cached=built.result.cached,
            checked=last.checked or last.status is Status.WRONG,
            reported_time=last.reported_time,
            key=self.key_of(row, built.result) if measured else 0,
            made_from=MadeFrom(built.inputs, measured.inputs if measured else ()),
            bundle=built.result.bundle,
            built_outside=_wrote_outside(built.result),
            measurement=self._table.facts.result_count + 1,
            sanitized=sanitizers_report.partition("\n")[0],
        )
        if last.outputs:
            given = self._history.output_digests(row, event.key, built.result.knows_dependencies)
            event.outputs = replace(last.outputs, earlier=tuple(each for each in given if each != last.outputs.digest))
        if last.status is not Status.OK:
            stage = "benchmark" if measured and last.status is not Status.COMPILE_ERROR else "compile"
            trace = sanitizers.with_report(last.trace, sanitizers_report)
            event.error, event.crash = Failure(stage, last.summary, trace), last.crash
        elif last.samples_s:
            event.samples_s, event.spread = last.samples_s, samples.spread(last.samples_s)
            event.time_s, event.too_short = statistics.median(last.samples_s), last.too_short
            event.shortened = last.shortened
        if last.status is Status.OK and last.summary:
            event.warnings = [last.summary]
        self._end(event, built.result.knows_dependencies)

    def cancel(self, row: int, made_from: MadeFrom) -> None:
        self._end(Ended(id=row, attempt=int(self._table.attempt[row]), status=Status.CANCELLED, made_from=made_from))

    def retire(self, row: int) -> None:
        attempt = int(self._table.attempt[row]) if self._table.errors[row] == RETIRED else self._next_attempt(row)
        self._end(Ended(id=row, attempt=attempt, status=Status.SKIPPED, error=RETIRED))

    def fail_later(self, row: int, stage: str, failure: Done) -> None:
        """Marks a row as failed that passed in the sweep, after a later measurement of the same binary failed."""
        result, earlier = failure.result, self._recorder.result_of(row)
        status = Status.RUN_ERROR if result.status is Status.SKIPPED else result.status
        failed = _failed(earlier, status, Failure(stage, result.summary, result.trace))
        if earlier.made_from:
            # A wrong answer stays valid when settings that affect only the timing change, such as the sample count.
            of_the_time = () if status is Status.WRONG else earlier.made_from.measure
            measure = tuple(dict.fromkeys([*of_the_time, *failure.inputs]))
            failed.made_from = MadeFrom(earlier.made_from.build, measure)
        self._end(replace(failed, crash=result.crash, device=failure.slot, duplicate_of=None))

    def show_vote(self, row: int, outvoted: Failure | None) -> None:
        """Marks a row as outvoted, or clears that mark. The result keeps its samples, so that it can be restored."""
        if self._table.errors[row] != outvoted:
            status = Status.WRONG if outvoted else Status.OK
            self._end(replace(self._recorder.result_of(row), status=status, error=outvoted), knows_build=False)

    def derive_again(self, old_names: set[str]) -> None:
        """Recomputes the derived metrics after their definitions changed.

        Stale rows are included, since they count again if their edit is undone.
        """
        for row in filter(self._can_be_recorded_again, np.flatnonzero(self._table.having([Status.OK])).tolist()):
            event = self._recorder.result_of(row)
            event.metrics = {name: value for name, value in event.metrics.items() if name not in old_names}
            self._recorder.record(self._metrics.complete(event))

    def judge_silence(self) -> None:
        """Applies the rule in `silence.py` again after an edit, which can change which rows have a reported time."""
        for row in self._silence.misjudged():
            self._record(self._recorder.result_of(row))

    def _can_be_recorded_again(self, row: int) -> bool:
        """A stale result of format 1 does not record its inputs, so recording it again would make it look current."""
        return not self._table.stale[row] or self._table.made_from[row] is not None

    def _next_attempt(self, row: int) -> int:
        return int(self._table.attempt[row]) + (self._table.status_of(row) not in UNDER_WAY)

    def _measured(self, key: int, status: Status | None = None) -> Iterator[int]:
        """Yields the rows that were measured themselves for this key, with the current measurement inputs."""
        table, today = self._table, self._table.facts.provenance
        listed = self._by_status.get((key, status), {}) if status else self._originals.get(key, {})

        def is_former(row: int) -> bool:
            has_status = table.status_of(row) is status if status else table.status_of(row) not in UNDER_WAY
            return not (has_status and table.key[row] == key and table.duplicate_of[row] == MISSING)

        for row in list(itertools.takewhile(is_former, listed)):
            del listed[row]
        return (
            row
            for row in listed
            if not is_former(row) and (made_from := table.made_from[row]) and today.holds(made_from.measure)
        )

    def _with_build(self, measured: Ended, row: int, built: Done, duplicate_of: int | None) -> Ended:
        assert measured.made_from is not None
        own = {name: value for name, value in built.result.metrics.items() if name not in measured.measured_over_built}
        return replace(
            measured,
            id=row,
            attempt=int(self._table.attempt[row]),
            duplicate_of=duplicate_of,
            cached=built.result.cached,
            metrics=measured.metrics | own,
            built_metrics=sorted({*measured.built_metrics, *own}),
            commands=[*built.result.commands, *measured.commands[len(built.result.commands) :]],
            made_from=MadeFrom(built.inputs, measured.made_from.measure),
            built_in=0,
            built_outside=_wrote_outside(built.result),
        )

    def _end(self, event: Ended, knows_build: bool = True) -> None:
        row, table = event.id, self._table
        event = self._unless_wrong_before(event, knows_build)
        duplicates = [each for each in self._duplicates.pop(row, ()) if table.duplicate_of[each] == row]
        duplicates = list(filter(self._can_be_recorded_again, duplicates))
        self._record(event)
        source = event if event.duplicate_of is None else self._recorder.result_of(event.duplicate_of)
        for duplicate in duplicates:
            if source.key == table.key[duplicate]:
                self._follow(duplicate, source)
            else:
                # The original was cancelled or now has another binary, so a duplicate becomes the new original.
                self._record(source := replace(self._recorder.result_of(duplicate), duplicate_of=None))
        if is_wrong_by_itself(event) and event.made_from and table.facts.provenance.holds(event.made_from.measure):
            # Other rows with this binary are wrong too, even if the user re-ran them and they passed.
            for other in list(self._measured(event.key, Status.OK)):
                if table.status_of(other) is Status.OK:
                    self._end(_failed(self._recorder.result_of(other), Status.WRONG, _as_recalled(event)))

    def _unless_wrong_before(self, event: Ended, knows_build: bool) -> Ended:
        if event.status is Status.OK and (wrong := self._wrong_before(event, knows_build)):
            return replace(_failed(event, Status.WRONG, _as_recalled(wrong)), duplicate_of=None)
        return event

    def _wrong_before(self, event: Ended, knows_build: bool) -> Ended | None:
        if event.made_from and not self._table.facts.provenance.holds(event.made_from.measure):
            return None
        wrong_rows = self._measured(event.key, Status.WRONG)
        others = filter(is_wrong_by_itself, map(self._recorder.result_of, wrong_rows))
        is_today = not (event.made_from and self._table.facts.provenance.is_stale(event.made_from))
        own = self._history.wrong_answer(event.id, event.key, knows_build and is_today)
        return own or next(others, None)

    def _follow(self, row: int, original: Ended) -> None:
        """Gives a duplicate its original's new measurement. The duplicate keeps its own build."""
        own = self._recorder.result_of(row)
        event = replace(original, id=row, attempt=own.attempt, duplicate_of=original.id, cached=own.cached)
        made_from = own.made_from and original.made_from and MadeFrom(own.made_from.build, original.made_from.measure)
        built = {name: own.metrics[name] for name in own.built_metrics if name in own.metrics}
        event = replace(
            event,
            made_from=made_from,
            built_in=own.built_in,
            built_outside=own.built_outside,
            metrics=original.metrics | built,
            built_metrics=sorted({*original.built_metrics, *built}),
        )
        self._record(self._unless_wrong_before(_with_own_lines(event, own.crash), knows_build=False))

    def _record(self, event: Ended) -> None:
        event = self._silence.judged(event)
        self._recorder.record(self._metrics.complete(replace(event, at=self._recorder.now())))
        self._index(event.id)
        self._alike.note(event)
        self._on_ended(event.id)
        for row in self._silence.misjudged_after(event.id):
            self._record(self._recorder.result_of(row))

    def _index(self, row: int) -> None:
        if (original := self._table.original_of(row)) != row:
            self._duplicates.setdefault(original, {})[row] = None
        elif key := int(self._table.key[row]):
            self._originals.setdefault(key, {})[row] = None
            self._by_status.setdefault((key, self._table.status_of(row)), {})[row] = None


def _with_own_lines(taken: Ended, own: Crash | None) -> Ended:
    """Gives a shared crash the source lines of the row that takes it.

    The same binary can come from different lines, after an edit or under another `#if`.
    """
    if taken.sanitized:
        error = taken.error and replace(taken.error, trace=sanitizers.without_report(taken.error.trace))
        taken = replace(taken, sanitized="", error=error)
    if not (taken.crash and taken.error):
        return taken
    is_same = own and msgspec.json.encode(own.caught.stacks) == msgspec.json.encode(taken.crash.caught.stacks)
    crash = taken.crash._replace(located=own.located if own and is_same else None)
    return replace(taken, crash=crash, error=Failure(taken.error.stage, crash.summary(), crash.trace()))


def _wrote_outside(built: Result) -> bool:
    return built.status is Status.OK and bool(set(built.wrote) - set(built.appended))


def _failed(event: Ended, status: Status, error: Failure) -> Ended:
    return replace(event, status=status, error=error, time_s=None, spread=None, samples_s=[], warnings=[])


def _as_recalled(wrong: Ended) -> Failure:
    """Carries an earlier wrong answer over. The summary is kept, so that the row stays in its group of failures."""
    assert wrong.error is not None
    if wrong.error.stage == _RECALLED:
        return wrong.error
    said = f"It was right this time, but attempt {wrong.attempt} of #{wrong.id} was wrong. {_WRONG_BEFORE_ADVICE}"
    return Failure(_RECALLED, wrong.error.summary, f"{said}\n\n{wrong.error.trace}")
