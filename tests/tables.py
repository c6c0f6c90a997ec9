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
        made += [events.Proposed(row, 0, params), events.Ended(id=row, **_fields_of(outcome(**params)))]
    return [*made, events.StateChanged("finished", 0)]


def shapes_events(workloads, configs, outcome, **about):
    """`outcome` gets a workload and a configuration, and is as above. None leaves the cell unmeasured."""
    names = list(dict.fromkeys(name for params in configs for name in params))
    made, row = [events.Described(name="made", backend="c", parameters=names, workloads=workloads, **about)], 0
    for (index, workload), params in itertools.product(enumerate(workloads), configs):
        if (result := outcome(workload, params)) is not None:
            made += [events.Proposed(row, index, params), events.Ended(id=row, **_fields_of(result))]
            row += 1
    return [*made, events.StateChanged("finished", 0)]


def _fields_of(result):
    if isinstance(result, str):
        return {"status": Status.RUN_ERROR, "error": Failure("benchmark", result[:300], f"before\n{result}")}
    if not isinstance(result, dict):
        result = {"time_s": result, "samples_s": [result, result * 1.1, result]}
    return {"status": Status.OK, **result}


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
