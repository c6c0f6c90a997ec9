"""`simulate`: one call on Valgrind's model of the caches and the branch predictor, for machines with no counters."""

from __future__ import annotations

import collections
import ctypes
import re
import shutil
from pathlib import Path

from tuitune.model.profile import Profile
from tuitune.profilers.counting import calls_in, per_call
from tuitune.workers.child.backend import CandidateError, UnavailableError, Window
from tuitune.workers.child.native.machine_code import Routine, runs_here
from tuitune.workers.child.profiling.profiler import CpuProfiler, Subject

# Each metric, and Callgrind's events that add up to it.
METRICS = {
    "instructions": ("Ir",),
    "l1_misses": ("D1mr", "D1mw"),
    "llc_misses": ("DLmr", "DLmw"),
    "branch_misses": ("Bcm", "Bim"),
}
# Short calls are repeated for this long, so that the first call's misses do not dominate.
COUNTED_S = 0.0005
DUMP_NAME = "callgrind"
LOG_NAME = "valgrind.log"
# Valgrind's client request, which does nothing on a real CPU: mov rax, rdi; four rotations of rdi; xchg rbx, rbx; ret.
_REQUEST = bytes.fromhex("4889f8 48c1c703 48c1c70d 48c1c73d 48c1c733 4887db c3")
# From callgrind.h.
_DUMP_STATS, _ZERO_STATS, _START_INSTRUMENTATION = 0x43540000, 0x43540001, 0x43540004
# Without these, idle threads would spin, and their instructions would be counted.
_NO_SPINNING = {
    "OMP_WAIT_POLICY": "passive",
    "GOMP_SPINCOUNT": "0",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}


class Simulate(CpuProfiler):
    slowdown = 1000.0

    def profile(self, subject: Subject) -> Profile:
        if subject.is_relaunched:
            return _count(subject)
        if not shutil.which("valgrind"):
            raise UnavailableError("The profiler 'simulate' needs Valgrind. Install valgrind.")
        if not runs_here():
            raise UnavailableError("The profiler 'simulate' works only on x86-64 Linux.")
        log = subject.scratch / LOG_NAME
        # Python starts several times sooner with the instrumentation off.
        words = ["valgrind", "--tool=callgrind", "--cache-sim=yes", "--branch-sim=yes", "--instr-atstart=no"]
        files = {"--callgrind-out-file": subject.scratch / DUMP_NAME, "--log-file": log}
        try:
            return subject.under(
                [*words, *(f"{flag}={str(path).replace('%', '%%')}" for flag, path in files.items())], _NO_SPINNING
            )
        except CandidateError:
            # 0x62 begins every instruction of AVX-512.
            if log.exists() and re.search(rb"unhandled instruction bytes: 0x62\b", log.read_bytes()):
                return Profile(note="Valgrind cannot run AVX-512. To simulate this kernel, build it with -mno-avx512f.")
            raise


def _count(subject: Subject) -> Profile:
    routine = Routine(_REQUEST)
    requests = [(ctypes.c_uint64 * 6)(code) for code in (_START_INSTRUMENTATION, _ZERO_STATS, _DUMP_STATS)]
    begin, zero, dump = map(ctypes.addressof, requests)
    window, count = Window((routine.address, zero), (routine.address, dump)), calls_in(COUNTED_S, subject.time_s)
    with subject.calls() as calls:
        routine(begin)
        # Warm up the simulated caches, as the real ones are warm during a timing.
        calls.timer.time(1)
        metrics = per_call(calls.timer, window, lambda: _take(subject.scratch), min(count, 64))
    return Profile(metrics)


def _take(folder: Path) -> dict[str, float]:
    totals: collections.Counter[str] = collections.Counter()
    for dump in folder.glob(f"{DUMP_NAME}.*"):
        fields = dict(re.findall(rb"(?m)^(events|totals): (.*)$", dump.read_bytes()))
        totals.update(dict(zip(fields[b"events"].decode().split(), map(int, fields[b"totals"].split()))))
        dump.unlink()
    return {name: sum(totals[event] for event in events) for name, events in METRICS.items()}
