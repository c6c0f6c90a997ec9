"""One built candidate in this very process, with no supervisor and no timeout: for gdb or a profiler."""

from __future__ import annotations

import contextlib
import os
import statistics
import sys
import tempfile
from pathlib import Path

from tuitune.workers.child.candidate import make_candidate
from tuitune.workers.child.measuring.harness import Inputs, make_harness
from tuitune.workers.child.measuring.measure import Measurement
from tuitune.workers.child.measuring.timing import Sampling
from tuitune.workers.child.messages import Done, Failed, Order, Setup, Task, decode
from tuitune.workers.child.outcome import outcome_of
from tuitune.workers.child.reads.file_watch import watch
from tuitune.workers.child.serve import make_backend


def run_in_foreground(job_file: str) -> int:
    setup, order = map(decode, Path(job_file).read_bytes().splitlines())
    with tempfile.TemporaryDirectory(prefix="tuitune-") as scratch:
        # Nobody reads the notes here, but the watch also keeps outdated bytecode from loading.
        watch.start(scratch)
        watch.places.set_study_dir(setup.study_dir)
        return _measure(setup, order)


def _measure(setup: Setup, order: Order) -> int:
    os.chdir(setup.study_dir)
    backend = make_backend(setup)
    harness = make_harness(setup)
    backend.open(setup.device)
    candidate = make_candidate(order, backend, setup.device)
    is_profiled = order.task is Task.PROFILER
    inputs = Inputs.load(Path(order.inputs)) if is_profiled else harness.make_inputs(candidate.workload)
    sampling = Sampling(**setup.sampling)
    order = order._replace(sampling_limit_s=float("inf"))
    measurement = Measurement(backend, harness, sampling, inputs, candidate, order, contextlib.nullcontext)
    outcome = outcome_of(lambda: measurement.run_profiler(setup) if is_profiled else measurement.measure())
    if not isinstance(outcome, Done):
        cause = outcome.summary if isinstance(outcome, Failed) else outcome.reason
        print(outcome.trace, cause, sep="\n", file=sys.stderr)
        return 1
    print(f"ok: {statistics.median(outcome.samples_s):.6g} s" if outcome.samples_s else "ok")
    return 0
