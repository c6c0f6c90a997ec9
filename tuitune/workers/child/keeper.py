"""The keepers: a worker's parent and grandparent, which end everything that the worker started.

They run none of the user's code and are never paused. The inner one waits on a socket whose other end only the
runner holds, so it also acts when the runner is killed. There are two so that either can be killed too.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import select
import signal
import sys
import tempfile
import time

from tuitune.trees import remove_tree
from tuitune.workers.child.messages import Died, encode
from tuitune.workers.child.process_tree import descendants, groups_of, signal_group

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
    scratch = tempfile.mkdtemp(prefix="tuitune-")
    outer_is_gone_fd, outer_fd = os.pipe()
    if inner := _fork_as_reaper():
        try:
            _wait(inner, [])
            _end_descendants()
        finally:
            remove_tree(scratch)
            os._exit(0)
    os.close(outer_fd)
    if worker := _fork_as_reaper():
        try:
            status = _wait(worker, [lifeline_fd, outer_is_gone_fd])
            _end_descendants(worker)
            if status is not None:
                # The worker may have died in the middle of a line.
                os.write(channel_fd, b"\n" + encode(Died(os.waitstatus_to_exitcode(status))))
        finally:
            remove_tree(scratch)
            os._exit(0)
    os.setpgid(0, 0)
    os.close(lifeline_fd)
    os.close(outer_is_gone_fd)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    os.environ["TMPDIR"] = tempfile.tempdir = scratch


def _fork_as_reaper() -> int:
    # Orphans, even those in a session of their own, come to a keeper and not to init.
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    return os.fork()


def _wait(child: int, lifeline_fds: list[int]) -> int | None:
    """The child's wait status, or None if the other end of a lifeline closed first."""
    wake_fd, signal_fd = os.pipe()
    os.set_blocking(signal_fd, False)
    signal.set_wakeup_fd(signal_fd, warn_on_full_buffer=False)
    # A job scheduler signals every process at once; the runner decides what follows.
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    poller = select.poll()
    for fd in (wake_fd, *lifeline_fds):
        poller.register(fd, select.POLLIN)
    while True:
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            return status
        if any(fd != wake_fd for fd, _ in poller.poll()):
            return None
        os.read(wake_fd, 4096)


def _end_descendants(*known_groups: int) -> None:
    groups = {*known_groups, *groups_of(descendants(os.getpid()))} - {os.getpgrp()}
    for number in (signal.SIGTERM, signal.SIGCONT):
        for group in groups:
            signal_group(group, number)
    deadline = time.monotonic() + GRACE_S
    while reap_children() and time.monotonic() < deadline:
        time.sleep(0.002)
    for group in known_groups:
        signal_group(group, signal.SIGKILL)
    while reap_children():
        # A process that starts during this pass is reparented to the keeper, and killed in the next.
        for pid in descendants(os.getpid()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.002)


def reap_children() -> bool:
    """Collects the children that have ended, and says whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True
