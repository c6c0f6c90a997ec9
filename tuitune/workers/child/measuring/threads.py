"""Whether a kernel works in more than one thread, and so cannot be ranked on the one core that is the default.

The worker starts on all the usable cores, since OpenMP and BLAS size their pools by what they find, and would look
serial on one. It keeps to the default core only while it times a kernel that has shown no other thread.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

# A pool spins for a while after it starts or works, as that of BLAS does after the harness's reference.
MAX_SETTLING_S = 0.5
SETTLING_POLL_S = 0.002
# More than the two clocks can disagree by.
MIN_WORK_S = 5e-6
# A program names what it links to in its first pages.
_HEAD_BYTES = 1 << 20
_THREADING_NAMES = re.compile(
    rb"\0(?:lib(?:[gi]?omp|tbb|(?:open)?blas|blis|mkl)[\w.-]*\.so|pthread_create\0|thrd_create\0|_ZNSt6thread15_M_start)"
)
_TASKS = Path("/proc/self/task")
# A folder has two links, and one more for each folder in it.
_ONE_THREAD_LINKS = 3


class NeedsCoresError(Exception):
    """The job is to be done again, with all the usable cores held for it."""


@contextlib.contextmanager
def kept_serial() -> Iterator[None]:
    """Raises NeedsCoresError if another thread or process works meanwhile."""
    # Each pair is read in the order that can only understate the others' work.
    own_s, all_s = time.thread_time(), time.process_time()
    children_s = _children_cpu_s()
    yield
    all_s = time.process_time() - all_s
    own_s = time.thread_time() - own_s
    # The time of a thread that is still running may not have been booked yet.
    if all_s - own_s > MIN_WORK_S or _others_are_running() or _children_cpu_s() > children_s or _has_children():
        raise NeedsCoresError


def has_others() -> bool:
    return sys.platform == "linux" and _TASKS.stat().st_nlink != _ONE_THREAD_LINKS


def others_cpu_s() -> float:
    """How long the process's other threads have worked, those that have ended too."""
    return time.process_time() - time.thread_time()


def others_have_worked(since_cpu_s: float) -> bool:
    return others_cpu_s() - since_cpu_s > MIN_WORK_S or _others_are_running()


def let_pools_settle() -> None:
    deadline = time.monotonic() + MAX_SETTLING_S
    while _others_are_running() and time.monotonic() < deadline:
        time.sleep(SETTLING_POLL_S)


@contextlib.contextmanager
def pinned(core: Sequence[int]) -> Iterator[None]:
    if not core:
        yield
        return
    usable = os.sched_getaffinity(0)
    os.sched_setaffinity(0, core)
    try:
        yield
    finally:
        os.sched_setaffinity(0, usable)


def link_to_threads(paths: Iterable[str]) -> bool:
    """Whether a program links to a threading library. It runs only once, so this must be known beforehand."""
    for path in map(Path, paths):
        with contextlib.suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    if file.read(4) == b"\x7fELF" and _THREADING_NAMES.search(file.read(_HEAD_BYTES)):
                        return True
    return False


def _others_are_running() -> bool:
    if not has_others():
        return False
    own = str(threading.get_native_id())
    for task in _TASKS.iterdir():
        with contextlib.suppress(OSError):
            if task.name != own and (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                return True
    return False


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
