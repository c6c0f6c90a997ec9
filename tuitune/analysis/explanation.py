"""What differs between two candidates: their parameters, their metrics, the compiler's remarks and their hot loops."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tuitune.analysis.correlation import own_metrics
from tuitune.model.candidate import Value
from tuitune.model.conclusions import verdicts
from tuitune.model.devices import levelled_loss_in
from tuitune.model.errors import InputError
from tuitune.model.profile import Loop, Profile, Remark
from tuitune.model.table import Table
from tuitune.model.verdict import Verdict
from tuitune.profilers.counters import EVENTS

# A metric that differs by less than this fraction counts as unchanged.
MIN_MOVE = 0.05
# A counter's value below this for one call comes from stray events, such as interrupts.
MIN_COUNT = 1.0
MIN_TICKS = 20


@dataclass(frozen=True)
class HotLoop:
    loop: Loop
    # The loop's share of the call's time. None if the call was not sampled, and the loop was chosen by its structure.
    share: float | None


@dataclass(frozen=True)
class RemarksAt:
    """A source line on which the compiler's remarks differ between the two candidates."""

    first: Remark
    # The remarks for each of the two candidates.
    sides: tuple[list[Remark], list[Remark]]


@dataclass(frozen=True)
class Explanation:
    rows: tuple[int, int]
    # The verdict of their workload, or None if their workloads differ.
    verdict: Verdict | None
    params: list[tuple[str, Value | None, Value | None]]
    # The shared metrics that differ, largest difference first, and the names of those that do not.
    moved: list[tuple[str, float, float]]
    alike: list[str]
    remarks: list[RemarksAt]
    loops: tuple[HotLoop | None, HotLoop | None]
    notes: list[str]


def default_pair(table: Table, workload: int, first: int | None = None) -> tuple[int, int]:
    """Returns two rows to compare: `first`, or by default the best, and a row with a different binary.

    That row is the baseline if possible, or else the best, or else the median row.
    """
    best = verdicts(table, most_unresolved=1)[workload].best
    if first is None and best is None:
        raise InputError("the run has no best to explain. Name two candidates by their ids.")
    first = best if first is None else first
    assert first is not None
    rows, loss = levelled_loss_in(table, workload)
    rows = rows[(rows != first) & ((table.key[rows] == 0) | (table.key[rows] != table.key[first]))]
    preferred = [row for row in (table.baseline_of(workload), best) if row is not None and row in rows]
    if not (others := preferred or rows[np.argsort(loss[rows], kind="stable")][len(rows) // 2 :].tolist()):
        raise InputError(f"#{first} has no other sound candidate to be held against")
    return first, others[0]


def explain(table: Table, rows: tuple[int, int], profiles: tuple[Sequence[Profile], Sequence[Profile]]) -> Explanation:
    workloads = [int(table.workload[row]) for row in rows]
    one, other = (table.params_of(row) for row in rows)
    params = [(name, one.get(name), other.get(name)) for name in one | other if one.get(name) != other.get(name)]
    peers = table.ranked_among(table.rows_of(workloads[0]))
    figures = [
        (name, float(table.numbers(name)[rows[0]]), float(table.numbers(name)[rows[1]]))
        for name in own_metrics(table, peers)
    ]
    moves = {each: _move(*each) for each in figures if math.isfinite(each[1]) and math.isfinite(each[2])}
    remarks = [[remark for profile in side for remark in profile.remarks] for side in profiles]
    notes = [f"#{row}: {each.note}" for row, side in zip(rows, profiles, strict=True) for each in side if each.note]
    # If one side's remarks are unavailable, all of the other side's would seem to be differences.
    can_compare = all(any(each.remarks or (each.loops and not each.note) for each in side) for side in profiles)
    return Explanation(
        rows,
        verdicts(table, most_unresolved=1)[workloads[0]] if workloads[0] == workloads[1] else None,
        params,
        moved=sorted((each for each, move in moves.items() if move > MIN_MOVE), key=lambda each: -moves[each]),
        alike=[each[0] for each, move in moves.items() if move <= MIN_MOVE],
        remarks=_differing(*remarks) if can_compare else [],
        loops=(_hot_loop(profiles[0]), _hot_loop(profiles[1])),
        notes=list(dict.fromkeys(notes)),
    )


def _move(name: str, one: float, other: float) -> float:
    """Returns how much two values differ, as the absolute logarithm of their ratio."""
    if name in EVENTS:
        one, other = max(one, MIN_COUNT), max(other, MIN_COUNT)
    if one == other:
        return 0.0
    return abs(math.log(one / other)) if one * other > 0 else math.inf


def _differing(one: list[Remark], other: list[Remark]) -> list[RemarksAt]:
    found = []
    for place in sorted({remark[:2] for remark in one + other}):
        sides = [each for each in one if each[:2] == place], [each for each in other if each[:2] == place]
        if {each[2:4] for each in sides[0]} != {each[2:4] for each in sides[1]}:
            found.append(RemarksAt((sides[0] + sides[1])[0], sides))
    return found


def _hot_loop(profiles: Sequence[Profile]) -> HotLoop | None:
    loops = [loop for profile in profiles for loop in profile.loops]
    ticks = [tick for profile in profiles for tick in profile.ticks]
    if not loops:
        return None
    if (total := sum(count for _, count in ticks)) < MIN_TICKS:
        return HotLoop(loops[0], None)
    counts = [sum(count for at, count in ticks if 0 <= at - loop.address < loop.size_bytes) for loop in loops]
    return HotLoop(loops[counts.index(max(counts))], max(counts) / total)
