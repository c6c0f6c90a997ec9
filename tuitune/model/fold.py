"""What each event does to a table."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tuitune.model import events
from tuitune.model.attempts import Attempts
from tuitune.model.candidate import ACTIVE, STATUS_CODE, UNDER_WAY, Status
from tuitune.model.columns import MISSING
from tuitune.model.conclusions import verdicts
from tuitune.model.facts import ProfileTaken
from tuitune.model.notices import NoticeKind
from tuitune.model.table import Table
from tuitune.model.tally import note_replaced

# An event, and the offset at which the journal holds it.
Entry = tuple[events.Event, int]

# These may come with every candidate. They use no rows, so the attempts before them can wait to be written.
_ROWLESS = (events.InputsUsed, events.OutputsCompared)


class MisplacedEventError(IndexError):
    """An event cannot follow those before it. It has changed nothing."""

    def __init__(self, offset: int) -> None:
        super().__init__(f"the event at byte {offset} cannot follow those before it")
        self.offset = offset


def apply_event(table: Table, event: events.Event, offset: int = MISSING) -> None:
    apply_events(table, [(event, offset)])


def apply_events(table: Table, entries: Iterable[Entry]) -> None:
    """Stops at the first misplaced event, with all those before it applied."""
    table.version += 1
    attempts = Attempts(table)
    gather = attempts.handlers()
    offset = MISSING
    try:
        for event, offset in entries:
            if handler := gather.get(type(event)):
                handler(event, offset)
                continue
            if not isinstance(event, _ROWLESS):
                attempts.write()
            if fold := _FOLDS.get(type(event)):
                fold(table, event)
            elif fold_at := _FOLDS_WITH_OFFSET.get(type(event)):
                fold_at(table, event, offset)
    except (IndexError, OverflowError) as error:
        raise MisplacedEventError(offset) from error
    finally:
        attempts.write()


def _require(indices: Iterable[int], count: int) -> None:
    """The arrays are longer than the table, so they would not reject an index past its end."""
    for index in indices:
        if not 0 <= index < count:
            raise IndexError(index)


def _profiled(table: Table, event: events.Profiled, offset: int) -> None:
    _require((event.id,), table.size)
    metrics = dict(event.profile.metrics)
    taken = ProfileTaken(event.measurement, event.in_depth, metrics, offset)
    table.facts.profiles.setdefault(event.id, {})[event.profiler] = taken
    table.facts.profile_metrics.update(metrics)
    table.show_profiles(event.id)


def _described(table: Table, event: events.Described) -> None:
    if len(event.workloads) < len(table.workloads):
        raise IndexError("a workload is missing")
    before, table.facts.about = table.facts.about, event
    table.facts.derived_names.update(event.derived)
    for name in event.parameters:
        table.param_column(name)
    ranking = [(about.objective, about.direction, about.margin, about.baseline) for about in (before, event)]
    if ranking[0] != ranking[1] or before.derived != event.derived:
        table.facts.outcomes.clear()
        table.facts.earlier_outcomes.clear()
        table.facts.verdicts_before_edit.clear()
        table.facts.rounds.clear()
        table.facts.probes.clear()
    if before.baseline != event.baseline:
        table.baseline[: table.size] = event.baseline is not None
        for name, value in (event.baseline or {}).items():
            column = table.param_column(name)
            table.baseline[: table.size] &= column.codes[: table.size] == column.code(value)


def _queued(table: Table, event: events.Queued) -> None:
    _require(rows := event.ids, table.size)
    note_replaced(table, rows)
    table.attempt[rows] += table.status[rows] >= STATUS_CODE[Status.OK]
    table.status[rows] = STATUS_CODE[Status.QUEUED]
    table.forced[rows] |= event.forced
    table.time_s[rows] = table.spread[rows] = np.nan
    table.cached[rows] = table.checked[rows] = False
    table.errors.codes[rows] = table.devices.codes[rows] = table.duplicate_of[rows] = MISSING
    table.clear_metrics(rows)
    if event.timeout_s is not None:
        table.facts.timeouts_s.update(dict.fromkeys(rows, event.timeout_s))
    elif event.forced:
        for row in table.facts.timeouts_s.keys() & rows:
            del table.facts.timeouts_s[row]
    withdrawn = set(rows)
    if event.sanitize:
        table.facts.to_sanitize |= withdrawn
    elif event.forced:
        table.facts.to_sanitize -= withdrawn
    table.facts.jobs = {slot: job for slot, job in table.facts.jobs.items() if job.id not in withdrawn}
    table.facts.reopened.update(table.workload[rows].tolist() if table.facts.outcomes else ())


def _outdated(table: Table, event: events.Outdated, offset: int) -> None:
    table.facts.outdated_offset = offset
    _keep_verdicts(table)
    table.stale[: table.size] |= ~table.having(UNDER_WAY) & (table.made_from.codes[: table.size] == MISSING)
    table.facts.reopened.update(table.facts.outcomes)
    table.facts.probes.clear()


def _inputs_changed(table: Table, event: events.InputsChanged) -> None:
    if table.facts.provenance.change(event):
        _judge_staleness(table)


def _outputs_found(table: Table, event: events.OutputsFound) -> None:
    if table.facts.provenance.add_outputs(event):
        _judge_staleness(table)


def _judge_staleness(table: Table) -> None:
    codes, was_stale = table.made_from.codes[: table.size], table.column("stale")
    by_code = np.array([*map(table.facts.provenance.is_stale, table.made_from.values), False])
    changed = (codes != MISSING) & (by_code[codes] != was_stale)
    if changed.any():
        _keep_verdicts(table)
    was_stale ^= changed
    workloads = np.unique(table.column("workload")[changed]).tolist()
    table.facts.reopened.update(table.facts.outcomes.keys() & workloads)
    for workload in workloads:
        table.facts.probes.pop(workload, None)


def _keep_verdicts(table: Table) -> None:
    """Saves the verdicts just before rows turn stale. After several edits, those from before the first are kept."""
    if not table.column("stale").any():
        found = enumerate(verdicts(table, most_unresolved=0))
        table.facts.verdicts_before_edit = {index: verdict for index, verdict in found if verdict.best is not None}


def _state_changed(table: Table, event: events.StateChanged) -> None:
    if table.facts.about.source == "tuitune" and event.runner_pid != table.facts.runner_pid:
        # The last runner's jobs were interrupted, and have not failed.
        interrupted = ACTIVE if event.runner_pid else ACTIVE - {Status.COMPILED}
        table.status[: table.size][table.having(interrupted)] = STATUS_CODE[Status.QUEUED]
        if event.runner_pid and not (table.column("stale") | table.column("forced")).any():
            table.before[: table.size] = 0
    table.facts.change_state(event)


def _outputs_compared(table: Table, event: events.OutputsCompared) -> None:
    table.facts.comparisons.setdefault(event.against, {})[event.digest] = event


def _sampled(table: Table, event: events.Sampled) -> None:
    _require((event.id,), table.size)
    table.facts.end_job(event.slot, event.at)


def _probed(table: Table, event: events.Probed) -> None:
    _require((event.id,), table.size)
    table.facts.record_probe(int(table.workload[event.id]), event)


def _round_ended(table: Table, event: events.RoundEnded) -> None:
    _require((event.workload,), len(table.workloads))
    _require((standing.id for standing in event.standings), table.size)
    table.facts.rounds[event.workload] = event


def _decided(table: Table, event: events.Decided) -> None:
    _require((event.workload,), len(table.workloads))
    _require((event.outcome.best, *event.outcome.tied, *event.outcome.undecided, *event.outcome.finalists), table.size)
    if (replaced := table.facts.outcomes.get(event.workload)) and replaced != event.outcome:
        table.facts.earlier_outcomes.setdefault(event.workload, []).append(replaced)
    table.facts.outcomes[event.workload] = event.outcome
    table.facts.reopened.discard(event.workload)


def _finalized(table: Table, event: events.Finalized) -> None:
    _require((event.id,), table.size)
    table.facts.finalized[int(table.workload[event.id])] = event


def _noticed(table: Table, event: events.Noticed) -> None:
    table.facts.notices.pop(event.topic, None)
    if event.kind is NoticeKind.HINT:
        table.facts.hints[event.topic] = event.text
    elif event.text:
        table.facts.notices[event.topic] = event


_FOLDS_WITH_OFFSET: dict[type, Callable[[Table, Any, int], object]] = {
    events.Profiled: _profiled,
    events.Outdated: _outdated,
}
_FOLDS: dict[type, Callable[[Table, Any], object]] = {
    events.Described: _described,
    events.Queued: _queued,
    events.StateChanged: _state_changed,
    events.Decided: _decided,
    events.Noticed: _noticed,
    events.InputsChanged: _inputs_changed,
    events.InputsUsed: lambda table, event: table.facts.provenance.add(event),
    events.OutputsFound: _outputs_found,
    events.SlotsChanged: lambda table, event: setattr(table.facts, "slots", event.slots),
    events.Environment: lambda table, event: table.facts.environment.update(event.facts),
    events.OutputsCompared: _outputs_compared,
    events.Sampled: _sampled,
    events.Probed: _probed,
    events.RoundEnded: _round_ended,
    events.Finalized: _finalized,
}
