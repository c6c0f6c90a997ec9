"""What `explain` says of two candidates."""

import pytest

from tests.tables import sweep_events, table_of
from tuitune.analysis.explanation import explain
from tuitune.model import events
from tuitune.model.profile import Profile, Remark, RemarkKind
from tuitune.model.verdict import Outcome
from tuitune.report.explanation_text import remark_lines, summary_sentences


def test_only_a_counters_stray_events_are_ignored():
    figures = [{"page_faults": 0.01, "occupancy": 0.25}, {"page_faults": 0.5, "occupancy": 0.75}]
    table = table_of(sweep_events({"X": [0, 1]}, lambda X: {"time_s": 1.0 + X, "metrics": figures[X]}))
    table.facts.profile_metrics.update(figures[0])
    found = explain(table, (0, 1), ([], []))
    assert (found.moved, found.alike) == ([("occupancy", 0.25, 0.75)], ["page_faults"])


@pytest.mark.parametrize("order", [1, -1])
def test_the_sweep_never_overrules_the_finals(order):
    outcome = Outcome(kind="winner", best=2, value=1.0, speedup=3.0, rounds=9, measurements=27)
    table = table_of([*sweep_events({"X": [0, 1, 2]}, lambda X: (3.0, 1.0, 2.0)[X]), events.Decided(0, outcome)])
    table.baseline[0] = True

    def lead(*rows):
        return summary_sentences(table, explain(table, rows[::order], ([], [])))[0]

    assert "is 3.00× as fast as #0 (the baseline), over 9 rounds of finals" in lead(0, 2)
    assert "The finals measured more carefully, and chose #2." in lead(1, 2)
    assert "finals" not in lead(0, 1)


@pytest.mark.parametrize("rows", [(0, 1), (1, 0)])
@pytest.mark.parametrize(("time_s", "words"), [(1.05, "too close"), (1.9, "too noisy"), (8.0, "#0 is 8.00× as fast")])
def test_a_gap_is_judged_alike_in_either_order(rows, time_s, words):
    table = table_of(sweep_events({"X": [0, 1]}, lambda X: {"time_s": (1.0, time_s)[X], "spread": 1.5 * X}))
    assert words in summary_sentences(table, explain(table, rows, ([], [])))[0]


def test_remarks_that_end_in_a_statement_have_one_semicolon_between_them():
    table = table_of(sweep_events({"X": [0, 1]}, lambda X: 1.0 + X))
    texts = (["clobbers memory: f ();", "clobbers memory: g ();"], ["nested loops"])
    one, other = (
        Profile(remarks=[Remark("kernel.c", 3, RemarkKind.NOT_VECTORISED, text) for text in side]) for side in texts
    )
    lines = remark_lines(explain(table, (0, 1), ([one], [other])))
    assert lines[1] == "  #0: not vectorised: clobbers memory: f (); not vectorised: clobbers memory: g ()"
