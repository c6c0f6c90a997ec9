"""Asks each workload's strategy for candidates, within the budget and the time limit."""

import asyncio
import heapq
import math
import time
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np

from tuitune.engine.inputs.revision import Revision
from tuitune.engine.recorder import Recorder
from tuitune.engine.sweep.priors import Priors
from tuitune.model import notices, plugins
from tuitune.model.candidate import FAILED, RETIRED, UNDER_WAY, Params, Status
from tuitune.model.columns import Mask
from tuitune.model.conclusions import rows_by_workload
from tuitune.model.errors import StudyError
from tuitune.model.events import Proposed
from tuitune.search.listed import Listed
from tuitune.search.strategy import Strategy
from tuitune.store.run_directory import RunSettings
from tuitune.study.document import mistakes_in
from tuitune.study.plan import Plan

MAX_SWEEP_POINTS = 2_000_000
# How many points are proposed in one step. Stopping the run waits for the step, so it also has a time limit.
CHUNK = 200
CHUNK_S = 0.2
# With a time limit, the search leaves this share of it to the finals.
FINALS_SHARE = 0.15


@dataclass(frozen=True)
class SearchChoice:
    """The search settings, combined from the study and the command line."""

    strategy: str
    budget: int | None
    time_limit_s: float | None
    seed: int


def choose_search(plan: Plan, settings: RunSettings) -> SearchChoice:
    """Raises InputError if the search is impossible, or too large to finish."""
    search = plan.study.search
    budget = settings.budget or search.budget
    time_limit_s = None if settings.ignores_time_limit else search.time_limit_s
    largest = max(space.size.points for space in plan.spaces)
    covers = time_limit_s is None and (budget is None or budget >= largest)
    strategy = settings.strategy or search.strategy or ("grid" if covers else "model")
    with mistakes_in(plan.label):
        if settings.points is not None:
            strategy = "listed"
            for space in plan.spaces:
                Listed(space, settings.points)
        else:
            plugins.load("strategies", strategy)
            if time_limit_s is None:
                _refuse_endless(plan, budget)
    return SearchChoice(strategy, budget, time_limit_s, search.seed if settings.seed is None else settings.seed)


def _refuse_endless(plan: Plan, budget: int | None) -> None:
    sizes = [space.size for space in plan.spaces]
    total = sum(min(size.points, budget or size.points) for size in sizes)
    if total > MAX_SWEEP_POINTS:
        count = f"{total:,}" if all(size.exact for size in sizes) else f"about {Decimal(total):.2g}"
        raise StudyError(
            f"a sweep of {count} candidates would not finish (the limit is {MAX_SWEEP_POINTS:,}). "
            f"Give a {'smaller ' if budget else ''}budget, with --budget or 'search.budget'."
        )


@dataclass
class _Search:
    strategy: Strategy
    baseline: Params | None
    proposed: int
    planned: int | None
    open: bool = True
    # The value of `proposed` at which the strategy next gets fresh priors.
    guided_at: float = 0
    # Points that the user entered. They wait here, since the strategy may be busy in its thread.
    tried_by_user: list[Params] = field(default_factory=list)


