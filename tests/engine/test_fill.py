import json

import pytest

from tests.kernels import command_study, reports
from tests.tables import shapes_events, table_of
from tuitune.analysis.dispatch.fitting import NoRuleError
from tuitune.analysis.dispatch.gaps import gaps_to_fill
from tuitune.model import events
from tuitune.model.candidate import Status
from tuitune.model.fold import apply_event
from tuitune.report.dispatch.dispatch import dispatch_of


def test_a_guided_search_has_a_rule_once_it_is_filled(project):
    measure = reports("time_s", "$(( ({X} - {N}) * ({X} - {N}) + 20 ))")
    workloads = "workloads = { N = [2, 3, 4, 17, 18, 19] }\nconstraints = ['X < N + 12']"
    command_study(project, measure, f"X = {list(range(1, 21))}", top=workloads)
    project.run("--budget", "5", "--seed", "1")
    refused = project.tuitune("dispatch", project.out, "--keep", "2", status=3)
    assert (refused.stdout, "--fill 2" in refused.stderr) == ("", True)

    project.tuitune("resume", project.out, "--fill", "2")
    rows = project.candidates()
    assert 1 <= len({row["params"]["X"] for row in rows[30:]}) <= 2
    assert all(row["params"]["X"] < row["workload"]["N"] + 12 for row in rows)
    names = {}
    exec(project.tuitune("dispatch", project.out, "--keep", "2", "--format", "python").stdout, names)
    sound = [(row["workload"], row["params"]) for row in rows if row["status"] == "ok"]
    assert all((workload, names["choose"](**workload)) in sound for workload, _ in sound)
    assert (
        len(json.loads(project.tuitune("dispatch", project.out, "--keep", "1", "--format", "json").stdout)["configs"])
        == 1
    )

    project.tuitune("resume", project.out, "--fill", "2")
    assert len(project.candidates()) == len(rows)


def test_a_whole_sweep_needs_no_fill_where_a_parameter_depends_on_the_workload(project):
    space = 'WIDTH = { values = [4, 8], when = "M > 8" }\nEXTRA = [[], ["-g", "-O2"]]'
    command_study(project, reports("time_s", "$((10 - {WIDTH}))"), space, top="workloads = { M = [8, 16, 32] }")
    assert "tuitune dispatch" in project.run().stdout
    names = {}
    exec(project.tuitune("dispatch", project.out, "--format", "python").stdout, names)
    assert [names["choose"](M=size)["WIDTH"] for size in (2, 8, 16, 99)] == [4, 4, 8, 8]


def fill(table, keep, outcome):
    gaps = gaps_to_fill(table, keep)
    for gap in gaps:
        apply_event(table, events.Proposed(table.size, gap.workload, gap.params, manual=True))
        apply_event(table, events.Ended(id=table.size - 1, **outcome(gap)))
    return gaps


def sparse():
    """The baseline, X=0, ran everywhere and is slow. Each other X ran on one workload."""

    def outcome(workload, params):
        return 9.0 if params["X"] == 0 else 1.0 if params["X"] == workload["N"] else None

    return table_of(shapes_events([{"N": n} for n in range(1, 7)], [{"X": x} for x in range(7)], outcome))


def test_a_slow_configuration_is_not_shipped_just_because_it_ran_everywhere():
    table = sparse()
    with pytest.raises(NoRuleError) as refusal:
        dispatch_of(table, 1, None, "", so_far=False, with_curve=False)
    assert refusal.value.needs_fill
    (first, *_) = fill(table, 1, lambda gap: {"status": Status.OK, "time_s": 8.0})
    # Others now look more promising, but what was asked for is measured.
    assert gaps_to_fill(table, 1) == []
    assert dispatch_of(table, 1, None, "", so_far=False, with_curve=False).configs == [first.params]
