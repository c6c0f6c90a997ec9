"""Runs by age, each with its state and its change from the previous run. Everything is computed on demand."""

import enum
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tuitune.analysis.failures import failure_groups
from tuitune.analysis.history.run_change import RunChange, change_between
from tuitune.analysis.history.same_study import is_same_study, may_have_moved
from tuitune.analysis.progress import is_damaged, progress_of, why_unfinished
from tuitune.model.candidate import FAILED, Status
from tuitune.model.conclusions import current_verdicts
from tuitune.model.notices import NoticeKind
from tuitune.model.verdict import Verdict
from tuitune.query.paced import Paced
from tuitune.sources.source import Source


class Trouble(enum.IntEnum):
    """Why a run needs attention, the most urgent first."""

    ERROR = enum.auto()
    KILLED = enum.auto()
    NOTHING_VALID = enum.auto()
    NEW_FAILURES = enum.auto()
    WORSE = enum.auto()
    DISPUTED = enum.auto()
    INTERRUPTED = enum.auto()


class RunState:
    """Cached facts about one run, for one version of its table."""

    def __init__(self, source: Source) -> None:
        self.source, self.table = source, source.table

    @functools.cached_property
    def failed(self) -> int:
        return int(np.count_nonzero(self.table.having(FAILED)))

    @functools.cached_property
    def progress(self) -> tuple[int, int | None]:
        return progress_of(self.table)

    @functools.cached_property
    def verdicts(self) -> list[Verdict]:
        return current_verdicts(self.table)

    @functools.cached_property
    def is_complete(self) -> bool:
        return self.source.progress >= 1 and not why_unfinished(self.table)

    @functools.cached_property
    def has_only_failures(self) -> bool:
        return bool(self.failed) and self.is_complete and not self.table.having([Status.OK]).any()

    @functools.cached_property
    def causes(self) -> list[str]:
        """A summary of each group of failures, the largest first."""
        return [group.summary for group in failure_groups(self.table)] if self.failed else []

    @functools.cached_property
    def error(self) -> str:
        """Why the run as a whole failed."""
        facts = self.table.facts
        kinds = [NoticeKind.FAILURE] * (not facts.is_live) + [NoticeKind.DAMAGE] * is_damaged(self.table)
        return facts.error or next((notice.text for notice in facts.notices.values() if notice.kind in kinds), "")

    @functools.cached_property
    def trouble(self) -> Trouble | None:
        facts = self.table.facts
        if self.source.progress < 1 or facts.is_live or facts.compiled:
            return None
        if self.error:
            return Trouble.ERROR
        if facts.state == "interrupted" and facts.about.source == "tuitune":
            return Trouble.KILLED if self.source.runner_was_killed else Trouble.INTERRUPTED
        if self.has_only_failures:
            return Trouble.NOTHING_VALID
        may_dispute = bool(facts.comparisons or self.table.outputs.values)
        return Trouble.DISPUTED if may_dispute and any(each.kind == "disputed" for each in self.verdicts) else None


@dataclass(frozen=True)
class ListedRun:
    state: RunState
    # The earlier run of the same study that this one is compared with, and the change from it.
    previous: Source | None = None
    change: RunChange | None = None

    @property
    def source(self) -> Source:
        return self.state.source

    @property
    def trouble(self) -> Trouble | None:
        if self.state.trouble not in (None, Trouble.INTERRUPTED) or self.change is None:
            return self.state.trouble
        if self.change.new_failures:
            return Trouble.NEW_FAILURES
        return Trouble.WORSE if self.change.worse else self.state.trouble


class RunHistory:
    def __init__(self, sources: Iterable[Source] = ()) -> None:
        self.newest_first: list[Source] = []
        self._places: dict[Source, int] = {}
        self._states: dict[Source, tuple[int, RunState]] = {}
        self._previous: dict[Source, Source | None] = {}
        self._changes: dict[Source, tuple[Source, Paced[RunChange]]] = {}
        self._outline: Sequence[object] = ()
        self.update(sources)

    def update(self, sources: Iterable[Source]) -> None:
        """Replaces the list of runs with `sources`."""
        self.newest_first = sorted(sources, key=lambda source: (-source.dated_at, str(source.path)))
        self._places = {source: place for place, source in enumerate(self.newest_first)}
        for gone in self._states.keys() - self._places.keys():
            del self._states[gone]
            self._changes.pop(gone, None)
        # A live run's new rows cannot change which run precedes which, so they do not invalidate `_previous`.
        outline = [
            (source, source.table.facts.about.backend if source.table.facts.is_live else source.table.version)
            for source in self.newest_first
            if source.study_place
        ]
        if outline != self._outline:
            self._outline, self._previous = outline, {}

    def state_of(self, source: Source) -> RunState:
        version, state = self._states.get(source, (0, None))
        if state is None or state.table is not source.table or version != source.table.version:
            self._states[source] = source.table.version, (state := RunState(source))
        return state

    def previous_of(self, source: Source) -> Source | None:
        """Returns the study's latest earlier run that has results to compare, or else just its latest earlier run."""
        if source.study_place is None:
            return None
        if source not in self._previous:
            same = self._earlier_runs_of_study(source)
            last = next(same, None)
            # Skip unusable runs, or one night's killed runner or missing tool would hide a slowdown permanently.
            needs_results = not self.state_of(source).has_only_failures
            usable = (
                each
                for each in itertools.chain(filter(None, [last]), same)
                if (state := self.state_of(each)).is_complete and not (needs_results and state.has_only_failures)
            )
            self._previous[source] = next(usable, last)
        return self._previous[source]

    def _earlier_runs_of_study(self, source: Source) -> Iterator[Source]:
        """Yields the study's earlier runs, newest first: the certain matches, and then the probable ones."""
        place = self._places[source]
        earlier = self.newest_first[place + 1 :]
        yield from (each for each in earlier if is_same_study(each, source))
        # If a study ran again later at its old path, it had not moved.
        in_use = {each.study_place.path_hash for each in self.newest_first[:place] if each.study_place} - {""}
        for each in earlier:
            if each.study_place and each.study_place.path_hash not in in_use and may_have_moved(each, source):
                yield each

    def is_worked_out(self, source: Source) -> bool:
        """Whether the run's comparison is already set up or not needed, so that `listed` will be quick."""
        previous = self.previous_of(source)
        return previous is None or self._changes.get(source, (None,))[0] is previous

    def listed(self, source: Source) -> ListedRun:
        state, previous = self.state_of(source), self.previous_of(source)
        if previous is None:
            return ListedRun(state)
        if not self.is_worked_out(source):
            self._changes[source] = previous, Paced(lambda: change_between(previous.table, source.table))
        if min(source.progress, previous.progress) < 1:
            return ListedRun(state, previous)
        tables = previous.table, source.table
        # A change of state refreshes the comparison at once, so that a resumed run does not show its old result.
        stage = tables, [table.facts.state for table in tables]
        return ListedRun(state, previous, self._changes[source][1].get(sum(each.version for each in tables), stage))
