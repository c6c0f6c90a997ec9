"""The keeper: a worker's parent, which ends everything that the worker started.

It runs none of the user's code and is never paused. It waits on a pipe whose other end only the
runner holds, so it also acts when the runner is killed.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

from tuitune.workers.child.messages import Died, encode

# From linux/prctl.h.
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
# Time for a script's `trap`, or a compiler's clean-up, between TERM and KILL.
GRACE_S = 0.3


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def fork_worker(channel_fd: int, lifeline_fd: int) -> None:
    """Returns in the worker only."""
    # Orphans, even those in a session of their own, come to the keeper and not to init.
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    scratch = tempfile.mkdtemp(prefix="tuitune-")
    worker = os.fork()
    if worker == 0:
        os.setpgid(0, 0)
        os.close(lifeline_fd)
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        prctl(PR_SET_CHILD_SUBREAPER, 1)
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        return
    try:
        status = _wait(worker, lifeline_fd)
        _end_descendants(worker)
        if status is not None:
            # The worker may have died in the middle of a line.
            os.write(channel_fd, b"\n" + encode(Died(os.waitstatus_to_exitcode(status))))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def _wait(worker: int, lifeline_fd: int) -> int | None:
    """The worker's wait status, or None if the runner let go first."""
    wake_fd, signal_fd = os.pipe()
    os.set_blocking(signal_fd, False)
    signal.set_wakeup_fd(signal_fd, warn_on_full_buffer=False)
    # A job scheduler signals every process at once; the runner decides what follows.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    poller = select.poll()
    poller.register(wake_fd, select.POLLIN)
    poller.register(lifeline_fd, select.POLLIN)
    while True:
        pid, status = os.waitpid(worker, os.WNOHANG)
        if pid:
            return status
        if lifeline_fd in dict(poller.poll()):
            return None
        os.read(wake_fd, 4096)


def _end_descendants(worker: int) -> None:
    _signal_group(worker, signal.SIGTERM)
    _signal_group(worker, signal.SIGCONT)
    deadline = time.monotonic() + GRACE_S
    while reap_children() and time.monotonic() < deadline:
        time.sleep(0.002)
    _signal_group(worker, signal.SIGKILL)
    while reap_children():
        # Each one that dies leaves its own children to the keeper, for the next pass.
        for child in _children():
            with contextlib.suppress(OSError):
                os.kill(child, signal.SIGKILL)
        time.sleep(0.002)


def _signal_group(group: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(group, number)


def reap_children() -> bool:
    """Collects the children that have ended, and says whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _children() -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            # After the name in brackets come the state and the parent.
            if int((stat / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(stat.name))
    return children
