"""Which rows a runner profiles, and when."""

import asyncio
import collections
import contextlib
from collections.abc import AsyncIterator, Callable

import numpy as np

from tuitune.engine.profiling.profiles import Profiles
from tuitune.engine.tasks import cancel_all, is_set_within
from tuitune.model.commands import ProfileRows
from tuitune.model.conclusions import current_verdicts
from tuitune.model.table import Table

# How many leaders of each workload are profiled, during the sweep and in a run without finals.
LEADERS = 3
LOOK_EVERY_S = 0.25
# The share of the sweep's time that may be spent on profiling leaders, most of which are soon overtaken.
MAX_SHARE = 0.03
# If the sweep ends sooner than this, its leaders are profiled only at the end.
FIRST_LOOK_S = 1.0


class LeaderProfiling:
    def __init__(
        self,
        table: Table,
        profiles: Profiles,
        asked: collections.deque[ProfileRows],
        takes_all: bool,
        now: Callable[[], float],
    ) -> None:
        """`asked` is the queue of the user's requests, which the runner appends to."""
        self._table, self._profiles, self._asked = table, profiles, asked
        self._takes_all, self._now = takes_all, now

    @contextlib.asynccontextmanager
    async def beside(self, follows_leaders: bool) -> AsyncIterator[None]:
        """Profiles in the background while another stage runs. On exit, it waits for the current profile to finish."""
        ended = asyncio.Event()
        task = asyncio.create_task(self._follow(ended, follows_leaders and bool(self._profiles.study_profilers)))
        try:
            yield
            ended.set()
            await task
        finally:
            await cancel_all([task])

    async def finish(self, at_once: int) -> None:
        """Profiles each workload's best, finalists, leaders and baseline, at the end of the run."""
        table = self._table
        if self._profiles.study_profilers:
            chosen = [row for each in current_verdicts(table) for row in (each.best, *each.tied) if row is not None]
            finalists = [row for outcome in table.facts.outcomes.values() for row in outcome.finalists]
            rows = dict.fromkeys([*chosen, *self._baselines(), *finalists, *self._leaders()])
            await self._profiles.take(list(rows), at_once)

    async def _follow(self, ended: asyncio.Event, follows_leaders: bool) -> None:
        due_at, seen = self._now() + FIRST_LOOK_S, -1
        while not ended.is_set():
            await self.take_asked()
            if follows_leaders and self._now() >= due_at and seen != self._table.facts.result_count:
                started, seen = self._now(), self._table.facts.result_count
                for row in dict.fromkeys([*self._leaders(), *self._baselines()]):
                    if not ended.is_set() and not self._asked:
                        await self._profiles.take_in_passing(row)
                due_at = self._now() + (0 if self._takes_all else (self._now() - started) / MAX_SHARE)
            await is_set_within(ended, LOOK_EVERY_S)

    async def take_asked(self) -> None:
        while self._asked:
            await self._profiles.take_asked(self._asked.popleft())

    def _leaders(self) -> list[int]:
        # Imported late, so that a run starts its workers sooner.
        from tuitune.analysis.leaders import leaders

        ranked = np.flatnonzero(self._table.ranked())
        return ranked.tolist() if self._takes_all else leaders(self._table, ranked, LEADERS)

    def _baselines(self) -> list[int]:
        return np.flatnonzero(self._table.column("baseline")).tolist()
