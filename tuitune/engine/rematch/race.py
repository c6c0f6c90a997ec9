"""Racing the two runs' bests for each workload on this machine, if that fairly represents the two runs."""

import asyncio
import contextlib
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tuitune.analysis.best_change import BestChange
from tuitune.analysis.comparison import Comparison
from tuitune.engine.local.pool import cores_for
from tuitune.engine.rematch.contender import Contender
from tuitune.engine.rematch.duel import duel
from tuitune.model.errors import RunError, TuituneError
from tuitune.model.notices import NoticeKind, Topic
from tuitune.model.text import format_point
from tuitune.sources.journal_source import JournalSource
from tuitune.sources.source import Source
from tuitune.store.run_directory import RunSettings

# The time for each workload, unless the study gives its finals longer. A race ends as soon as it has an answer.
BUDGET_S = 60.0
BUDGET_WITHOUT_GATE_S = 15.0
# Differences in these facts do not matter, since both sides race on the same machine.
_HOST_FACTS = frozenset({"host", "system", "cpu", "gpu", "cores", "isolation", "tuitune"})


def race_bests(
    result: Comparison, old: Source, new: Source, percent: float | None, tell: Callable[[str], None]
) -> None:
    """Replaces each of `result.bests` with the result of its race, or with the reason why it could not be raced."""
    places = [place for place, best in enumerate(result.bests) if best.can_race]
    try:
        if places:
            with tempfile.TemporaryDirectory(prefix="tuitune-race-", ignore_cleanup_errors=True) as scratch:
                sides = _contender("old", old, Path(scratch)), _contender("new", new, Path(scratch))
                asyncio.run(_race_all(result.bests, places, sides, percent, tell))
    except (TuituneError, OSError) as error:
        for place in places:
            result.bests[place] = _refused(result.bests[place], error)


def _contender(age: str, source: Source, scratch: Path) -> Contender:
    if not isinstance(source, JournalSource):
        raise RunError(f"{source.path} is not a run of tuitune's, so it holds no binaries")
    return Contender(age, source.run, source.table, scratch / age)


def _refused(best: BestChange, error: Exception) -> BestChange:
    return replace(best, doubt=f"no race was possible: {str(error).rstrip('.')}", can_race=False)


async def _race_all(
    bests: list[BestChange],
    places: list[int],
    sides: tuple[Contender, Contender],
    percent: float | None,
    tell: Callable[[str], None],
) -> None:
    select, cores = sides[1].plan.study.select, cores_for(sides[1].plan, RunSettings())
    budget_s = max(select.finals_time_s or 0.0, BUDGET_WITHOUT_GATE_S if percent is None else BUDGET_S)

    def notice(topic: Topic, text: str) -> None:
        if topic.kind is NoticeKind.WAITING and text:
            tell(text)

    _require_same_surroundings(*sides)
    async with contextlib.AsyncExitStack() as stack:
        for side in sides:
            side.open(cores, f"a race of {side.plan.name} (pid {os.getpid()})", notice)
            stack.push_async_callback(side.close)
        for place in places:
            best = bests[place]
            tell(f"Racing the two bests{' of ' * bool(best.new.workload)}{format_point(best.new.workload)}…")
            try:
                _require_repeatable(best, *sides, percent)
                bests[place] = await duel(best, sides, sides[1].table.ranked_by, percent, budget_s, time.monotonic)
            except RunError as error:
                bests[place] = _refused(best, error)


def _require_same_surroundings(old: Contender, new: Contender) -> None:
    """Raises RunError if the runs' environments differ.

    A race runs both sides in the current environment, and so would hide a change that the environment caused.
    """
    if old.stored_settings != new.stored_settings:
        for side in (old, new):
            if not side.has_its_settings():
                raise RunError(f"the {side.age} run was measured with other variables or programs than are here")
    if not new.recipe.builds:
        was, now = old.table.facts.environment, new.table.facts.environment
        for key in sorted((was.keys() & now.keys()) - _HOST_FACTS):
            if was[key] != now[key]:
                raise RunError(f"the runs' {key} differs ({was[key]} and {now[key]}), and only one is here")


def _require_repeatable(best: BestChange, old: Contender, new: Contender, percent: float | None) -> None:
    assert best.old.best is not None and best.new.best is not None
    before, after = old.files_read_by(best.old.best), new.files_read_by(best.new.best)
    for name in sorted(before.keys() & after.keys()):
        if name.startswith("/") and before[name] != after[name]:
            raise RunError(f"the runs read different versions of {name}, and neither keeps a copy of it")
    is_recorded_whole = new.recipe.builds and not new.plan.backend.external
    if best.same_code and not is_recorded_whole and not best.doubt and best.interval[0] > (percent or 0.0) / 100:
        raise RunError(
            f"the new best measured {best.worse_by:.1%} worse, though the runs record the same code, so a race would "
            "not bring back what differed. List every file that the benchmark uses in 'inputs'"
        )
