"""A journal gives the same table however its events are grouped for folding."""

import copy
import random

import pytest

from tuitune.model import events
from tuitune.model.candidate import STATUSES, Failure, Purpose, Status
from tuitune.model.profile import Profile
from tuitune.model.table import PLAIN_COLUMNS, Table
from tuitune.model.verdict import Outcome
from tuitune.store.journal import fold

VALUES = [1, True, 0, 2.5, "a", (1, 2), (True, 2)]


def random_events(rng):
    """Any order, and some that name rows which are not there."""
    yield events.Described(name="run", workloads=[{"N": 1}, {"N": 2}], baseline={"A": 2.5})
    yield events.InputsUsed("now", "compile", {"k.c": "1"})
    size = 0
    for at in range(300):
        row, metrics = rng.randrange(max(size - 4, 0), size + 1), {rng.choice("xyz"): rng.random()}
        slot, keys = rng.choice("st"), events.MadeFrom((rng.choice(["now", "now", "gone"]),), ())
        ended = events.Ended(
            id=row,
            attempt=rng.choice([1, 1, 2, 2, 2**40]),
            status=rng.choice([Status.OK] * 4 + list(STATUSES[4:])),
            at=at,
            time_s=rng.choice([None, rng.random()]),
            metrics=metrics,
            error=rng.choice([None, Failure("benchmark", rng.choice("pq"))]),
            duplicate_of=rng.choice([None, None, rng.randrange(size + 1)]),
            made_from=rng.choice([None, keys]),
            measurement=rng.randrange(3),
        )
        common = [
            events.Proposed(size, rng.randrange(2), {name: rng.choice(VALUES) for name in rng.choice(["A", "AB"])}),
            events.Started(row, rng.choice(["compile", "benchmark"]), slot, at, 0, rng.choice(list(Purpose)[:2])),
            events.Compiled(row, at, rng.random() < 0.5, metrics),
            ended,
        ]
        rare = [
            events.Queued([row]),
            events.InputsChanged({"k.c": rng.choice("12")}),
            events.Profiled(row, "code", rng.randrange(3), False, Profile(metrics=metrics)),
            events.Decided(0, Outcome(kind="winner", best=0, value=1.0, rounds=5, measurements=10)),
        ]
        yield (event := rng.choice(common * 8 + rare))
        size += isinstance(event, events.Proposed)


def contents(table):
    rows = [repr(table.candidate(row)) for row in range(table.size)]
    plain = {name: table.column(name).tobytes() for name in PLAIN_COLUMNS}
    facts = table.facts
    return rows, plain, table.earlier_offsets, facts, [table.made_from[row] for row in range(table.size)]


@pytest.mark.parametrize("seed", range(60))
def test_events_fold_alike_one_by_one_and_together(seed):
    entries = [(event, offset) for offset, event in enumerate(random_events(random.Random(seed)))]
    alone, together = Table(), Table()
    for entry in copy.deepcopy(entries):
        fold(alone, [entry])
    fold(together, entries)
    assert contents(together) == contents(alone)
    assert together.earlier_offsets and together.facts.notices["damage"]
