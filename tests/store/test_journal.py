import msgspec
import pytest

from tests.tables import sweep_events, write_run
from tuitune.model import events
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
