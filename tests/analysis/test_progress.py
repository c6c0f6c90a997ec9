import numpy as np

from tests.tables import shapes_events, table_of
from tuitune.analysis.progress import has_swept, progress_of
from tuitune.analysis.rules import seek_rule
from tuitune.model import events
from tuitune.model.candidate import Failure, Purpose, Status
from tuitune.model.verdict import Outcome
from tuitune.report.wording import state_in_words


def test_the_finals_say_how_many_workloads_are_decided():
    sweep = shapes_events([{"N": n} for n in range(3)], [{"X": 1}, {"X": 2}], lambda workload, params: params["X"])
    first = [
        events.RoundEnded(0, 9, "cpu0", []),
        events.Decided(0, Outcome(kind="winner", best=0, value=1.0, rounds=5, measurements=10)),
    ]
    second = [events.RoundEnded(1, 2, "cpu0", []), events.Started(2, "benchmark", "cpu0", 2.0, purpose=Purpose.FINALS)]
    made = [*sweep, events.StateChanged("running", 1.0, 77), *first, *second]
    assert state_in_words(table_of(made)).endswith("finals 1/3, round 3")
    again = [events.Sampled(2, "cpu0", 3.0, Purpose.FINALS), events.StateChanged("running", 9.0, 78)]
    assert "finals" not in state_in_words(table_of([*made, *again]))


def test_a_run_that_was_only_to_compile_is_complete_once_it_has():
    made = [events.Described(name="run", workloads=[{}], planned=[1]), events.Proposed(0, 0, {}), events.Compiled(0, 1)]
    table = table_of([*made, events.StateChanged("interrupted", 2.0, compiled=True)])
    assert (progress_of(table), has_swept(table)) == ((1, 1), True)
    assert progress_of(table_of([*made, events.StateChanged("interrupted", 2.0)])) == (0, 1)


def test_such_a_run_gets_a_rule_for_its_compile_errors():
    made = [events.Described(name="run", workloads=[{}], parameters=["TILE"])]
    for row in range(40):
        failed = events.Ended(id=row, status=Status.COMPILE_ERROR, error=Failure("compile", "too large"))
        made += [events.Proposed(row, 0, {"TILE": row}), failed if row > 24 else events.Compiled(row, 1)]
    table = table_of([*made, events.StateChanged("interrupted", 2.0, compiled=True)])
    assert seek_rule(table, np.arange(25, 40)).text == "TILE > 24"
