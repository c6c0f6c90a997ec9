"""A value that is a tuple, in all that reads a run."""

import io

import numpy as np
import pytest

import tuitune
from tests.tables import sweep_events, table_of, write_run
from tuitune.analysis import insight
from tuitune.analysis.rules import seek_rule
from tuitune.model.candidate import FAILED
from tuitune.model.columns import Coded
from tuitune.model.errors import FilterError, InputError
from tuitune.model.tuples import read_tuple, spell_tuple
from tuitune.query import filters
from tuitune.query.completion import completions
from tuitune.query.fields import fields_of
from tuitune.query.points import read_point
from tuitune.report.exporting import write_export
from tuitune.store import snapshot
from tuitune.study.expressions import Expression

SHAPES = [(rows, columns) for rows in (16, 4, 8, 2) for columns in (2, 4, 8, 16)]
EXTRAS = [(), ("-funroll-loops",), ("-Wl,-z,now", "8")]


def events():
    def outcome(SHAPE, EXTRA):
        return "out of registers" if SHAPE[0] * SHAPE[1] > 64 else 1 / (SHAPE[0] + SHAPE[1] / 2 + len(EXTRA))

    return sweep_events({"SHAPE": SHAPES, "EXTRA": EXTRAS}, outcome)


@pytest.fixture(scope="module")
def table():
    return table_of(events())


def chosen(table, text, name="SHAPE"):
    return {table.params_of(row)[name] for row in filters.select(table, text)}


@pytest.mark.parametrize("items", [(), (8,), (8, 0.5, 1e-9, True), ("8", "true", "", "a b", 'x"]', "-O2,x", "é\n")])
def test_a_tuple_reads_back_as_it_was_spelled(items):
    assert repr(read_tuple(spell_tuple(items))) == repr(items)


def test_tuples_are_not_taken_for_booleans():
    column = Coded(0)
    assert [column.code(value) for value in (True, (1,), (True,), 1, (1,), True)] == [0, 1, 2, 3, 1, 0]


def test_filters(table):
    for text in ("SHAPE=[8,4]", "shape = [8, 4]", "SHAPE=(8, 4)", 'SHAPE="[8,4]"', "SHAPE[0]=8 SHAPE[1]=4", "[8,4]"):
        assert chosen(table, text) == {(8, 4)}, text
    assert chosen(table, "SHAPE=[8,4],[2,2] !failed") == {(8, 4), (2, 2)}
    assert chosen(table, "SHAPE[-1]>8 SHAPE[0]<=4") == {(4, 16), (2, 16)}
    assert chosen(table, "EXTRA=[]", "EXTRA") == {()}
    assert chosen(table, f"EXTRA={spell_tuple(EXTRAS[2])}", "EXTRA") == {EXTRAS[2]}
    assert chosen(table, "unroll", "EXTRA") == {EXTRAS[1]}
    for text, words in [("SHAPE=8,4", "in brackets"), ("SHAPE>4", r"Use SHAPE\[0\]"), ("SHAPE[2]=4", "has an item 2")]:
        with pytest.raises(FilterError, match=words):
            filters.check(table, text)


def test_completion_and_typed_points(table):
    assert completions(table, "SHAPE=[2,2],[16,1") == ["SHAPE=[2,2],[16,16]"]
    assert completions(table, "SHAPE[1]=1") == ["SHAPE[1]=16"]
    assert "SHAPE[0]" in completions(table, "SHA")
    assert read_point(table, "SHAPE=[3,5] EXTRA=[-g]") == {"SHAPE": (3, 5), "EXTRA": ("-g",)}
    with pytest.raises(InputError, match="takes lists"):
        read_point(table, "SHAPE=3,5")


def test_tuples_sort_by_their_numbers(table):
    rows = np.argsort(fields_of(table)["SHAPE"].sort_keys())
    assert list(dict.fromkeys(table.params_of(row)["SHAPE"] for row in rows)) == sorted(SHAPES)


def test_a_failure_rule_and_the_heat_map_take_a_pair_apart(table):
    failed = table.having(FAILED)
    rule = seek_rule(table, np.flatnonzero(failed))
    assert rule.text == "SHAPE[0] * SHAPE[1] > 64"
    assert [not Expression(rule.constraint, "")(table.params_of(row)) for row in range(table.size)] == failed.tolist()
    axes = insight.heat_map_axes(table, insight.effects(table, np.arange(table.size)))
    assert {field.name for field in axes} == {"SHAPE[0]", "SHAPE[1]", "EXTRA"}


def test_the_journal_the_snapshot_and_each_export_keep_tuples(table, tmp_path):
    expected = [table.params_of(row) for row in range(table.size)]
    run = write_run(tmp_path / "run", events())
    snapshot.save(run, *snapshot.read_table(run))
    assert [snapshot.load(run)[0].params_of(row) for row in (0, 47)] == [expected[0], expected[47]]
    assert tuitune.open_run(run.path).to_frame()["SHAPE"].tolist() == [each["SHAPE"] for each in expected]
    for name, file in {"json": "a.json", "csv": "a.csv", "t4": "a.t4.json", "hexagon": "a.tsv"}.items():
        write_export(table, np.arange(table.size), name, out := io.StringIO())
        (tmp_path / file).write_text(out.getvalue())
        assert [each.params for each in tuitune.open_run(tmp_path / file).candidates()] == expected, name
    assert len(tuitune.compare(run.path, tmp_path / "a.json").bests) == 1
