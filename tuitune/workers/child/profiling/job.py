"""Running one profiler on one candidate."""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from tuitune.model.profile import Profile
from tuitune.workers.child.backend import Backend, Candidate, CandidateError, UnavailableError
from tuitune.workers.child.channel import board
from tuitune.workers.child.messages import Done, Order, Setup, encode
from tuitune.workers.child.outcome import finite_numbers
from tuitune.workers.child.profiling.profiler import Calls, Profiler, Subject
from tuitune.workers.child.tools import run_program

PROFILE_NAME = "profile.json"


def _without_calls() -> AbstractContextManager[Calls]:
    raise CandidateError("a profiler that calls the kernel must set calls_kernel")


def run_profiler(
    setup: Setup,
    order: Order,
    backend: Backend,
    candidate: Candidate,
    calls: Callable[[], AbstractContextManager[Calls]] = _without_calls,
) -> Done:
    assert order.profiler is not None
    wanted = order.profiler
    module, _, name = wanted.target.partition(":")
    # `__main__` is the worker's entry point. It imports this module, so it cannot be imported here.
    sys.modules["__main__"].expose(module.partition(".")[0], wanted.package_path)
    profiler: Profiler = getattr(importlib.import_module(module), name)()
    board.phase("while profiling")
    with contextlib.ExitStack() as stack:
        scratch = Path(wanted.scratch or stack.enter_context(tempfile.TemporaryDirectory()))

        def under(words: Sequence[str], variables: Mapping[str, str]) -> Profile:
            job = scratch / "job.json"
            job.write_bytes(
                encode(setup) + encode(order._replace(profiler=wanted._replace(scratch=str(scratch)), serial_core=[]))
            )
            # The arguments that this worker was started with, except for its file descriptors.
            worker = [sys.executable, "-u", *sys.argv[:4], str(job)]
            assigned = [f"{name}={value}" for name, value in variables.items()]
            run_program(["env", *assigned, *words, *worker]).raise_for_status()
            return Profile(*json.loads((scratch / PROFILE_NAME).read_bytes()))

        subject = Subject(
            candidate, backend, wanted.time_s, wanted.in_depth, scratch, calls, under, bool(wanted.scratch)
        )
        try:
            profile = profiler.profile(subject)
        except UnavailableError as error:
            profile = Profile(lacking=str(error))
        profile = profile._replace(metrics=finite_numbers(profile.metrics))
        if subject.is_relaunched:
            (scratch / PROFILE_NAME).write_text(json.dumps(profile))
    return Done(profile=profile)
