import random
import re

import msgspec
import pytest

from tests.store.damage import damaged, read_everything
from tests.tables import sweep_events, write_run
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.model.table import PLAIN_COLUMNS
from tuitune.store import snapshot
from tuitune.store.journal import JournalWriter

EVENTS = sweep_events(
    {"A": [1, 2.5, "x", True], "B": [1, 2]}, lambda A, B: "no" if B == 2 else {"time_s": 1.0, "metrics": {"m": 2}}
)


def contents(table):
    return msgspec.json.encode([[table.candidate(row) for row in range(len(table))], table.facts])


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path / "run", EVENTS)


def test_a_journal_cut_anywhere_replays_to_its_whole_lines(run):
    data = run.journal.read_bytes()
    for length in range(data.index(b"\n") + 1, len(data), 7):
        run.journal.write_bytes(data[:length])
        table, offset = snapshot.read_table(run)
        assert offset == data[:length].rindex(b"\n") + 1
        assert len(table) == data[:offset].count(b'"proposed"')
        assert not table.facts.notices


def test_a_snapshot_gives_what_the_journal_gives_and_goes_on_from_there(run):
    table, offset = snapshot.read_table(run)
    snapshot.save(run, table, offset)
    assert snapshot.load(run)[1] == offset
    JournalWriter(run.journal, offset).append([events.Queued([0]), events.Proposed(8, 0, {"A": "x", "B": 3})])
    with_snapshot = contents(snapshot.read_table(run)[0])
    run.snapshot.unlink()
    assert with_snapshot == contents(snapshot.read_table(run)[0]) != contents(table)


@pytest.mark.parametrize("spoiled", ["snapshot", "journal"])
def test_a_snapshot_that_does_not_fit_is_passed_over(run, spoiled):
    snapshot.save(run, *snapshot.read_table(run))
    path = getattr(run, spoiled)
    path.write_bytes(path.read_bytes()[:-300])
    assert snapshot.load(run)[1] == 0


def test_a_snapshot_with_any_byte_changed_gives_the_right_table_or_none(run):
    table, offset = snapshot.read_table(run)
    table.add_rows(2000)  # Longer than an archive's reader reads ahead.
    snapshot.save(run, table, offset)
    whole, choose = run.snapshot.read_bytes(), random.Random(0)
    shapes = [found.start() + 10 for found in re.finditer(b"'shape': ", whole)]
    directory = range(whole.index(b"PK\1\2"), whole.index(b"PK\1\2") + 60)
    damages = [(at, b"1,)  ") for at in shapes] + [(at, bytes([whole[at] ^ bit])) for at in directory for bit in (1, 8)]
    damages += [(choose.randrange(len(whole)), choose.randbytes(1)) for _ in range(50)]
    for at, data in damages:
        run.snapshot.write_bytes(whole[:at] + data + whole[at + len(data) :])
        found, found_offset = snapshot.load(run)
        assert (len(found), found_offset) in ((0, 0), (len(table), offset))
        for name in PLAIN_COLUMNS if found_offset else ():
            assert found.column(name).tobytes() == table.column(name).tobytes(), at


def test_a_damaged_journal_still_opens_and_names_only_rows_that_it_has(tmp_path):
    for seed in range(150):
        (tmp_path / "events.jsonl").write_bytes(damaged(random.Random(seed).randrange))
        run = read_everything(tmp_path)
        named = [row for each in run.verdicts() for row in (each.best, *each.tied) if row is not None]
        assert set(named) <= {each.id for each in run.candidates()}, seed


def test_a_result_for_a_row_that_was_lost_is_not_given_to_the_next_one(tmp_path):
    lost = events.Ended(id=8, status=Status.OK, time_s=1e-9)
    table, _ = snapshot.read_table(write_run(tmp_path, [*EVENTS, lost, events.Proposed(8, 0, {"A": 9, "B": 9})]))
    assert table.status_of(8) is Status.QUEUED
    assert "damaged" in table.facts.notices["damage"].text
