"""Running a compiler or a command."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tuitune.model.causes import cause_in
from tuitune.workers.child.backend import CandidateError, Skip
from tuitune.workers.child.capped import Capped
from tuitune.workers.child.channel import board
from tuitune.workers.child.hidden_failures import needs_pipefail, with_failing_chains
from tuitune.workers.child.tracing.trace import Trace

KEPT_BYTES = 1 << 22
# How long a tool that has ended is given to close pipes that a process it left behind still holds.
_LEAK_WAIT_S = 0.05
_SKIP = re.compile(r"\berror\b.*?[\s\"]skip: *([^\"\n]*)")
# Failures that the machine's state caused, and that are therefore not cached.
_TRANSIENT = re.compile(
    r"no space left|quota|killed|terminated|interrupt|out of memory|memory exhausted|cannot allocate|licen[cs]e|"
    r"temporarily unavailable|permission denied|input/output|timed out|connection|internal compiler|too large",
    re.IGNORECASE,
)


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    # For the trace of a failure.
    advice: str = ""

    def raise_for_status(self) -> None:
        if self.status == 0:
            return
        cause = cause_in(self.stderr, self.stdout)
        if skip := _SKIP.search(cause):
            raise Skip(skip[1])
        # A shell reports its child's death by a signal as 128 and the signal's number.
        status = 128 - self.status if self.status - 128 in set(signal.Signals) else self.status
        if status < 0 or not cause:
            cause = f"{describe_exit(status)}: {cause}" if cause else describe_exit(status)
        # 124 and 125 are `timeout`'s, and 126 and 127 the shell's for a program that it could not start.
        own_choice = status > 0 and not 124 <= status <= 127
        error = CandidateError(cause, trace=self.advice, repeatable=own_choice and not _TRANSIENT.search(self.stderr))
        error.signal, error.is_quoted = max(-status, 0), status > 0
        raise error


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"Exited with status {status}"
    return f"Killed by {signal.Signals(-status).name if -status in set(signal.Signals) else f'signal {-status}'}"


def run_tool(
    command: str | Sequence[str],
    *,
    cwd: Path | None = None,
    stdin: Path | None = None,
    log_stdout: bool = True,
) -> Finished:
    """Runs a program, or a string through `sh`. Its output goes to the job's log as it comes."""
    shown = command if isinstance(command, str) else shlex.join(command)
    board.command(f"{shown} < {shlex.quote(str(stdin))}" if stdin else shown)
    return run_program(command, cwd=cwd, stdin=stdin, log_stdout=log_stdout)


def run_script(script: str, cwd: Path) -> Finished:
    """A study's own command, in one shell that stops at the first line that fails."""
    board.command(script)
    shell = _shell_with_pipefail() if needs_pipefail(script) else ["/bin/sh"]
    finished = run_program([*shell, "-e", "-c", with_failing_chains(script)], cwd=cwd)
    if re.search("[;\n]", script.strip()):
        finished.advice = "A command stops at its first failing line. Put `|| true` after one that may fail."
    return finished


@functools.cache
def _shell_with_pipefail() -> list[str]:
    shells = [["/bin/sh"]]
    if bash := shutil.which("bash"):
        # An older dash has no pipefail. These flags make bash act like it, in start-up, braces and `echo`.
        shells.append([bash, "-p", "+B", "-O", "xpg_echo", "-O", "inherit_errexit"])
    for shell in shells:
        if run_program([*shell, "-o", "pipefail", "-c", ":"], log_stderr=False).status == 0:
            return [*shell, "-o", "pipefail"]
    return ["/bin/sh"]


def run_program(
    command: str | Sequence[str],
    *,
    cwd: Path | None = None,
    stdin: Path | None = None,
    log_stdout: bool = True,
    log_stderr: bool = True,
    kept_bytes: int = KEPT_BYTES,
    also: tuple[int, Capped] | None = None,
) -> Finished:
    """Like `run_tool`, but not listed among the row's commands. `also` is another, non-blocking pipe to read."""
    with (stdin or Path(os.devnull)).open("rb") as source:
        process = subprocess.Popen(
            ["/bin/sh", "-c", command] if isinstance(command, str) else command,
            cwd=cwd,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            preexec_fn=Trace.child_setup(),
        )
    assert process.stdout and process.stderr
    stdout, stderr = Capped(kept_bytes), Capped(KEPT_BYTES)
    with process, selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ, (stdout, log_stdout))
        selector.register(process.stderr, selectors.EVENT_READ, (stderr, log_stderr))
        if also:
            selector.register(also[0], selectors.EVENT_READ, (also[1], False))
        reads_after_exit = 0
        # A pipe holds 64 kB, so two reads after the exit empty it; a leaked writer cannot keep us.
        while len(selector.get_map()) > bool(also) and reads_after_exit < 2:
            reads_after_exit += process.poll() is not None
            for key, _ in selector.select(0 if reads_after_exit else _LEAK_WAIT_S):
                kept, logged = key.data
                if not (data := os.read(key.fd, 1 << 20)):
                    selector.unregister(key.fileobj)
                kept.add(data)
                while logged and data:
                    data = data[os.write(2, data) :]
    if also:
        with contextlib.suppress(BlockingIOError):
            also[1].add(os.read(also[0], 1 << 20))
    return Finished(process.returncode, stdout.text(), stderr.text())
