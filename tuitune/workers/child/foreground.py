"""One built candidate in this very process, with no supervisor and no timeout: for gdb or a profiler."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import sys
from pathlib import Path

from tuitune.workers.child.candidate import make_candidate
from tuitune.workers.child.measuring.bench import make_harness
from tuitune.workers.child.measuring.measure import Measurement
from tuitune.workers.child.measuring.timing import Sampling
from tuitune.workers.child.outcome import outcome_of
from tuitune.workers.child.serve import make_backend


def run_in_foreground(job_file: str) -> int:
    setup, job = json.loads(Path(job_file).read_text())
    os.chdir(setup["study_dir"])
    backend = make_backend(setup)
    harness = make_harness(setup)
    backend.open(setup["device"])
    candidate = make_candidate(job, backend, setup["device"])
    inputs = harness.make_inputs(candidate.workload)
    sampling = Sampling(**setup["sampling"])
    measurement = Measurement(backend, harness, sampling, inputs, candidate, contextlib.nullcontext)
    result = outcome_of(lambda: measurement.measure(float("inf"), recheck=True), "run_error")
    if result.get("status") != "ok":
        print(result["trace"], result.get("summary") or result["unavailable"], sep="\n", file=sys.stderr)
        return 1
    print(f"ok: {statistics.median(result['samples_s']):.6g} s" if result["samples_s"] else "ok")
    return 0
