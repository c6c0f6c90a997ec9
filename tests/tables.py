"""Runs made from events, for tests of what reads them."""

import itertools
import time

from tuitune.model import events
from tuitune.model.candidate import Failure, Status
from tuitune.model.fold import apply_event
from tuitune.model.table import Table
from tuitune.store.journal import JournalWriter, first_line
from tuitune.store.run_directory import RunDirectory


def sweep_events(space, outcome, workload=None, **about):
    """`outcome` gives a point's time, or the summary of its failure, or the fields of its result."""
    made = [events.Described(name="made", backend="c", parameters=list(space), workloads=[workload or {}], **about)]
    points = [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())] if space else []
    for row, params in enumerate(points):
        result = outcome(**params)
        if isinstance(result, str):
            result = {"status": Status.RUN_ERROR, "error": Failure("benchmark", result[:300], f"before\n{result}")}
        elif not isinstance(result, dict):
            result = {"time_s": result, "samples_s": [result, result * 1.1, result]}
        made += [events.Proposed(row, 0, params), events.Ended(id=row, **{"status": Status.OK, **result})]
    return [*made, events.StateChanged("finished", 0)]


def table_of(made):
    table = Table()
    for event in made:
        apply_event(table, event)
    return table


def make_older(run, age_s):
    journal = run / "events.jsonl"
    journal.write_bytes(first_line(time.time() - age_s) + journal.read_bytes().partition(b"\n")[2])


def write_run(path, made):
    run = RunDirectory.claim(path, "")
    run.begin_journal()
    writer = JournalWriter(run.journal, run.journal.stat().st_size)
    writer.append(made)
    writer.close()
    return run