class Proposer:
    def __init__(self, recorder: Recorder, revision: Revision, settings: RunSettings, in_space: Mask) -> None:
        """This has no side effects, so it can run in a thread.

        `in_space` marks the rows that are still in the space.
        """
        self._recorder = recorder
        self._table = table = recorder.table
        plan = revision.plan
        self.choice = choice = choose_search(plan, settings)
        self._untold: list[int] = []
        self._searches: dict[int, _Search] = {}
        self._search_time_s = (choice.time_limit_s or math.inf) * (1 - FINALS_SHARE * bool(plan.study.select.finalists))
        rows_of = dict(enumerate(rows_by_workload(table)))
        for position, (index, space) in enumerate(zip(revision.indices, plan.spaces, strict=True)):
            if settings.points is None:
                strategy, size = plugins.load("strategies", choice.strategy)(space, choice.seed), space.size.points
            else:
                strategy = Listed(space, settings.points)
                size = len(strategy.points)
            rows = rows_of[index][in_space[rows_of[index]]].tolist() if index in rows_of else []
            for row in rows:
                strategy.take(table.params_of(row))
            baseline = plan.baseline_for(position)
            size += baseline is not None and baseline not in (strategy.points if settings.points else space)
            planned = None if choice.time_limit_s and not choice.budget else min(size, choice.budget or size)
            counted = sum(settings.points is not None or not table.manual[row] for row in rows)
            is_due = baseline is not None and not any(table.params_of(row) == baseline for row in rows)
            self._searches[index] = _Search(strategy, baseline if is_due else None, counted, planned)
        self.is_guided = any(search.strategy.adaptive for search in self._searches.values())
        # A heap whose top is the next workload to ask. Under a time limit they take turns, so each gets its share.
        self._turns = sorted(map(self._turn_of, self._searches))
        self._listed = settings.points is not None
        self._has_priors = bool(settings.priors)
        self._priors = Priors(recorder, revision, settings.priors)

    def begin(self) -> None:
        """Gives an adaptive strategy the existing results. It is called once the revision has been committed."""
        if self.is_guided:
            self._untold.clear()
            for row in np.flatnonzero(~self._table.having(UNDER_WAY)).tolist():
                self.ended(row)
        else:
            unused = f"The {self.choice.strategy} strategy makes no use of --prior. The model strategy does."
            self._recorder.notice(notices.PRIOR, unused if self._has_priors else "")

    @property
    def is_eager(self) -> bool:
        """Whether all points can be proposed at once, so that the table shows the whole queue."""
        return not self.is_guided and self.choice.time_limit_s is None

    def planned(self, workload: int) -> int | None:
        return self._searches[workload].planned if workload in self._searches else 0

    def ended(self, row: int) -> None:
        search = self._searches.get(int(self._table.workload[row]))
        if search and search.strategy.adaptive and self._table.errors[row] != RETIRED:
            self._untold.append(row)

    def taken(self, workload: int, params: Params) -> None:
        """Notes a point that the user entered, so that the strategy does not propose it again."""
        self._searches[workload].tried_by_user.append(params)

    async def propose(self, elapsed_s: float) -> list[int] | None:
        """Proposes and records more points. Returns their rows, or None when the search is over."""
        budget = self.choice.budget or math.inf
        while self._turns and elapsed_s < self._search_time_s:
            search = self._searches[index := self._turns[0][1]]
            if self._turns[0] != self._turn_of(index):
                heapq.heapreplace(self._turns, self._turn_of(index))
            elif search.baseline is not None or (search.open and search.proposed < budget):
                break
            else:
                heapq.heappop(self._turns)
        else:
            return None
        if search.baseline is not None:
            points, search.baseline = [search.baseline], None
            search.strategy.take(points[0])
        else:
            count = int(min(CHUNK if self.is_eager else 1, budget - search.proposed))
            await self._guide(index, search)
            while search.tried_by_user:
                search.strategy.take(search.tried_by_user.pop(0))
            self._tell()
            points, search.open = await asyncio.to_thread(_ask, search.strategy, count)
        points = [each for each in points if each not in search.tried_by_user]
        search.proposed += len(points)
        first = self._table.size
        self._recorder.record(*(Proposed(first + at, index, params, self._listed) for at, params in enumerate(points)))
        return list(range(first, self._table.size))

    def _turn_of(self, workload: int) -> tuple[int, int]:
        return self._searches[workload].proposed if self.choice.time_limit_s else 0, workload

    async def _guide(self, workload: int, search: _Search) -> None:
        if search.strategy.adaptive and search.proposed >= search.guided_at:
            # Workloads that take turns keep getting results, so their priors are refreshed. Otherwise once is enough.
            take_turns = self.choice.time_limit_s is not None and len(self._searches) > 1
            search.guided_at = search.proposed * 3 // 2 + 4 if take_turns else math.inf
            priors = await self._priors.priors_for(workload, search.strategy.space)
            await asyncio.to_thread(search.strategy.learn, priors)

    def _tell(self) -> None:
        table = self._table
        for row in (each for each in self._untold if not table.stale[each]):
            strategy, status = self._searches[int(table.workload[row])].strategy, table.status_of(row)
            if status is Status.OK and math.isfinite(value := float(table.objective()[row])):
                strategy.tell(table.params_of(row), table.ranked_by.loss(value))
            elif status in FAILED or status is Status.SKIPPED:
                strategy.tell(table.params_of(row), None)
        self._untold.clear()


def _ask(strategy: Strategy, count: int) -> tuple[list[Params], bool]:
    """Returns up to `count` points, and whether the strategy may have more."""
    points, enough_at = [], time.monotonic() + CHUNK_S
    while (params := strategy.ask()) is not None:
        points.append(params)
        if len(points) == count or time.monotonic() > enough_at:
            return points, True
    return points, False
