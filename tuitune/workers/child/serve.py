"""A worker's life: one set-up, and then a job at a time."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import os
import resource
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tuitune.workers.child.backend import Arguments, Backend, Candidate, UnavailableError
from tuitune.workers.child.candidate import make_candidate
from tuitune.workers.child.channel import Channel, board, private_copy
from tuitune.workers.child.hygiene import Hygiene
from tuitune.workers.child.messages import Aftermath, Done, Hello, Order, Outcome, Ready, Setup, Task
from tuitune.workers.child.outcome import finite_numbers, outcome_of
from tuitune.workers.child.reads.file_watch import watch
from tuitune.workers.child.tools import run_script
from tuitune.workers.child.tracing.watch import WatchedBackend

# When memory runs out, the kernel should end a candidate and not the runner or the user's editor.
OOM_SCORE_ADJUSTMENT = "700"


def make_backend(setup: Setup) -> Backend:
    module, _, name = setup.backend.partition(":")
    backend_type = getattr(importlib.import_module(module), name)
    backend: Backend = backend_type(backend_type.Options(**setup.options), Path(setup.study_dir))
    backend.needs_time = setup.needs_time
    backend.without = setup.without
    backend.blank_arguments = functools.partial(_blank_arguments, setup, {}, {})
    return backend


def _blank_arguments(
    setup: Setup, known: dict[str, Arguments], params: dict[str, Any], workload: dict[str, Any]
) -> Arguments:
    from tuitune.workers.child.measuring.harness import make_harness

    if repr(workload) not in known:
        known[repr(workload)] = make_harness(setup).blank_arguments(workload, params)
    return dict(known[repr(workload)])


class _Server:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.setup: Setup = channel.receive()
        os.chdir(self.setup.study_dir)
        watch.places.set_study_dir(self.setup.study_dir)
        # Before any library sizes its thread pool.
        if self.setup.cores and sys.platform == "linux":
            os.sched_setaffinity(0, self.setup.cores)
        self.hygiene = Hygiene()

    def start(self) -> Ready:
        self.backend = make_backend(self.setup)
        if not self.setup.measures:
            self.builds = WatchedBackend(self.backend)
            facts = self.builds.toolchain()
        else:
            # Imported late, since a compile worker starts sooner without numpy.
            from tuitune.workers.child.measuring.bench import Bench

            self.bench = Bench(self.backend, self.setup, self.channel)
            facts = self.backend.open(self.setup.device)
        # This shows where Python code crashes or hangs. It is of no use for native code or another program.
        if dumps_stack := not (self.backend.forks or self.backend.external):
            log_fd = private_copy(2)
            faulthandler.enable(log_fd)
            faulthandler.register(signal.SIGUSR1, log_fd, chain=True)
        self.hygiene.settle()
        dumps_stack |= self.setup.measures and self.bench.forks.catches
        return Ready({str(name): str(value) for name, value in facts.items()}, dumps_stack)

    def run(self, order: Order) -> None:
        board.clear()
        if not self.setup.measures:
            order = order._replace(params=self._built_from(order.params), workload=self._built_from(order.workload))
        candidate = make_candidate(order, self.backend, self.setup.device)
        outcome: Outcome
        if order.task is Task.SHELL:
            outcome = outcome_of(lambda: _shell(order.command, candidate.directory))
        elif order.task is Task.BUILD:
            board.phase("while compiling")
            outcome = outcome_of(lambda: self._build(order, candidate))
        elif order.task is Task.LOCATE:
            outcome = outcome_of(lambda: Done(located=self.backend.locate(candidate, order.stacks)))
        elif order.task is Task.PROFILER and not self.setup.measures:
            from tuitune.workers.child.profiling.job import run_profiler

            outcome = outcome_of(lambda: run_profiler(self.setup, order, self.backend, candidate))
        elif order.task is Task.SANITIZE:
            outcome = outcome_of(lambda: Done(variables=self.backend.build_sanitized(candidate)))
        else:
            outcome = self.bench.run(order)
        self.hygiene.restore()
        if order.task is Task.INPUTS:
            self.hygiene.settle()
        self.channel.send(self._aftermath(), outcome)

    def _built_from(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in self.setup.without}

    def _aftermath(self) -> Aftermath:
        # A compile worker is not inspected, since a compiler may rightly leave a server running.
        if not self.setup.measures:
            return Aftermath()
        forks = self.bench.forks
        return Aftermath(forks.pid is None and self.hygiene.is_spoiled(), forks.earlier_jobs)

    def _build(self, order: Order, candidate: Candidate) -> Done:
        if self.setup.has_candidate_arguments:
            self.backend.blank_arguments = functools.partial(_blank_arguments, self.setup, {}, candidate.params)
        try:
            with watch.job(order, candidate):
                built = self.builds.build(candidate)
        except Exception as error:
            _refuse_if_withheld(error, self.setup.without)
            raise
        return Done(finite_numbers(built.metrics), built.launch)


def _refuse_if_withheld(error: BaseException | None, without: Sequence[str]) -> None:
    while error is not None:
        if isinstance(error, KeyError) and error.args and error.args[0] in without:
            raise UnavailableError(
                f"the build asks for '{error.args[0]}', which 'compile.without' keeps from it. Take it off that list."
            ) from error
        error = error.__context__


def _shell(command: str, directory: Path) -> Done:
    run_script(command, directory).raise_for_status()
    return Done()


def serve(channel_fd: int, board_fd: int) -> None:
    channel = Channel(channel_fd)
    board.attach(board_fd)
    channel.send(Hello(os.getpid(), watch.notes_path))
    # Python ignores or handles these, and a kernel would then survive what kills any C program.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(OOM_SCORE_ADJUSTMENT)
    server = _Server(channel)
    channel.send(outcome_of(server.start))
    while True:
        server.run(channel.receive())
