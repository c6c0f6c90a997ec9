"""After any change to results of any kind, what was followed is what a fresh read gives.

FOLLOWING_SEEDS=0:200 tries more sequences of changes.
"""

import os
import random
import shutil
import time

import msgspec
import pytest

from tests.sources import writers
from tuitune.formats import files, importer
from tuitune.formats.reader import ReadOptions
from tuitune.sources import finder, watcher
from tuitune.sources.opening import open_sources

SEEDS = range(*map(int, os.environ.get("FOLLOWING_SEEDS", "0:2").split(":")))
STEPS = 20
PATIENCE_S = 6


def outcome(rng):
    status = rng.choices(["ok", "failed", "mismatch", "running"], [6, 2, 1, 1])[0]
    # Of one length, so that a correction leaves a file's size as it is.
    time_ms = rng.randrange(100, 999) // 10 / 10 + 0.25 if status in ("ok", "mismatch") else None
    return {"time_ms": time_ms and round(time_ms, 2), "status": status, "cause": f"needs {rng.randrange(10, 99)} more"}


def changed(rows, rng):
    """The name of a random change, and the rows after it."""
    ids = rng.sample(sorted(set(range(200)) - {row["id"] for row in rows}), rng.randint(1, 4))
    new = [{"id": one, "tile": 8 << one % 5, "unroll": 1 + one // 5, **outcome(rng)} for one in ids]
    at = rng.randrange(len(rows)) if rows else 0
    changes = {
        "grown": lambda: rows + new,
        "run again": lambda: [*rows, rows[at] | outcome(rng)],
        "corrected": lambda: [*rows[:at], rows[at] | outcome(rng), *rows[at + 1 :]],
        "corrected and grown": lambda: [rows[0] | outcome(rng), *rows[1:], *new],
        "with a new field": lambda: [*rows, new[0] | rng.choice([{"M": 64}, {"gflops": 2.5}, {"correct": False}])],
        "without a row": lambda: rows[:at] + rows[at + 1 :] or new,
        "shuffled": lambda: rng.sample(rows, len(rows)),
        "begun again": lambda: new,
    }
    name = rng.choices(list(changes), [6, 2, 3, 2, 1, 2, 1, 1])[0] if rows else "grown"
    return name, changes[name]()


def shown(sources):
    """All that a viewer shows of some runs, but for whether they are live."""
    return {
        str(source.path): (
            source.table.facts.about,
            [msgspec.to_builtins(source.table.candidate(row)) for row in range(len(source.table))],
            [(one.files, one.record, one.folder) for one in map(source.details, range(len(source.table)))],
            {name: repr(medians.tolist()) for name, medians in source.table.medians.items()},
            source.table.facts.notices,
        )
        for source in sources
    }


@pytest.fixture
def follower(tmp_path, monkeypatch):
    for module, names in [
        (watcher, "LIVE_POLL_S QUIET_POLL_S GRACE_S"),
        (finder, "RESCAN_S LOOK_S"),
        (importer, "SHRUNK_WAIT_S"),
    ]:
        for name in names.split():
            monkeypatch.setattr(module, name, getattr(module, name) / 25)
    monkeypatch.setattr(finder, "RESCAN_REST", 10)
    (root := tmp_path / "watched").mkdir()
    following = watcher.Watcher([root], ReadOptions(), lambda: None)
    following.start()
    yield following
    following.stop()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", writers.KINDS)
def test_what_was_followed_is_what_a_fresh_read_gives(tmp_path, follower, monkeypatch, kind, seed):
    def pause():
        """Lets the follower see some of the states in between. No result depends on whether it does."""
        if rng.random() < 0.3:
            time.sleep(0.01)
            follower.drain(1)

    if seed % 2:
        # Every file is a large one.
        monkeypatch.setattr(files, "COMPARED_AT_ONCE_BYTES", 0)
        monkeypatch.setattr(files, "COMPARED_END_BYTES", 16)
    rng, out, rows, history, rows_compared = (
        random.Random(f"{kind.__name__} {seed}"),
        tmp_path / "watched/out",
        [],
        [],
        0,
    )
    for _ in range(STEPS):
        (change, rows), way = changed(rows, rng), rng.choice([*writers.WAYS, writers.swap, shutil.rmtree])
        history.append(f"{change}, {way.__name__}")
        if way is writers.swap:
            writers.swap(out, kind(rows), tmp_path / "staging")
        elif way is shutil.rmtree:
            shutil.rmtree(out, ignore_errors=True)
            pause()
            writers.put(out, kind(rows), writers.truncating, pause)
        else:
            writers.put(out, kind(rows), way, pause)
        fresh, refusals = open_sources([out.parent])
        expected, deadline = (shown(fresh), refusals), time.monotonic() + PATIENCE_S
        while (followed := (shown(follower.sources), [*follower.notices.values()])) != expected:
            if time.monotonic() > deadline:
                assert followed == expected, history
            time.sleep(0.005)
            follower.drain(1)
        rows_compared += sum(len(source.table) for source in fresh)
    assert rows_compared > STEPS
