"""An export reads back with the run's own best, or with none."""

import json

import msgspec
import pytest

from tests.formats.result_files import write
from tests.formats.test_exports import export
from tuitune.analysis.comparison import compare
from tuitune.formats.reader import ReadOptions
from tuitune.model.candidate import Status
from tuitune.model.conclusions import verdicts
from tuitune.model.events import Decided, Described, Ended, Outputs, Proposed, StateChanged
from tuitune.model.fold import apply_event
from tuitune.model.table import Table
from tuitune.model.verdict import Outcome
from tuitune.sources.opening import read_table

SAVED = ["json", "t4", "hexagon", "csv"]


def run(**about):
    """The first row is the fastest, the second takes the least energy, and the third has the highest score."""
    table = Table()
    apply_event(table, Described(name="run", workloads=[{}], **about))
    for row, (energy, score) in enumerate([(5, 2), (4, 1), (6, 3)]):
        apply_event(table, Proposed(row, 0, {"TILE": 8 << row}))
        apply_event(table, Ended(id=row, status=Status.OK, time_s=row + 1.0, metrics={"energy": energy, "x": score}))
    return table


def again(table, format, tmp_path, rows=None, **options):
    return read_table(write(tmp_path / f"saved.{format}", export(table, format, rows)), ReadOptions(**options))


@pytest.mark.parametrize("format", SAVED)
def test_the_objective_and_its_direction_are_kept(format, tmp_path):
    for objective, direction, best in [("energy", "min", 1), ("x", "max", 2), ("x", "min", 1), ("time_s", "max", 2)]:
        table = run(objective=objective, direction=direction)
        assert verdicts(again(table, format, tmp_path))[0].best == best
    assert verdicts(again(table, format, tmp_path, objective="time"))[0].best == 0


@pytest.mark.parametrize("format", SAVED)
def test_what_had_no_best_has_none(format, tmp_path):
    disputed, strict, stale, interrupted = run(), run(strict=True), run(), run()
    for row in range(3):
        disputed.outputs[row] = Outputs(digest=str(row))
    apply_event(strict, Ended(id=2, status=Status.CANCELLED))
    stale.stale[:3] = True
    for table in (disputed, strict, stale, run(unranked="A column may be a flag.")):
        assert verdicts(table)[0].best is None
        assert verdicts(again(table, format, tmp_path))[0].best is None
        assert verdicts(again(table, format, tmp_path, [0], objective="time"))[0].best is None
    apply_event(interrupted, StateChanged("interrupted", at=0.0))
    saved = again(interrupted, format, tmp_path)
    assert saved.facts.state == "interrupted"


def test_json_keeps_the_finals_choice_for_any_rows_and_any_order_of_keys(tmp_path):
    table = run()
    apply_event(table, Decided(0, Outcome(kind="tie", best=1, tied=[2], value=1.5, rounds=9, measurements=27)))
    (before,) = verdicts(table)
    assert verdicts(again(table, "json", tmp_path)) == [before]
    text = json.dumps(json.loads(export(table, "json", [1, 0])), sort_keys=True, indent=2)
    assert verdicts(read_table(write(tmp_path / "s.json", text))) == [
        msgspec.structs.replace(before, best=0, tied=[], tried=2)
    ]


def test_an_export_of_the_first_release_has_no_direction_that_nobody_gave(tmp_path):
    document = json.loads(export(run(objective="x"), "json"))
    del document["run"]["unranked"]
    assert "--objective 'x:max'" in read_table(write(tmp_path / "s.json", document)).facts.about.unranked


def test_an_export_compares_as_its_run_does(tmp_path):
    def timed(value, backend="c"):
        table = run(backend=backend, timer_version=2)
        apply_event(
            table, Decided(0, Outcome(kind="winner", best=0, value=value, rounds=9, measurements=9, noise=0.01))
        )
        return table

    def gate(old, new):
        compared = compare(again(old, "json", tmp_path), new)
        return "fails" if compared.regressions(5) else "cannot tell" if compared.doubts(5) else "passes"

    news = [timed(1.0), timed(0.5), timed(1.1), timed(2.0), timed(0.5, "python")]
    expected = ["passes", "passes", "cannot tell", "fails", "cannot tell"]
    assert [gate(timed(1.0), new) for new in news] == expected
    assert [gate(timed(1.0), again(new, "json", tmp_path)) for new in news] == expected
