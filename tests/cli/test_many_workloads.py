import pytest

import tuitune
from tests.tables import shapes_events, table_of, write_run
from tests.ui.driving import dashboard
from tuitune.model import events
from tuitune.model.verdict import Outcome
from tuitune.query import filters
from tuitune.report.summary import summary_lines

TILES = [{"TILE": tile} for tile in (1, 2, 4)]


def many(count=200):
    """M=7 has no sound row. Elsewhere the best tile is 2 or 4, and twice as fast as the baseline."""

    def outcome(workload, params):
        return "crash" if workload["M"] == 7 else 1.0 if params["TILE"] == 2 + 2 * (workload["M"] % 2) else 2.0

    return shapes_events([{"M": size} for size in range(count)], TILES, outcome, baseline={"TILE": 1})


def test_show_and_compare_lead_with_the_whole(project):
    run = write_run(project.out, many()).path
    shown = project.tuitune("show", run).stdout
    assert len(shown.splitlines()) <= 60
    assert max(map(len, shown.splitlines())) < 160
    assert "200 workloads: 199 unconfirmed, 1 none" in shown
    assert "2.00× baseline, from 2.00× to 2.00×" in shown
    assert "the least speed-up\n  M=7: none\n" in shown
    assert "M=150: unconfirmed: #451" in project.tuitune("show", run, "--filter", "M=150").stdout
    assert "199 of 600 match" in project.tuitune("show", run, "--filter", "is:best").stdout
    assert len(project.tuitune("compare", run, run).stdout.splitlines()) <= 60


def test_a_workload_that_has_not_begun_has_not_failed():
    lines = summary_lines(table_of(many()[:19]))
    assert "200 workloads: 197 not measured, 3 unconfirmed" in lines
    assert not any("No valid" in line or ": none" in line for line in lines)


def test_the_best_is_the_verdicts_and_the_loss_is_the_sweeps():
    made = many(2)
    made.insert(-1, events.Decided(0, Outcome(kind="winner", best=2, value=1.5, rounds=3, measurements=9)))
    table = table_of(made)
    assert filters.select(table, "is:best").tolist() == [2, 5]
    assert filters.select(table, "loss<1%").tolist() == [1, 5]
    assert filters.select(table, "loss=100% M=0").tolist() == [0, 2]


def test_a_loss_of_the_runs_own_keeps_its_name(project):
    path = project.write("results.csv", "TILE,loss,time_ms\n1,0.5,1\n2,0.25,3\n")
    frame = tuitune.open_run(path, columns={"loss": "metric"}).to_frame()
    assert frame["loss"].tolist() == [0.5, 0.25]
    assert frame["row.loss"].tolist() == pytest.approx([0, 2])


async def test_the_header_and_the_verdict_view_lead_with_the_whole(project):
    async with dashboard(write_run(project.out, many()).path) as viewer:
        await viewer.sees("200 workloads · 199 unconfirmed, 1 none · mean 2.00×", "loss")
        await viewer.press("3")
        await viewer.sees("199 unconfirmed, 1 none", "M=7: none")
        await viewer.type("/M=150")
        await viewer.press("enter")
        await viewer.sees("M=150: unconfirmed: #451")
