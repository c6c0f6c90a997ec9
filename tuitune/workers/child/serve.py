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
from pathlib import Path

from tuitune.workers.child.backend import Arguments, Backend, Candidate
from tuitune.workers.child.candidate import make_candidate
from tuitune.workers.child.channel import Channel, Message, board, private_copy
from tuitune.workers.child.hygiene import Hygiene
from tuitune.workers.child.outcome import finite_numbers, outcome_of
from tuitune.workers.child.tools import run_tool
from tuitune.workers.child.user_code import imported_files

# When memory runs out, the kernel should end a candidate and not the runner or the user's editor.
OOM_SCORE_ADJUSTMENT = "700"


def make_backend(setup: Message) -> Backend:
    module, _, name = setup["backend"].partition(":")
    backend_type = getattr(importlib.import_module(module), name)
    backend: Backend = backend_type(backend_type.Options(**setup["options"]), Path(setup["study_dir"]))
    backend.needs_time = setup["needs_time"]
    backend.blank_arguments = functools.partial(_blank_arguments, setup, {})
    return backend


def _blank_arguments(setup: Message, known: dict[str, Arguments], workload: Message) -> Arguments:
    from tuitune.workers.child.measuring.bench import make_harness

    if repr(workload) not in known:
        known[repr(workload)] = make_harness(setup).blank_arguments(workload)
    return dict(known[repr(workload)])


class _Server:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.setup = channel.receive()
        os.chdir(self.setup["study_dir"])
        # Before any library sizes its thread pool.
        if self.setup["cores"] and sys.platform == "linux":
            os.sched_setaffinity(0, self.setup["cores"])
        self.hygiene = Hygiene()

    def start(self) -> Message:
        self.backend = make_backend(self.setup)
        if self.setup["lane"] == "compile":
            facts = self.backend.toolchain()
        else:
            # Here, since a compile worker starts sooner without numpy.
            from tuitune.workers.child.measuring.bench import Bench

            self.bench = Bench(self.backend, self.setup, self.channel)
            facts = self.backend.open(self.setup["device"])
        # Where Python code crashed or hangs. Of native code or another program, that says nothing.
        if dumps_stack := not (self.backend.forks or self.backend.external):
            log_fd = private_copy(2)
            faulthandler.enable(log_fd)
            faulthandler.register(signal.SIGUSR1, log_fd)
        self.hygiene.settle()
        return {"facts": facts, "dumps_stack": dumps_stack}

    def run(self, job: Message) -> Message:
        board.clear()
        candidate = make_candidate(job, self.backend, self.setup["device"])
        if job["task"] == "shell":
            result = outcome_of(lambda: _shell(job["command"], candidate.directory), "run_error")
        elif job["task"] == "build":
            board.phase("while compiling")
            result = outcome_of(lambda: self._build(candidate), "compile_error")
        else:
            result = self.bench.run(job)
        self.hygiene.restore()
        if job["task"] == "inputs":
            self.hygiene.settle()
        # A compiler may keep a server of its own alive, and is paused or kept away with it.
        spoiled = self.setup["lane"] == "benchmark" and self.bench.forks.pid is None and self.hygiene.is_spoiled()
        return {
            **result,
            "spent": spoiled,
            "dependencies": [*candidate.dependencies, *(imported_files() if job["task"] == "build" else ())],
            "wrote": candidate.written,
            "knows_dependencies": candidate.knows_dependencies,
            "user_files": [*candidate.user_files, *imported_files()],
        }

    def _build(self, candidate: Candidate) -> Message:
        built = self.backend.build(candidate)
        return {"metrics": finite_numbers(built.metrics), "launch": built.launch}


def _shell(command: str, directory: Path) -> Message:
    run_tool(command, cwd=directory).raise_for_status()
    return {}


def serve(channel_fd: int, board_fd: int) -> None:
    channel = Channel(channel_fd)
    board.attach(board_fd)
    channel.send({"pid": os.getpid()})
    # Python ignores or handles these, and a kernel would then survive what kills any C program.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(OOM_SCORE_ADJUSTMENT)
    server = _Server(channel)
    channel.send(outcome_of(server.start, "run_error"))
    while True:
        channel.send(server.run(channel.receive()))
