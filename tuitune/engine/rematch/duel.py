"""The rounds between one workload's two bests."""

import random
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from tuitune.analysis.best_change import BestChange, unresolved_excuse
from tuitune.model.objective import Objective
from tuitune.model.race import MIN_ROUNDS, paired_change

MAX_ROUNDS = 1000
# After the first rounds, at most this share of a duel's time is spent on restarting workers.
RESTART_SHARE = 0.3
# Without a `percent` threshold, the duel ends once the confidence interval is this narrow.
CLOSE_ENOUGH = 0.04


class Side(Protocol):
    async def restart(self) -> None:
        """Starts a new worker."""

    async def measure(self, row: int) -> float:
        """Measures the row once, and returns the objective's value."""


async def duel(
    best: BestChange,
    sides: tuple[Side, Side],
    objective: Objective,
    percent: float | None,
    budget_s: float,
    clock: Callable[[], float],
) -> BestChange:
    """Times the two bests in turn until the change is known to be above or within `percent`.

    Without `percent`, it goes on until the confidence interval is narrow. It also stops when the budget is spent.
    """
    assert best.old.best is not None and best.new.best is not None
    rows, order = (best.old.best, best.new.best), random.Random(0)
    values: tuple[list[float], list[float]] = [], []
    started, restarting_s = clock(), 0.0
    best = replace(best, doubt="", excuse=unresolved_excuse(best.new), can_race=False)
    for rounds in range(1, MAX_ROUNDS + 1):
        turns = order.sample(range(2), 2)
        # Restart the workers now and then. A worker's memory layout biases all of its times in the same way, so more
        # rounds in the same worker would not average that out.
        if rounds <= MIN_ROUNDS or restarting_s < RESTART_SHARE * (clock() - started):
            before = clock()
            for side in turns:
                await sides[side].restart()
            restarting_s += clock() - before
        for side in turns:
            values[side].append(await sides[side].measure(rows[side]))
        if rounds >= MIN_ROUNDS:
            worse_by, low, high = paired_change(np.array(values[0]), np.array(values[1]), objective)
            best = replace(best, worse_by=worse_by, interval=(low, high), rounds=rounds)
            if _is_settled(best, percent) or clock() - started > budget_s:
                break
    return best


def _is_settled(best: BestChange, percent: float | None) -> bool:
    low, high = best.interval
    return high - low <= CLOSE_ENOUGH if percent is None else not low <= percent / 100 < high
